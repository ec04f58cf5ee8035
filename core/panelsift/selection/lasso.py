"""The start of the lasso path, by least angle regression.

It reads the table once for each feature that comes in, where scikit-learn's copies it and reads it at every step.
"""

from collections.abc import Iterator
from heapq import merge
from itertools import islice

import numpy as np

from panelsift.base.schema import Bools, Floats, Ints
from panelsift.selection.problem import Features


def lasso_features(features: Features, correlations: Floats, required: Ints, eligible: Bools, count: int) -> Ints:
    """Follow the path of each column of `correlations` down a shared penalty, until `count` eligible features are in.

    Required features are not penalised. A path may end before then.
    """
    paths = [_knots(features, own, required.tolist(), eligible, n) for n, own in enumerate(correlations.T)]
    active: dict[int, list[int]] = {}
    chosen: set[int] = set()
    # The bound only guards against rounding, which could let nearly identical features take turns for ever.
    knots = islice(merge(*paths, reverse=True), 20 * count * len(paths))
    while len(chosen) < count and (knot := next(knots, None)):
        active[knot[1]] = knot[2]
        chosen = set().union(*active.values())
    return np.array(sorted(chosen), dtype=np.int64)


def _knots(
    features: Features, correlations: Floats, required: list[int], eligible: Bools, number: int
) -> Iterator[tuple[float, int, list[int]]]:
    """Each penalty at which a feature comes or goes, with the path's `number` and the features that are then in."""
    left, is_out = correlations.astype(np.float64), eligible.copy()
    if required:
        rows = features.correlations(required, np.abs(left))
        left -= np.linalg.lstsq(rows[:, required], left[required], rcond=1e-6)[0] @ rows
    if not is_out.any():
        return
    active, weights = [int(np.where(is_out, np.abs(left), -1).argmax())], np.zeros(1)
    is_out[active], penalty = False, abs(left[active[0]])
    while penalty > 1e-5:
        yield penalty, number, active.copy()
        # How the weights, and every feature's correlation with the residual, move as the penalty falls.
        rows, signs = features.correlations(required + active, np.abs(left)), np.sign(left[active])
        moves = np.linalg.lstsq(rows[:, required + active], np.r_[np.zeros(len(required)), signs], rcond=1e-6)[0]
        falls, moves = moves @ rows, moves[len(required) :]
        with np.errstate(divide="ignore", invalid="ignore"):
            # A copy of a feature that is in keeps pace with the penalty, and never comes in.
            above, below = (
                np.where(1 - s * falls > 1e-4, (penalty - s * left) / (1 - s * falls), np.inf) for s in (1, -1)
            )
            leaving = np.where(weights * moves < 0, -weights / moves, np.inf)
        coming = np.where(is_out, np.minimum(above, below).clip(0), np.inf)
        step = min(coming.min(), leaving.min(), penalty)
        penalty, left, weights = penalty - step, left - step * falls, weights + step * moves
        if leaving.min() < coming.min():
            is_out[active.pop(place := int(leaving.argmin()))] = True
            weights = np.delete(weights, place)
        else:
            active.append(int(coming.argmin()))
            is_out[active[-1]], weights = False, np.r_[weights, 0]
