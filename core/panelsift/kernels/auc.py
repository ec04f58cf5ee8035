"""The AUC of many panels at once, with half credit for ties."""

import numpy as np
from numpy.typing import NDArray

from panelsift.kernels.jit import kernel
from panelsift.schema import Bools, Floats, Ints

Scores = NDArray[np.float32]

_LANES = 64
# Counting pairs is vectorised but quadratic. Past this many pairs a sample, sorting is faster.
_MOST_PAIRS_A_SAMPLE = 100


def panel_aucs(scores: Scores, positive: Bools) -> Floats:
    """`scores` has a row a panel and a column a sample."""
    positives, negatives = np.flatnonzero(positive), np.flatnonzero(~positive)
    n_pairs = len(positives) * len(negatives)
    if n_pairs <= _MOST_PAIRS_A_SAMPLE * len(positive):
        half_wins = _count_pairs(np.ascontiguousarray(scores), positives, negatives)
    else:
        half_wins = _merge_sorted(*(np.sort(scores.take(side, axis=1), axis=1) for side in (positives, negatives)))
    return half_wins / (2 * n_pairs)


@kernel
def _count_pairs(scores: Scores, positives: Ints, negatives: Ints) -> Ints:
    """A panel in each vector lane."""
    half_wins = np.empty(len(scores), dtype=np.int64)
    block = np.zeros((scores.shape[1], _LANES), dtype=np.float32)
    counts = np.empty(_LANES, dtype=np.int32)
    for start in range(0, len(scores), _LANES):
        width = min(_LANES, len(scores) - start)
        for lane in range(width):
            row = scores[start + lane]
            for sample in range(len(row)):
                block[sample, lane] = row[sample]
        counts[:] = 0
        for positive in positives:
            high = block[positive]
            for negative in negatives:
                low = block[negative]
                for lane in range(width):
                    counts[lane] += np.int32(high[lane] > low[lane]) + np.int32(high[lane] >= low[lane])
        for lane in range(width):
            half_wins[start + lane] = counts[lane]
    return half_wins


@kernel
def _merge_sorted(positives: Scores, negatives: Scores) -> Ints:
    half_wins = np.zeros(len(positives), dtype=np.int64)
    for panel in range(len(positives)):
        lows = negatives[panel]
        below, not_above, total = 0, 0, 0
        for high in positives[panel]:
            while below < len(lows) and lows[below] < high:
                below += 1
            not_above = max(not_above, below)
            while not_above < len(lows) and lows[not_above] <= high:
                not_above += 1
            total += below + not_above
        half_wins[panel] = total
    return half_wins
