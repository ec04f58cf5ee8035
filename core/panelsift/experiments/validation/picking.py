"""The correction for having picked the best cell: each outer fold is scored by the cell that was best without it.

Bootstrapping the calls would be cheaper, but on noise it leaves half of what picking a cell gains.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from panelsift.base.randomness import stream
from panelsift.base.schema import Bools, Floats, Ints
from panelsift.experiments.validation.resampling import accuracies_by_repeat
from panelsift.experiments.validation.results import AccuracyEstimate
from panelsift.outcomes import Scored
from panelsift.study.resampling.dealing import stratified_folds
from panelsift.study.resampling.splits import Splits
from panelsift.study.study import Study

# The fewest and the most.
OUTER_FOLDS = 5, 10


@dataclass(frozen=True, eq=False)
class Picking:
    # Each sample's outer fold; all 0 where there is only one cell, and so nothing to pick.
    outer: Ints
    n_outer: int

    @classmethod
    def draw(cls, study: Study, splits: Splits, seed: int, *, by_group: bool) -> Self:
        """As many outer folds as add about a fifth to the fits. Enough held-out groups are their own outer folds."""
        if by_group and 3 <= len(splits) <= OUTER_FOLDS[1]:
            return cls(splits.held_out.argmax(axis=0), len(splits))
        n_outer = int(min(np.clip(0.5 + np.sqrt(0.4 * len(splits)), *OUTER_FOLDS), study.subjects.max() + 1))
        return cls(stratified_folds(study.strata, study.subjects, n_outer, stream(seed, "outer folds")), n_outer)

    @property
    def _pairs(self) -> Ints:
        return np.column_stack(np.triu_indices(self.n_outer, 1))

    @property
    def inner(self) -> Bools:
        """What each inner split holds out. One fit without two outer folds serves both."""
        return np.asarray((self._pairs[:, :, None] == self.outer).any(axis=1))

    def accuracy(self, calls: Ints, inner_calls: Ints, y: Ints, splits: Splits) -> float | None:
        """`calls` have a row a cell."""
        sample, (pair, inner_sample) = np.nonzero(splits.held_out)[1], np.nonzero(self.inner)
        # An inner call on a sample of one fold speaks for the other fold of its pair.
        served = self._pairs.sum(axis=1)[pair] - self.outer[inner_sample]

        def by_fold(folds: Ints, hits: Bools) -> Floats:
            return np.array([np.bincount(folds, row, self.n_outer) for row in hits])

        without = by_fold(served, inner_calls == y[inner_sample])
        picked = without == without.max(axis=0)
        weights = picked / picked.sum(axis=0)
        tested = (weights * np.bincount(self.outer[sample], minlength=self.n_outer)).sum()
        return float((weights * by_fold(self.outer[sample], calls == y[sample])).sum() / tested) if tested else None


def best_cell(calls: Ints, y: Ints, splits: Splits) -> tuple[int, float]:
    accuracies = accuracies_by_repeat(calls, y, splits).mean(axis=1)
    return int(accuracies.argmax()), float(accuracies.max())


def accuracy_estimate(best: Scored, accuracy: float, picked: float | None, cell: int | None) -> AccuracyEstimate:
    """`picked` is what picking gave, if there was a choice. The estimate is never above the best cell's `accuracy`."""
    accuracy = accuracy if picked is None else min(accuracy, picked)
    return AccuracyEstimate(
        accuracy=accuracy,
        ci=best.share_interval(accuracy),
        method="cross_validation" if picked is None else "nested_cv",
        cell=cell,
        chance=np.bincount(best.outcome.strata).max() / len(best.calls),
    )


def mean_estimate(pairs: list[AccuracyEstimate]) -> AccuracyEstimate:
    """Over pairs of classes, the best of which would describe only the easiest task.

    Pairs share samples, so the interval is as wide as if their errors always went the same way.
    """
    accuracy, low, high, chance = np.mean([(pair.accuracy, *pair.ci, pair.chance) for pair in pairs], axis=0).tolist()
    return AccuracyEstimate(accuracy=accuracy, ci=(low, high), method=pairs[0].method, cell=None, chance=chance)
