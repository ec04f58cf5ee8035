"""Intervals for cross-validated figures, and the correction for having picked the best cell."""

from dataclasses import dataclass

import numpy as np

from panelsift.base.schema import Floats, Ints
from panelsift.outcomes.metrics import Z95, Interval
from panelsift.validation.resampling import Splits
from panelsift.validation.results import AccuracyEstimate

# Splits share their training samples, and so their luck. With Nadeau and Bengio's own weight of 1, intervals on noise
# cover too seldom. These weights were set by simulation.
ACCURACY_OVERLAP, AUC_OVERLAP = 1.6, 2.2


@dataclass(frozen=True, eq=False)
class Tally:
    """How the cells of one comparison fared. Tables have a row a cell and a column an outer fold."""

    accuracies: Floats
    # In a cross-validation of the samples outside the fold.
    accuracies_without: Floats
    # The experiment's own held-out calls on the samples inside the fold.
    correct: Floats
    tested: Ints
    # The number of independent calls that would be as informative.
    information: float
    chance: float


def variance_inflation(splits: Splits, overlap: float) -> float:
    """The variance of a cross-validated mean, as a multiple of that of one independent call on each sample."""
    share = float(splits.held_out.mean())
    return 1 / (share * len(splits)) + overlap / (1 - share)


def wilson_interval(share: float, n: float) -> Interval:
    pull = Z95**2 / n
    centre, reach = share + pull / 2, float(np.sqrt(pull * (share * (1 - share) + pull / 4)))
    return max(0.0, min(share, (centre - reach) / (1 + pull))), min(1.0, max(share, (centre + reach) / (1 + pull)))


def best_cell_estimate(tally: Tally, first_cell: int = 0) -> AccuracyEstimate:
    """Each outer fold is scored by the cell that was best without it.

    Bootstrapping the calls would be cheaper, but on noise it leaves half of what picking a cell gains.
    """
    best, several = int(tally.accuracies.argmax()), len(tally.accuracies) > 1
    accuracy = float(tally.accuracies[best])
    if several:
        picked = tally.accuracies_without == tally.accuracies_without.max(axis=0)
        weights = picked / picked.sum(axis=0)
        correct, tested = (weights * tally.correct).sum(), (weights * tally.tested).sum()
        accuracy = min(accuracy, float(correct / tested) if tested else tally.chance)
    return AccuracyEstimate(
        accuracy=accuracy,
        ci=wilson_interval(accuracy, tally.information),
        method="nested_cv" if several else "cross_validation",
        cell=first_cell + best,
        chance=tally.chance,
    )


def mean_estimate(pairs: list[AccuracyEstimate]) -> AccuracyEstimate:
    """Over pairs of classes, the best of which would describe only the easiest task.

    Pairs share samples, so the interval is as wide as if their errors always went the same way.
    """
    accuracy, low, high, chance = np.mean([(pair.accuracy, *pair.ci, pair.chance) for pair in pairs], axis=0).tolist()
    return AccuracyEstimate(accuracy=accuracy, ci=(low, high), method=pairs[0].method, cell=None, chance=chance)
