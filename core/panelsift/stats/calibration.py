"""Whether predicted risks can be taken at their word, and what acting on them would gain."""

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from panelsift.base.schema import Bools, Floats, Ints, Schema, optional
from panelsift.stats.intervals import Interval, wilson_interval

_THRESHOLDS = np.arange(1, 100) / 100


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
    passed = np.searchsorted(_THRESHOLDS, risks, side="right")
    acted, true = (_from_the_top(np.bincount(passed, part, 100)) for part in (weights, weights * happened))
    return _net_benefits(acted, true)


def decision_curve_by(horizon: float, risks: Floats, time: Floats, event: Bools) -> DecisionCurve:
    """The events among those at or above each threshold are Kaplan and Meier's estimate, from those samples alone."""
    passed, happened = np.searchsorted(_THRESHOLDS, risks, side="right"), event & (time <= horizon)
    times = np.unique(time[happened])
    # A row a threshold. A sample's column is the number of times of events at which it was still followed.
    leaving, events = np.zeros((2, 100, len(times) + 1))
    places = passed, np.searchsorted(times, time, side="right")
    np.add.at(leaving, places, 1)
    np.add.at(events, places, happened)
    at_risk = _from_the_top(_from_the_top(leaving).T).T
    survival = (1 - _from_the_top(events) / np.maximum(at_risk, 1)).prod(axis=1)
    return _net_benefits(at_risk[:, 0], at_risk[:, 0] * (1 - survival))


def _from_the_top(counts: Floats | Ints) -> Floats:
    return counts[::-1].cumsum(axis=0, dtype=np.float64)[::-1]


def _net_benefits(acted: Floats, true: Floats) -> DecisionCurve:
    """From how many are acted on, and how many of those rightly: at a threshold of 0, and then at each other."""
    true, false, odds = true / acted[0], (acted - true) / acted[0], _THRESHOLDS / (1 - _THRESHOLDS)
    return DecisionCurve(
        thresholds=_THRESHOLDS.tolist(),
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
