"""The clinical figures of a classifier's calls. An inconclusive call counts as an error."""

from typing import Any

import numpy as np
from pydantic import Field

from panelsift.base.schema import Ints, Schema, defined, optional
from panelsift.outcomes.base import Scored
from panelsift.stats.calibration import calibration_of, decision_curve
from panelsift.stats.intervals import Z95, Interval, share_of, wilson_interval
from panelsift.stats.roc import Roc, mean_roc, roc_points

_FIXED_SENSITIVITIES = (0.8, 0.9, 0.95)


class Confusion(Schema):
    tp: int
    fp: int
    fn: int
    tn: int


class PredictiveValues(Schema):
    prevalence: float
    ppv: float | None
    npv: float | None
    ppv_ci: Interval | None = optional()
    npv_ci: Interval | None = optional()


class LikelihoodRatios(Schema):
    """By how much a call multiplies the odds of the positive class. A ratio is null where it would be infinite."""

    positive: float | None
    positive_ci: Interval
    negative: float | None
    negative_ci: Interval


class SpecificityAt(Schema):
    """Read off the ROC curve of the judged samples, so no model has this cut-off until `threshold` asks for it."""

    sensitivity: float
    specificity: float
    ci: Interval


class CallFigures(Schema):
    """Figures count samples; intervals count each subject once. Two-class figures are null for more classes."""

    auc: float | None = Field(None, description="With more than two classes, the mean AUC of each against the rest")
    accuracy: float | None = None
    accuracy_ci: Interval | None = optional()
    sensitivity: float | None = None
    sensitivity_ci: Interval | None = optional()
    specificity: float | None = None
    specificity_ci: Interval | None = optional()
    precision: float | None = None
    sse: float | None = Field(None, description="Sum over predictions of the squared error of the probability")
    confusion: Confusion | dict[str, dict[str, int]] | None = Field(None, description="Summed over repeats")
    roc: Roc | None = Field(None, description="Over several folds, the mean of their curves")
    predictive_values: PredictiveValues | None = Field(None, description="At `prevalence`, or else at the study's")
    likelihood_ratios: LikelihoodRatios | None = optional()
    specificity_at_sensitivity: list[SpecificityAt] | None = optional()


def call_figures(scored: Scored, *, detailed: bool) -> dict[str, Any]:
    y, classes, calls = scored.outcome.strata, scored.outcome.levels, scored.calls
    counts = confusion_counts(y, calls, len(classes))
    errors = (scored.values - np.eye(len(classes))[y])[:, len(classes) == 2 :]
    accuracy, accuracy_ci = scored.share(calls == y)
    figures: dict[str, Any] = {"accuracy": accuracy, "accuracy_ci": accuracy_ci, "sse": float((errors**2).sum())}
    if len(classes) > 2:
        risks, happened = scored.values.max(axis=1), scored.values.argmax(axis=1) == y
        figures["confusion"] = confusion_table(counts, classes)
    else:
        risks, happened = scored.values[:, 1], y == 1
        figures |= _two_class_figures(scored, counts)
    if not detailed:
        return figures
    weights = np.ones(len(y))
    if len(classes) == 2 and scored.primary is not None:
        # Each class is weighted up to its share of the population that the test is meant for.
        share = happened.mean()
        wanted = scored.prevalence or share
        weights = np.where(happened, wanted / share, (1 - wanted) / (1 - share))
        figures["decision_curve"] = decision_curve(risks, happened, weights)
        figures["specificity_at_sensitivity"] = [_specificity_at(scored, rate) for rate in _FIXED_SENSITIVITIES]
    figures["calibration"] = calibration_of(risks, happened, weights, scored.information)
    return figures


def confusion_counts(y: Ints, calls: Ints, n_classes: int) -> Ints:
    """By true class and then called class. The last column counts inconclusive calls."""
    places = y * (n_classes + 1) + np.where(calls < 0, n_classes, calls)
    return np.bincount(places, minlength=n_classes * (n_classes + 1)).reshape(n_classes, -1)


def confusion_table(counts: Ints, classes: list[str]) -> dict[str, dict[str, int]]:
    called = [*classes, "inconclusive"] if counts[:, -1].any() else classes
    return {name: dict(zip(called, row, strict=False)) for name, row in zip(classes, counts.tolist(), strict=True)}


def _two_class_figures(scored: Scored, counts: Ints) -> dict[str, Any]:
    positive, hits = scored.outcome.strata == 1, scored.calls == scored.outcome.strata
    tn, tp = int(counts[0, 0]), int(counts[1, 1])
    fp, fn = int(counts[0].sum()) - tn, int(counts[1].sum()) - tp
    figures: dict[str, Any] = {"precision": share_of(tp, fp), "confusion": Confusion(tp=tp, fp=fp, fn=fn, tn=tn)}
    figures["sensitivity"], figures["sensitivity_ci"] = scored.share(hits, positive)
    figures["specificity"], figures["specificity_ci"] = scored.share(hits, ~positive)
    if positive.all() or not positive.any():
        return figures
    worth = scored.information / len(positive)
    rule_in, in_ci = _ratio(tp * worth, fn * worth, fp * worth, tn * worth)
    rule_out, out_ci = _ratio(fn * worth, tp * worth, tn * worth, fp * worth)
    prevalence = scored.prevalence or float(positive.mean())
    odds, sensitivity, specificity = prevalence / (1 - prevalence), tp / (tp + fn), tn / (tn + fp)
    ppv, npv = share_of(odds * sensitivity, 1 - specificity), share_of(specificity, odds * (1 - sensitivity))
    ppv_ci, npv_ci = 1 - 1 / (1 + odds * np.array(in_ci)), 1 / (1 + odds * np.array(out_ci[::-1]))
    return figures | {
        "roc": mean_roc([(scored.values[rows, 1], positive[rows]) for rows in scored.each_split()]),
        "likelihood_ratios": LikelihoodRatios(
            positive=rule_in, positive_ci=in_ci, negative=rule_out, negative_ci=out_ci
        ),
        "predictive_values": PredictiveValues(
            prevalence=prevalence, ppv=ppv, npv=npv, ppv_ci=_holding(ppv, *ppv_ci), npv_ci=_holding(npv, *npv_ci)
        ),
    }


def _ratio(hits: float, misses: float, other_hits: float, other_misses: float) -> tuple[float | None, Interval]:
    """Of two shares. The interval is normal on the log scale, with half a count added so that it always exists."""
    counts, sizes = np.array([hits, other_hits]), np.array([hits + misses, other_hits + other_misses])
    smoothed = (counts + 0.5) / (sizes + 0.5)
    margin = Z95 * np.sqrt((1 / (counts + 0.5) - 1 / (sizes + 1)).sum())
    low, high = smoothed[0] / smoothed[1] * np.exp([-margin, margin])
    ratio = defined(hits / sizes[0] * sizes[1] / other_hits) if other_hits else None
    return ratio, _holding(ratio, low, high)


def _holding(value: float | None, low: float, high: float) -> Interval:
    return (low, high) if value is None else (min(low, value), max(high, value))


def _specificity_at(scored: Scored, sensitivity: float) -> SpecificityAt:
    """The interval allows for the error of the cut-off as well as for that of the specificity."""
    positive = scored.outcome.strata == 1
    _, fpr, tpr = roc_points(scored.values[:, 1], positive)
    n_positive, n_negative = scored.information * positive.mean(), scored.information * (1 - positive.mean())
    least, most = wilson_interval(sensitivity, n_positive)
    value, strict, lenient = 1 - fpr[np.searchsorted(tpr, np.array([sensitivity, most, least]) - 1e-12)]
    low, high = wilson_interval(value, n_negative)
    ci = (
        max(0.0, value - np.hypot(value - low, value - strict)),
        min(1.0, value + np.hypot(high - value, lenient - value)),
    )
    return SpecificityAt(sensitivity=sensitivity, specificity=value, ci=ci)
