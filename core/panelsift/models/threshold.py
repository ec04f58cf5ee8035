"""Fixes the cut-off of a two-class panel, on development samples alone."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from panelsift.base.schema import Bools, Floats, Schema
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
        cuts, fpr, tpr = _cut_offs(held_out, positive)
        best = np.flatnonzero(tpr - fpr >= (tpr - fpr).max() - 1e-12)
        return float(cuts[best[np.abs(cuts[best] - 0.5).argmin()]])
    if spec.rule == "fixed":
        return spec.target
    curves = [_cut_offs(scores, positive) for scores in (held_out, final)]
    if spec.rule == "sensitivity":
        return float(min(cuts[tpr >= spec.target - 1e-12][0] for cuts, _, tpr in curves))
    return float(max(cuts[1 - fpr >= spec.target - 1e-12][-1] for cuts, fpr, _ in curves))


def _cut_offs(scores: Floats, positive: Bools) -> tuple[Floats, Floats, Floats]:
    """Cut-offs midway between scores, from calling no sample to calling all, with their error rates."""
    distinct, fpr, tpr = roc_points(scores, positive)
    bounds = np.r_[1.0, distinct, 0.0]
    cuts = (bounds[:-1] + bounds[1:]) / 2
    # Between neighbouring floats the midpoint rounds to one of them, which must not be the lower.
    cuts[:-1] = np.maximum(cuts[:-1], np.nextafter(distinct, 2))
    return cuts, np.r_[0, fpr], np.r_[0, tpr]
