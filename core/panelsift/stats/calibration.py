"""Whether predicted risks can be taken at their word, and what acting on them would gain."""

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from panelsift.base.schema import Bools, Floats, Schema, optional
from panelsift.stats.intervals import Interval, wilson_interval


class CalibrationBin(Schema):
    n: int
    predicted: float
    observed: float
    observed_ci: Interval | None = optional()


class Calibration(Schema):
    """Of the positive class's probability; with more classes, of the highest probability against its being right."""

    brier: float
    # A logistic regression of the outcome on the logit of the probability: 0 and 1 are perfect.
    intercept: float | None
    slope: float | None
    in_the_large: float | None = optional("The intercept with the slope fixed at one; above 0, risks are too low")
    bins: list[CalibrationBin]


class DecisionCurve(Schema):
    """True positives less weighted false positives, for each person tested (Vickers and Elkin 2006)."""

    thresholds: list[float] = Field(description="The risk at which one would act")
    net_benefit: list[float]
    treat_all: list[float]


def calibration_of(risks: Floats, happened: Bools, weights: Floats, information: float) -> Calibration:
    """`weights` make up for censored samples, and the predictions are worth `information` independent ones."""
    risks, happened, weights = risks[weights > 0], happened[weights > 0], weights[weights > 0]
    # Bins of about equal size and at least ten samples; equal predictions share a bin.
    edges = np.quantile(risks, np.linspace(0, 1, int(np.clip(information // 10, 3, 10)) + 1)[1:-1])
    which, bins = np.searchsorted(edges, risks), []
    for inside in (which == number for number in np.unique(which)):
        predicted, observed = (np.average(column[inside], weights=weights[inside]) for column in (risks, happened))
        band = wilson_interval(observed, information * inside.mean())
        bins.append(CalibrationBin(n=int(inside.sum()), predicted=predicted, observed=observed, observed_ci=band))
    logits = logit(np.clip(risks, 1e-9, 1 - 1e-9))
    intercept, slope = _recalibration(logits, happened, weights)
    rate = float(np.average(happened, weights=weights))
    return Calibration(
        brier=np.average((risks - happened) ** 2, weights=weights),
        intercept=intercept,
        slope=slope,
        in_the_large=_shift_to(rate, logits, weights) if 0 < rate < 1 else None,
        bins=bins,
    )


def decision_curve(risks: Floats, happened: Bools, weights: Floats) -> DecisionCurve:
    thresholds = np.arange(1, 100) / 100
    passed = np.searchsorted(thresholds, risks, side="right")
    true, false = (
        np.bincount(passed, weights * side, 100)[::-1].cumsum()[::-1] / weights.sum() for side in (happened, ~happened)
    )
    odds = thresholds / (1 - thresholds)
    return DecisionCurve(
        thresholds=thresholds.tolist(),
        net_benefit=(true[1:] - odds * false[1:]).tolist(),
        treat_all=(true[0] - odds * false[0]).tolist(),
    )


def _shift_to(rate: float, logits: Floats, weights: Floats) -> float:
    from scipy.optimize import brentq

    return float(brentq(lambda shift: np.average(expit(logits + shift), weights=weights) - rate, -60, 60))


def _recalibration(logits: Floats, happened: Bools, weights: Floats) -> tuple[float | None, float | None]:
    """Undefined where the outcomes do not overlap, since the best slope is then infinite."""
    from sklearn.linear_model import LogisticRegression

    yes, no = logits[happened], logits[~happened]
    if not len(yes) or not len(no) or yes.min() >= no.max() or no.min() >= yes.max():
        return None, None
    fit = LogisticRegression(C=1e12, tol=1e-8, max_iter=1000).fit(logits[:, None], happened, weights)
    return float(fit.intercept_[0]), float(fit.coef_[0, 0])
