"""Intervals for cross-validated figures, and the correction for having picked the best cell."""

from dataclasses import dataclass

import numpy as np

from panelsift.metrics import Z95, Interval, effective_size
from panelsift.randomness import stream
from panelsift.schema import Floats, Ints
from panelsift.validation.results import AccuracyEstimate

BOOTSTRAPS = 500
# Splits share their training samples, and so their luck. With Nadeau and Bengio's own weight of 1, intervals on noise
# cover too seldom; this one was set by simulation.
OVERLAP_WEIGHT = 1.6


@dataclass(frozen=True, eq=False)
class Tally:
    """How some cells fared on each subject, over the same held-out samples."""

    # A row a cell and a column a subject of the whole study.
    correct: Floats
    tested: Floats
    accuracies: Floats
    # The number of independent calls that would be as informative.
    information: float
    chance: float


def variance_inflation(n_samples: int, n_tests: int, n_splits: int) -> float:
    """The variance of a cross-validated mean, as a multiple of that of one independent call on each sample."""
    return n_samples / n_tests + OVERLAP_WEIGHT * n_samples / (n_samples - n_tests / n_splits)


def information(subjects: Ints, n_tests: int, n_splits: int) -> float:
    return effective_size(subjects) / variance_inflation(len(subjects), n_tests, n_splits)


def wilson_interval(share: float, n: float) -> Interval:
    pull = Z95**2 / n
    centre, reach = share + pull / 2, float(np.sqrt(pull * (share * (1 - share) + pull / 4)))
    return max(0.0, min(share, (centre - reach) / (1 + pull))), min(1.0, max(share, (centre + reach) / (1 + pull)))


def best_cell_estimate(tallies: list[Tally], seed: int, first_cell: int | None = 0) -> AccuracyEstimate:
    """The highest accuracy, less what picking it gained."""
    accuracies = np.concatenate([tally.accuracies for tally in tallies])
    best = int(accuracies.argmax())
    home = tallies[best // len(tallies[0].accuracies)]
    accuracy = float(accuracies[best]) - (_optimism(tallies, best, seed) if len(accuracies) > 1 else 0.0)
    return AccuracyEstimate(
        accuracy=accuracy,
        ci=wilson_interval(accuracy, home.information),
        method="bootstrap_bias_correction" if len(accuracies) > 1 else "cross_validation",
        cell=None if first_cell is None else first_cell + best,
        chance=home.chance,
    )


def _optimism(tallies: list[Tally], best: int, seed: int) -> float:
    """Pick the best cell on a bootstrap sample of subjects, and see how it compares with `best` on those left out."""
    correct = np.concatenate([tally.correct for tally in tallies])
    tested = np.concatenate([np.broadcast_to(tally.tested, tally.correct.shape) for tally in tallies])
    correct, tested = correct[:, tested.any(axis=0)], tested[:, tested.any(axis=0)]
    n = tested.shape[1]
    draws = stream(seed, "bootstrap").integers(n, size=(BOOTSTRAPS, n)) + n * np.arange(BOOTSTRAPS)[:, None]
    weights = np.bincount(draws.ravel(), minlength=BOOTSTRAPS * n).reshape(BOOTSTRAPS, n).astype(np.float64)
    picked = (weights @ correct.T / np.maximum(weights @ tested.T, 1)).argmax(axis=1)
    left_out = (weights == 0).astype(np.float64)
    # Both sides are taken on the same draws, so that the draws' own noise cancels.
    as_best = (left_out @ correct[best]).sum() / max((left_out @ tested[best]).sum(), 1)
    as_picked = (left_out * correct[picked]).sum() / max((left_out * tested[picked]).sum(), 1)
    return float(np.clip(as_best - as_picked, 0, correct[best].sum() / tested[best].sum()))
