"""Fits many panels on one set of samples, and scores them on another."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from panelsift.base.schema import Floats, Ints
from panelsift.learners import Classifier
from panelsift.learners.base import PanelClassifier
from panelsift.learners.lda import Lda

# Indexed by class, panel and sample: the log odds of the class against the rest. Of two classes, only the positive.
LogOdds = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Trial:
    """The candidates' values, preprocessed by steps that were fitted on `train` alone."""

    classifier: Classifier
    n_classes: int
    seed: int
    train: Floats
    y: Ints
    held_out: Floats
    # Which development samples are held out.
    rows: Ints

    def log_odds(self, panels: Ints) -> LogOdds:
        if isinstance(self.classifier, Lda):
            return self._linear_log_odds(panels)
        if isinstance(self.classifier, PanelClassifier) and self.n_classes == 2:
            return self.classifier.panel_logits(self.train, self.y, self.held_out, panels, self.seed).T[None]
        shares = np.array([self.probabilities(panel) for panel in panels])
        return _against_the_rest(np.log(np.maximum(shares, 1e-300)).transpose(2, 0, 1))

    def probabilities(self, panel: Ints) -> Floats:
        fitted = self.classifier.fit(self.train[:, panel], self.y, self.n_classes, self.seed)
        return fitted.probabilities(self.held_out[:, panel])

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        assert isinstance(self.classifier, Lda)
        return self.classifier.moments(self.train, self.y, self.n_classes)

    def _linear_log_odds(self, panels: Ints) -> LogOdds:
        """Each class against class 0 is a two-class discriminant under the same covariance."""
        from panelsift.kernels.linear_panels import panel_discriminants

        means, covariance = self._moments
        logits = np.zeros((self.n_classes, len(panels), len(self.held_out)), dtype=np.float32)
        for code in range(1, self.n_classes):
            centred = np.ascontiguousarray((self.held_out - (means[code] + means[0]) / 2).T)
            panel_discriminants(covariance, means[code] - means[0], centred, panels, logits[code])
        return logits[1:] if self.n_classes == 2 else _against_the_rest(logits)


def _against_the_rest(logits: NDArray[np.floating]) -> LogOdds:
    if len(logits) == 2:
        return (logits[1:] - logits[:1]).astype(np.float32)
    shifted = logits - logits.max(axis=0)
    weights = np.exp(shifted)
    # Sums from both ends leave a class out without the cancellation of a subtraction.
    rest = np.full_like(weights, 1e-37)
    for code in range(1, len(logits)):
        rest[code] = rest[code - 1] + weights[code - 1]
    after = np.zeros_like(weights[0])
    for code in reversed(range(len(logits) - 1)):
        after += weights[code + 1]
        rest[code] += after
    return (shifted - np.log(rest)).astype(np.float32, copy=False)


class Scored(NamedTuple):
    """Many panels' log odds for the same held-out samples."""

    log_odds: LogOdds
    y: Ints

    def aucs(self) -> Floats:
        """With more than two classes, the mean of each against the rest."""
        from panelsift.kernels.auc import panel_aucs

        scored = [1] if len(self.log_odds) == 1 else range(len(self.log_odds))
        return np.mean([panel_aucs(odds, self.y == code) for odds, code in zip(self.log_odds, scored, strict=True)], 0)

    def losses(self, panels: Ints | slice) -> Floats:
        """The log loss of these panels, summed over the samples."""
        log_odds = self.log_odds[:, panels]
        if len(log_odds) == 1:
            against = [log_odds[0] * np.where(self.y == 1, np.float32(-1), np.float32(1))]
        else:
            against = [-odds[:, self.y == code] for code, odds in enumerate(log_odds)]
        softplus = (np.maximum(wrong, 0) + np.log(1 + np.exp(-np.abs(wrong))) for wrong in against)
        return np.sum([terms.sum(axis=1, dtype=np.float64) for terms in softplus], axis=0)


def score_panels(trials: list[Trial], panels: Ints, y: Ints) -> Scored:
    """`y` has every development sample's class."""
    log_odds = np.concatenate([trial.log_odds(panels) for trial in trials], axis=2)
    return Scored(log_odds, np.concatenate([y[trial.rows] for trial in trials]))
