"""A number, measured by R squared."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from panelsift.base.errors import InputError
from panelsift.base.groups import effective_size, evenly_spaced
from panelsift.base.schema import Bools, Floats, Ints, Schema, optional
from panelsift.base.table import Table
from panelsift.data.dataset import Dataset
from panelsift.outcomes.base import Outcome, OutcomeSpec, Scored, read_numbers
from panelsift.stats.intervals import Interval, Reach

_MOST_POINTS = 1000


class PredictedAgainstObserved(Schema):
    """At most 1,000 samples, each with its first held-out prediction."""

    predicted: list[float]
    observed: list[float]


class NumberFigures(Schema):
    r2: float | None = optional("The share of the variance explained; 0 is as good as the judged samples' own mean")
    mae: float | None = optional("Mean absolute error, in the outcome's units")
    rmse: float | None = optional()
    predicted_against_observed: PredictedAgainstObserved | None = optional()


@dataclass(frozen=True, eq=False)
class Continuous(Outcome):
    values: Floats

    type, metric, metric_name, chance = "continuous", "r2", "R²", 0.0
    levels = ["lower third", "middle third", "upper third"]  # noqa: RUF012

    @cached_property
    def strata(self) -> Ints:  # type: ignore[override]
        ascending = np.sort(self.values)
        twice_rank = np.searchsorted(ascending, self.values) + np.searchsorted(ascending, self.values, side="right")
        return 3 * twice_rank // (2 * len(ascending))

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(self.values[rows])

    def distinct(self) -> Ints:
        return np.unique(self.values, return_inverse=True)[1]

    def target(self, covariates: Floats | None = None) -> Floats:
        return (self.values - self.values.mean())[:, None]

    def assess(self, values: Floats, groups: Ints) -> tuple[Floats, Floats]:
        """Against the variance of all the samples, since that of a small fold can be near zero by chance.

        The mean over groups, by their sizes, is then the R squared of all the predictions together.
        """
        errors, deviations = (self.values - values[:, -1]) ** 2, (self.values - self.values.mean()) ** 2
        variance, sizes = deviations.mean() if np.ptp(self.values) else np.nan, np.bincount(groups)
        unexplained = np.bincount(groups, errors) / np.where(sizes, sizes, np.nan) / variance
        return 1 - unexplained, (errors.mean() / variance * deviations - errors) / variance

    def interval(self, value: float, error: float | None, subjects: Ints, reach: Reach) -> Interval:
        """Normal for the logarithm of the unexplained share. Its error is at least that of normal data."""
        n = effective_size(subjects)
        relative = max((error or 0.0) / max(1 - value, 1e-12), np.sqrt(4 * max(value, 2 / n) / n))
        low, high = 1 - (1 - value) * np.exp([reach[0] * relative, -reach[1] * relative])
        return float(low), float(high)

    def implied_metric(self, explained: Floats) -> Floats:
        return explained

    def figures(self, scored: Scored, *, detailed: bool) -> dict[str, Any]:
        errors = scored.values[:, -1] - self.values
        shown = scored.once[evenly_spaced(len(scored.once), _MOST_POINTS)]
        points = {"predicted": scored.values[shown, -1].tolist(), "observed": self.values[shown].tolist()}
        return {
            "mae": np.abs(errors).mean(),
            "rmse": np.sqrt((errors**2).mean()),
            "predicted_against_observed": points if detailed else None,
        }

    def table(self) -> Table:
        return Table({"outcome": self.values})

    def scarcest(self, subjects: Ints) -> tuple[int, str]:
        return len(np.unique(subjects)), "subjects"

    def fewest(self, n_terms: int) -> int:
        return max(20, 3 * n_terms)


class ContinuousSpec(OutcomeSpec):
    type: Literal["continuous"] = "continuous"
    column: str = Field(description="The column of numbers")

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def read(self, dataset: Dataset, included: Bools) -> tuple[Ints, Continuous]:
        numbers = read_numbers(dataset, self.column, included, "outcome.column")
        rows = np.flatnonzero(~np.isnan(numbers))
        if (n_distinct := len(np.unique(numbers[rows]))) < 3:
            raise InputError(
                f"Among the chosen samples, {self.column!r} has {n_distinct} different values, and a continuous "
                "outcome needs at least 3. For two classes, use `label`.",
                field="outcome.column",
            )
        return rows, Continuous(numbers[rows])
