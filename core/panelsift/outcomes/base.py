"""What every outcome offers, and the predictions that it measures."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator

from panelsift.base.errors import InputError, unknown_name
from panelsift.base.groups import effective_size
from panelsift.base.schema import Bools, Finding, Floats, Ints, Schema
from panelsift.base.table import Table
from panelsift.data.dataset import Column, Dataset, plain_level
from panelsift.stats.intervals import Z95, Interval, Reach, wilson_interval

# The call where a classifier cannot decide, or where the outcome has no classes.
INCONCLUSIVE = -1


def _as_text(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.15g}"
    return plain_level(str(value)) if isinstance(value, int | str) else value


# A value in an annotation column. JSON numbers and booleans are accepted, since labels are often typed as such.
Level = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]


class Predicted(NamedTuple):
    # A row a sample. The columns are the classes' probabilities; or the risk at the horizon and the log relative
    # hazard; or the number. With two classes or none, the last column is the score.
    values: Floats
    # Class codes, negative where inconclusive.
    calls: Ints


class Outcome(ABC):
    """What is to be predicted of some samples."""

    # Its `type` in a spec, the field that holds its primary metric, and that metric's name in a sentence.
    type: ClassVar[str]
    metric: ClassVar[str]
    metric_name: ClassVar[str]
    chance: ClassVar[float]
    # Groups that every fold should share in, and their names.
    strata: Ints
    levels: list[str]

    @abstractmethod
    def take(self, rows: Ints | Bools) -> Self:
        """The outcomes of these samples, in this order."""

    @abstractmethod
    def distinct(self) -> Ints:
        """A code for each sample, equal where their outcomes are."""

    @abstractmethod
    def target(self, covariates: Floats | None = None) -> Floats:
        """Columns of numbers that markers should explain. The caller regresses `covariates` out of them."""

    @abstractmethod
    def assess(self, values: Floats, groups: Ints) -> tuple[Floats, Floats]:
        """The primary metric within each group, NaN where it is undefined, and each sample's influence on it."""

    @abstractmethod
    def interval(self, value: float, error: float | None, subjects: Ints, reach: Reach) -> Interval:
        """For a primary metric of these samples. `error` is its standard error by their influences, if known."""

    @abstractmethod
    def implied_metric(self, explained: Floats) -> Floats:
        """The primary metric of a normally distributed score that explains this share of the target's variance."""

    @abstractmethod
    def figures(self, scored: "Scored", *, detailed: bool) -> dict[str, Any]:
        """This outcome's own fields of `Metrics`. Curves and tables are left out unless `detailed`."""

    @abstractmethod
    def table(self) -> Table:
        """The outcomes as columns of the list of scores."""

    @abstractmethod
    def scarcest(self, subjects: Ints) -> tuple[int, str]:
        """What limits the study: the count, and words for it, such as "subjects with an event"."""

    def fewest(self, n_terms: int) -> int:
        """How many of the `scarcest` a model with this many terms cannot do without."""
        return max(10, 2 * n_terms)

    def imbalance(self, groups: Ints) -> float:
        """The factor by which small or uneven groups raise the variance beyond what `interval` can see."""
        return 1.0

    def findings(self) -> list[Finding]:
        return []

    def primary(self, values: Floats) -> float:
        """The AUC, the C-index or R squared of `Predicted.values`."""
        return float(self.assess(values, np.zeros(len(values), dtype=np.int64))[0][0])


class OutcomeSpec(Schema):
    """Says which columns hold an outcome."""

    @property
    @abstractmethod
    def columns(self) -> list[str]: ...

    @abstractmethod
    def read(self, dataset: Dataset, included: Bools) -> tuple[Ints, Outcome]:
        """The included rows that have this outcome, and theirs."""

    def resolved(self, outcome: Outcome) -> Self:
        """With the defaults that these samples decide."""
        return self


@dataclass(frozen=True, eq=False)
class Scored:
    """Predictions beside the truth. Every field but the last three has an entry for each prediction.

    Splits have different models, whose scores cannot be ranked together, so a metric is taken within each split, and
    then averaged by their sizes.
    """

    outcome: Outcome
    samples: Ints
    subjects: Ints
    splits: Ints
    values: Floats
    calls: Ints
    # Splits share their training samples, and so their luck: the variance is this multiple of a test set's.
    inflation: float = 1.0
    # A model of all samples may beat those of the splits, so an interval reaches this much further up than down.
    optimism: float = 1.0
    prevalence: float | None = None

    def where(self, keep: Bools) -> Self:
        columns: dict[str, Any] = {
            n: getattr(self, n)[keep] for n in ("samples", "subjects", "splits", "values", "calls")
        }
        return replace(self, outcome=self.outcome.take(keep), **columns)

    @cached_property
    def once(self) -> Ints:
        """The first prediction of each sample."""
        return np.unique(self.samples, return_index=True)[1]

    @cached_property
    def information(self) -> float:
        """The number of independent predictions that would say as much."""
        return effective_size(self.subjects[self.once]) / self.inflation

    @cached_property
    def _assessed(self) -> tuple[Floats, Floats]:
        return self.outcome.assess(self.values, self.splits)

    @property
    def by_split(self) -> Floats:
        return self._assessed[0]

    def each_split(self) -> list[Ints]:
        return np.split(np.arange(len(self.splits)), np.flatnonzero(np.diff(self.splits)) + 1)

    @cached_property
    def primary(self) -> float | None:
        known, sizes = ~np.isnan(self.by_split), np.bincount(self.splits)
        return float(self.by_split[known] @ (sizes[known] / sizes[known].sum())) if known.any() else None

    @cached_property
    def interval(self) -> Interval | None:
        return None if self.primary is None else self.interval_of(self.primary)

    def interval_of(self, value: float) -> Interval:
        """Round a primary metric that is as uncertain as this one."""
        # A split that has no metric, such as a site with one class, says nothing about it.
        known = ~np.isnan(self.by_split)[self.splits]
        own = self if known.all() else self.where(known)
        reach = Z95 * np.sqrt(self.inflation * own.outcome.imbalance(own.splits))
        outcome, subjects = own.outcome.take(own.once), own.subjects[own.once]
        return outcome.interval(value, self._error(self._assessed[1]), subjects, (reach, reach * self.optimism))

    def share_interval(self, share: float) -> Interval:
        """Round a share of all the predictions."""
        return wilson_interval(share, self.information, (Z95, Z95 * self.optimism))

    def lead(self, *others: "Scored") -> tuple[float, Interval]:
        """By how much these predictions beat the mean of others of the same samples. DeLong's, on a test set."""
        lead = float(np.mean([(self.primary or 0.0) - (other.primary or 0.0) for other in others]))
        influence = self._assessed[1] - np.mean([other._assessed[1] for other in others], axis=0)
        margin = float(Z95 * np.sqrt(self.inflation) * self._error(influence))
        # Where both choose markers, either may be the lucky one, so the allowance is split between the two sides.
        shared = np.sqrt((1 + self.optimism**2) / 2)
        below, above = (1.0, self.optimism) if others[0].optimism == 1 else (shared, shared)
        return lead, (float(lead - below * margin), float(lead + above * margin))

    def without_luck(self) -> Self:
        """For a recipe that chooses nothing, such as the covariates alone: all its fits are much the same."""
        return replace(self, optimism=1.0)

    def share(self, hits: Bools, among: Bools | slice = slice(None)) -> tuple[float, Interval] | tuple[None, None]:
        """The share of some predictions that are hits, with its interval."""
        if not len(hits[among]):
            return None, None
        share, part = float(hits[among].mean()), self.subjects[among]
        n = effective_size(part[np.unique(self.samples[among], return_index=True)[1]]) / self.inflation
        return share, wilson_interval(share, n, (Z95, Z95 * self.optimism))

    def _error(self, influence: Floats) -> float:
        """The standard error of one prediction of each sample. A subject's influences add up, so it counts once."""
        known = ~np.isnan(influence)
        cells = np.unique((self.splits * (self.subjects.max() + 1) + self.subjects)[known], return_inverse=True)[1]
        squares = (np.bincount(cells, influence[known]) ** 2).sum()
        return float(np.sqrt(squares / known.sum() / len(np.unique(self.samples[known]))))


def has_level(column: Column, levels: list[str], name: str, field: str | None = None) -> Bools:
    """Which samples have one of these values. A value that no sample has is a typing error."""
    known = {value for value in column if value is not None}
    for level in levels:
        if level not in known:
            raise unknown_name(f"value in column {name!r} called", level, sorted(known), field=field)
    wanted = set(levels)
    return np.array([value in wanted for value in column], dtype=bool)


def read_numbers(dataset: Dataset, name: str, included: Bools, field: str) -> Floats:
    """A column that must hold numbers in the included rows, with NaN where it is empty or not included."""
    numbers = np.full(len(included), np.nan)
    for row, text in enumerate(read_column(dataset, name, field)):
        try:
            numbers[row] = float(text) if text is not None and included[row] else np.nan
        except ValueError:
            message = f"Sample {dataset.samples[row]!r} has {text!r} in {name!r}. Give a number, or empty the cell."
            raise InputError(message, field=field) from None
    return np.where(np.abs(numbers) < 1e30, numbers, np.nan)


def read_column(dataset: Dataset, name: str, field: str) -> Column:
    if name not in dataset.annotations and name not in dataset.feature_index:
        raise unknown_name("column", name, [*dataset.annotations, *dataset.features], field=field)
    return dataset.column(name)
