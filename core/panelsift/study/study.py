"""The samples and features that an experiment uses, their outcomes, and who they came from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from panelsift.base.groups import codes
from panelsift.base.schema import Bools, Finding, Floats, Ints, Schema
from panelsift.data.dataset import Column, Dataset
from panelsift.outcomes import Outcome


class SampleCounts(Schema):
    used: int
    subjects: int
    by_class: dict[str, int] = Field(description="For survival, with and without an event; for a number, its thirds")
    unlabelled: int
    left_out: int = Field(description="Labelled, but excluded by `where`, `label.classes` or the split")

    def findings(self) -> list[Finding]:
        message = f"{self.unlabelled} samples have no label and were left out."
        return [Finding(code="unlabelled_samples", message=message)] if self.unlabelled else []


class Variable(NamedTuple):
    """A clinical variable as one column of numbers: a number itself, or 1 and 0 for one level of a category."""

    source: str
    level: str | None = None

    @property
    def name(self) -> str:
        return self.source if self.level is None else f"{self.source}={self.level}"


@dataclass(frozen=True, eq=False)
class Study:
    """Samples in id order and features in name order, so that the file's own order decides nothing.

    Its columns are the features and then the clinical variables. The features' values stay in the dataset.
    """

    dataset: Dataset
    rows: Ints
    features: list[str]
    outcome: Outcome
    # Codes from 0, in order of first appearance. Without a subject column, each sample is its own subject.
    subjects: Ints
    outcome_columns: list[str] = field(default_factory=list)
    subject_column: str | None = None
    batch_column: str | None = None
    batches: Ints | None = None
    # Each has a value for every row of the dataset, NaN where it is missing.
    clinical: dict[Variable, Floats] = field(default_factory=dict)
    # The columns that are in every model.
    covariates: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    n_unlabelled: int = 0

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def samples(self) -> list[str]:
        return [self.dataset.samples[row] for row in self.rows]

    @property
    def strata(self) -> Ints:
        return self.outcome.strata

    @cached_property
    def names(self) -> list[str]:
        return [*self.features, *(variable.name for variable in self.clinical)]

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.names)}

    @cached_property
    def _sources(self) -> Ints:
        return np.array([self.dataset.feature_index[name] for name in self.features], dtype=np.int64)

    @property
    def has_replicates(self) -> bool:
        return bool(self.subjects.max() + 1 < len(self))

    def raw(self, rows: Ints | Bools | slice = slice(None), columns: Ints | slice | None = None) -> Floats:
        """A copy of some values as the file gave them, NaN where missing. By default, all the features."""
        rows, n_features = self.rows[rows], len(self.features)
        columns = np.arange(n_features) if columns is None else np.arange(len(self.names))[columns]
        sources = self._sources.take(columns, mode="clip")
        if 8 * len(sources) > len(self.dataset.features):  # whole rows are then the faster way
            values = self.dataset.values.take(rows, axis=0).take(sources, axis=1)
        else:
            values = self.dataset.values[np.ix_(rows, sources)]
        values = values.astype(np.float64, copy=False)
        if self.dataset.zeros_missing:
            values[values == 0] = np.nan
        for place in np.flatnonzero(columns >= n_features):
            values[:, place] = [*self.clinical.values()][columns[place] - n_features][rows]
        return values

    def covariate_values(self) -> Floats:
        """A column a covariate, or a level of one, as the file gave them. The median stands in for a missing value."""
        values = self.raw(columns=self.covariates)
        return np.where(np.isnan(values), np.nanmedian(values, axis=0), values) if values.size else values

    def column(self, name: str) -> Column:
        column = self.dataset.column(name)
        return [column[row] for row in self.rows]

    def subset(self, which: Ints | Bools) -> Self:
        """These samples alone, carrying no trace of the others."""
        return replace(
            self,
            rows=self.rows[which],
            outcome=self.outcome.take(which),
            subjects=codes(self.subjects[which].tolist()),
            batches=None if self.batches is None else codes(self.batches[which].tolist()),
        )

    def counts(self) -> SampleCounts:
        levels = self.outcome.levels
        return SampleCounts(
            used=len(self),
            subjects=len(np.unique(self.subjects)),
            by_class=dict(zip(levels, np.bincount(self.strata, minlength=len(levels)).tolist(), strict=True)),
            unlabelled=self.n_unlabelled,
            left_out=len(self.dataset.samples) - self.n_unlabelled - len(self),
        )
