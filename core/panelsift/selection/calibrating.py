"""Turns the score of a chosen panel into a calibrated model with a threshold."""

from dataclasses import dataclass, field

import numpy as np

from panelsift.base.schema import Floats, Ints
from panelsift.learners.linear import Weighted
from panelsift.learners.regression import regress
from panelsift.models.recipe import Fit, Fold, Record
from panelsift.models.threshold import Threshold, choose_threshold, expected_rates
from panelsift.outcomes import INCONCLUSIVE, Predicted
from panelsift.preprocessing.training import Scaled
from panelsift.selection.problem import design_of, span, target_of

# Even on noise a model keeps its direction, so that its samples stay in order.
_LEAST_REAL = 0.05


@dataclass(frozen=True)
class Calls:
    """How a model's probabilities and calls are to come out."""

    threshold: Threshold = field(default_factory=Threshold)
    prevalence: float | None = None

    def at_prevalence(self, fitted: Weighted, fold: Fold) -> Weighted:
        """A regression follows the classes' shares in training, unless the population's is given."""
        if self.prevalence is None:
            return fitted
        wanted = np.array([1 - self.prevalence, self.prevalence])
        return fitted.shifted(np.log(wanted / np.bincount(fold.outcome.strata, minlength=2)))

    def with_threshold(self, fit: Fit, fold: Fold, held_out: Floats) -> Fit:
        """`held_out` are the probabilities that the training samples would get if they were new."""
        if len(fold.classes) != 2:
            return fit
        # Only a target is checked on the final model, for which every training sample must be read again.
        final = (held_out if self.threshold.target is None else fit.predict(fold.training.rows).values)[:, 1]
        positive = fold.outcome.strata == 1
        cut = choose_threshold(self.threshold, held_out[:, 1], final, positive)
        return fit.changed(expected_rates(self.threshold, held_out[:, 1] >= cut, positive), threshold=cut)


def as_if_new(scores: Floats, fold: Fold, size: int, n_chosen: int, n_choices: int) -> Floats:
    """The training samples' scores without the link to the outcome that choosing and weighting features gave them.

    The scores weigh `size` markers, of which `n_chosen` were chosen among `n_choices`.
    """
    design, target = fold.training.once(design_of), fold.once(target_of).whitened
    left = design.residuals(scores)
    links = target.T @ left / len(left)
    shared = span(left).T @ target if left.any() else np.zeros((1, 1))
    squares = np.linalg.eigvalsh(shared @ shared.T) if len(shared) > 1 else (shared**2).sum()
    evidence = max(-design.degrees_of_freedom * np.log(np.maximum(1 - squares / len(left), 1e-6)).sum(), 1e-9)
    # Each weight earns about 1 of that chi-square by chance, and the best of many panels the log of their number.
    by_chance = size * target.shape[1] + n_chosen * np.log(max(n_choices / max(size, 1), 1))
    real = max(_LEAST_REAL, 1 - by_chance / evidence)
    return scores - (1 - real) * (target @ links)[design.unit_of]


def weighted_panel(fold: Fold, scaled: Scaled, n_chosen: int, n_choices: int, calls: Calls) -> Fit:
    """Markers and then covariates, under the outcome's plain regression. `n_chosen` came from among `n_choices`."""
    n_markers = len(scaled.columns) - len(fold.study.covariates)
    weights = regress(scaled.x, fold.outcome).weights[:, :n_markers].T
    weights = weights[:, 1:] - weights[:, :1] if fold.classes else weights
    scores = as_if_new(scaled.x[:, :n_markers] @ weights, fold, n_markers, n_chosen, n_choices)
    return linear_fit(fold, scaled, weights, scores, calls)


def linear_fit(fold: Fold, scaled: Scaled, weights: Floats, scores: Floats, calls: Calls | None) -> Fit:
    """The regression of the outcome on a weighted sum of markers and on the covariates, as one linear model.

    `scaled` holds the markers and then the covariates. `scores` are the sums that the training samples would get if
    they were new. Without `calls` there is no threshold.
    """
    n_markers, n_scores = weights.shape
    inputs = np.hstack([scores, scaled.x[:, n_markers:]])
    combining = np.zeros((len(scaled.columns), inputs.shape[1]))
    combining[:n_markers, :n_scores], combining[n_markers:, n_scores:] = weights, np.eye(inputs.shape[1] - n_scores)
    fitted = _calibration(fold, inputs, n_scores)
    if calls is None:
        return Fit.of(fold, scaled, fitted.after(combining))
    fitted = calls.at_prevalence(fitted, fold)
    return calls.with_threshold(Fit.of(fold, scaled, fitted.after(combining)), fold, fitted.predict(inputs).values)


def _calibration(fold: Fold, inputs: Floats, n_scores: int) -> Weighted:
    """Where next to nothing is left of a lone score's link, chance must not turn the model round."""
    fitted = regress(inputs, fold.outcome)
    if n_scores == 1 and fitted.weights[-1, 0] < fitted.weights[:-1, 0].sum() and len(fold.classes) <= 2:
        return fitted.after(np.diag(np.r_[-1.0, np.ones(inputs.shape[1] - 1)]))
    return fitted


@dataclass(frozen=True, eq=False)
class Weighing:
    """Weights any panel of some markers by covariance^-1 link. A panel holds positions among them."""

    fold: Fold
    # The markers, and then the covariates.
    scaled: Scaled
    link: Floats
    covariance: Floats
    n_required: int
    n_choices: int

    def fit(self, panel: Ints, calls: Calls | None) -> Fit:
        scaled = self.scaled.narrowed(np.r_[panel, len(self.link) : len(self.scaled.columns)])
        weights = self._weights(panel)
        return linear_fit(self.fold, scaled, weights, self._as_if_new(panel, weights), calls)

    def held_out(self, panels: list[Ints]) -> Record:
        """Ranks the held-out samples as each panel's fit would, from values that are preprocessed once for all."""
        fold, unseen, first_covariate = self.fold, self.scaled.apply(self.fold.held_out), len(self.link)
        predictions = []
        for panel in panels:
            weights = self._weights(panel)
            scores = unseen[:, panel] @ weights
            if fold.outcome.metric != "r2" and scores.shape[1] == 1 and unseen.shape[1] == first_covariate:
                # The metric reads only the order, which a regression on a lone score would leave as it is.
                predictions.append(Predicted(np.hstack([-scores, scores]), np.full(len(scores), INCONCLUSIVE)))
            else:
                inputs = np.hstack([self._as_if_new(panel, weights), self.scaled.x[:, first_covariate:]])
                fitted = _calibration(fold, inputs, scores.shape[1])
                predictions.append(fitted.predict(np.hstack([scores, unseen[:, first_covariate:]])))
        values, calls = zip(*predictions, strict=True)
        nothing = np.empty((len(panels), 0))
        return Record(np.array(values), np.array(calls, dtype=np.int8), nothing.astype(np.int64), nothing)

    def _weights(self, panel: Ints) -> Floats:
        return np.linalg.solve(self.covariance[panel][:, panel], self.link[panel]).astype(np.float64)

    def _as_if_new(self, panel: Ints, weights: Floats) -> Floats:
        scores = self.scaled.x[:, panel] @ weights
        return as_if_new(scores, self.fold, len(panel), len(panel) - self.n_required, self.n_choices)
