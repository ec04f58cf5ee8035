"""Fixes the cut-off of a two-class panel, on development samples alone."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import logit

from panelsift.base.schema import Bools, Floats, Schema
from panelsift.learners.logistic import Logistic
from panelsift.stats.roc import roc_points


class Threshold(Schema):
    """How the cut-off is fixed, on development samples."""

    rule: Literal["youden", "sensitivity", "specificity", "fixed"] = "youden"
    target: float | None = Field(None, gt=0, le=1, description="The least rate to reach, or the fixed cut-off")

    @model_validator(mode="after")
    def _target_fits_rule(self) -> Self:
        if (self.rule == "youden") != (self.target is None):
            raise ValueError("Rules `sensitivity`, `specificity` and `fixed` need a `target`; `youden` takes none")
        return self


class Expected(Threshold):
    """The rule, and the rates that it gave in development, by which a later failure is recognised."""

    sensitivity: float
    specificity: float


def expected_rates(spec: Threshold, called: Bools, positive: Bools) -> Expected:
    return Expected(**dict(spec), sensitivity=called[positive].mean(), specificity=1 - called[~positive].mean())


def choose_threshold(spec: Threshold, held_out: Floats, final: Floats, positive: Bools) -> float:
    """`held_out` scores come from fits that left the sample out; `final` ones from the reported model.

    A model is surer of its own training samples than of new ones, so the held-out scores decide. A target must also
    be met by the reported model.
    """
    if spec.target is None:
        return _youden(held_out, positive)
    if spec.rule == "fixed":
        return spec.target
    curves = [_cut_offs(scores, positive) for scores in (held_out, final)]
    if spec.rule == "sensitivity":
        return float(min(cuts[tpr >= spec.target - 1e-12][0] for cuts, _, tpr in curves))
    return float(max(cuts[1 - fpr >= spec.target - 1e-12][-1] for cuts, fpr, _ in curves))


def _youden(scores: Floats, positive: Bools) -> float:
    """The cut-off with the highest sum of sensitivity and specificity jumps about from one sample to the next.

    So of those within two standard errors of it, this is the nearest to where a logistic curve puts the highest sum.
    """
    cuts, fpr, tpr = _cut_offs(scores, positive)
    best, n_positive, n_negative = (tpr - fpr).argmax(), max(positive.sum(), 1), max((~positive).sum(), 1)
    error = np.sqrt(tpr[best] * (1 - tpr[best]) / n_positive + fpr[best] * (1 - fpr[best]) / n_negative)
    cuts = cuts[tpr - fpr >= (tpr - fpr)[best] - 2 * error - 1e-12]
    own, offered = (logit(np.clip(shares, 1e-15, 1 - 1e-15)) for shares in (scores, cuts))
    own, offered = ((logits - own.mean()) / (own.std() or 1) for logits in (own, offered))
    curve = Logistic().fit(own[:, None], positive.astype(np.int64), 2, 0)
    # The sum is highest where the chance of being positive equals the class's share.
    return float(cuts[np.abs(curve.linear_scores(offered[:, None]) - np.log(n_positive / n_negative)).argmin()])


def _cut_offs(scores: Floats, positive: Bools) -> tuple[Floats, Floats, Floats]:
    """Cut-offs midway between scores, from calling no sample to calling all, with their error rates."""
    distinct, fpr, tpr = roc_points(scores, positive)
    bounds = np.r_[1.0, distinct, 0.0]
    cuts = (bounds[:-1] + bounds[1:]) / 2
    # Between neighbouring floats the midpoint rounds to one of them, which must not be the lower.
    cuts[:-1] = np.maximum(cuts[:-1], np.nextafter(distinct, 2))
    return cuts, np.r_[0, fpr], np.r_[0, tpr]
