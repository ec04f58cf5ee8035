"""Cox's proportional hazards model (1972)."""

from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.base.groups import evenly_spaced, subject_cells
from panelsift.base.schema import Floats, Ints, Schema, StoredFloats
from panelsift.learners.linear import Weighted
from panelsift.outcomes import INCONCLUSIVE, Predicted
from panelsift.outcomes.survival import Survival
from panelsift.stats.intervals import Z95, Interval
from panelsift.stats.time_to_event import CoxFit

_MOST_STEPS = 100


class FittedCox(Weighted):
    """The score is `weights @ x + intercepts`, and the risk by a time is 1 - exp(-hazard * exp(score))."""

    type: Literal["cox"] = "cox"
    horizon: float
    hazard: float = Field(description="The cumulative baseline hazard at the horizon")
    times: StoredFloats = Field(description="Up to 100 other times, and in `hazards` that hazard at each")
    hazards: StoredFloats

    def predict(self, x: Floats) -> Predicted:
        scores = self.sums(x)
        risks = -np.expm1(-self.hazard * np.exp(np.minimum(scores, 300)))
        return Predicted(np.hstack([risks, scores]), np.full(len(x), INCONCLUSIVE))


class HazardRatio(Schema):
    feature: str
    hazard_ratio: float = Field(description="With the other terms held fixed")
    per: Literal["standard_deviation", "level"] = Field(
        description="A standard deviation on the model's scale; for a term with two values, the higher over the lower"
    )
    ci: Interval
    proportional_p_value: float = Field(description="Small where the ratio seems to change with time")


class Hazards(Schema):
    """A plain Cox model of the panel, on the samples that chose it: selection flatters these ratios and intervals."""

    ratios: list[HazardRatio]
    proportional_p_value: float = Field(description="The test of proportional hazards for all terms together")


def fit_cox(x: Floats, outcome: Survival) -> FittedCox:
    """With a ridge penalty of 1, as in the logistic regression of classes."""
    fit = CoxFit(x, outcome.time, outcome.event, penalty=1.0)
    times, hazards = fit.baseline_hazard()
    kept = len(times) - 1 - evenly_spaced(len(times), _MOST_STEPS)[::-1]
    return FittedCox(
        weights=fit.weights[None],
        intercepts=np.zeros(1),
        horizon=outcome.horizon,
        hazard=hazards[times <= outcome.horizon].max(initial=0.0),
        times=times[kept],
        hazards=hazards[kept],
    )


def hazard_ratios(x: Floats, outcome: Survival, subjects: Ints, names: list[str]) -> Hazards:
    """`x` is standardised. A subject's replicates are averaged, so that they count once."""
    is_level = np.array([len(np.unique(column)) == 2 for column in x.T])
    first, unit_of = subject_cells(outcome.distinct(), subjects)
    means = np.column_stack([np.bincount(unit_of, column) for column in x.T]) / np.bincount(unit_of)[:, None]
    steps = np.where(is_level, np.ptp(x, axis=0), 1.0)
    fit = CoxFit(means / steps, outcome.time[first], outcome.event[first], penalty=1e-6)
    margins, (singly, jointly) = Z95 * np.sqrt(np.linalg.inv(fit.information).diagonal()), fit.proportionality()
    ratios, lows, highs = np.exp(np.clip([fit.weights, fit.weights - margins, fit.weights + margins], -30, 30))
    return Hazards(
        ratios=[
            HazardRatio(
                feature=name,
                hazard_ratio=ratios[term],
                per="level" if is_level[term] else "standard_deviation",
                ci=(lows[term], highs[term]),
                proportional_p_value=np.nan_to_num(singly[term], nan=1.0),
            )
            for term, name in enumerate(names)
        ],
        proportional_p_value=np.nan_to_num(jointly, nan=1.0),
    )
