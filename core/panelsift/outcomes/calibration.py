"""Whether a model's probabilities can be taken at their word."""

import numpy as np
from scipy.special import logit

from panelsift.base.schema import Bools, Floats, Ints, Schema


class CalibrationBin(Schema):
    n: int
    predicted: float
    observed: float


class Calibration(Schema):
    """Of the positive class's probability; with more classes, of the highest probability against its being right."""

    brier: float
    # A logistic regression of the outcome on the logit of the probability: 0 and 1 are perfect.
    intercept: float | None
    slope: float | None
    bins: list[CalibrationBin]


def calibration_of(probabilities: Floats, y: Ints) -> Calibration:
    if probabilities.shape[1] == 2:
        predicted, happened = probabilities[:, 1], y == 1
    else:
        predicted, happened = probabilities.max(axis=1), probabilities.argmax(axis=1) == y
    # Bins of about equal size and at least ten samples; equal predictions share a bin.
    edges = np.quantile(predicted, np.linspace(0, 1, min(10, max(2, len(predicted) // 10)) + 1)[1:-1])
    which = np.searchsorted(edges, predicted)
    bins = [
        CalibrationBin(n=int(inside.sum()), predicted=predicted[inside].mean(), observed=happened[inside].mean())
        for inside in (which == number for number in np.unique(which))
    ]
    intercept, slope = _recalibration(logit(np.clip(predicted, 1e-9, 1 - 1e-9)), happened)
    return Calibration(brier=((predicted - happened) ** 2).mean(), intercept=intercept, slope=slope, bins=bins)


def _recalibration(logits: Floats, happened: Bools) -> tuple[float | None, float | None]:
    """Undefined where the outcomes do not overlap, since the best slope is then infinite."""
    from sklearn.linear_model import LogisticRegression

    yes, no = logits[happened], logits[~happened]
    if not len(yes) or not len(no) or yes.min() >= no.max() or no.min() >= yes.max():
        return None, None
    fit = LogisticRegression(C=1e12, tol=1e-8, max_iter=1000).fit(logits[:, None], happened)
    return float(fit.intercept_[0]), float(fit.coef_[0, 0])
