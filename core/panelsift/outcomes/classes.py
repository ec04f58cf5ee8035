"""Two or more classes, measured by the AUC and by their calls."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field
from scipy.special import ndtr

from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.base.groups import effective_size
from panelsift.base.schema import Bools, Finding, Floats, Ints
from panelsift.base.table import Table
from panelsift.data.dataset import Column, Dataset
from panelsift.outcomes.base import Level, Outcome, OutcomeSpec, Scored, has_level, read_column
from panelsift.outcomes.calls import call_figures
from panelsift.stats.intervals import Interval, Reach
from panelsift.stats.roc import aucs_with_influence

MAX_CLASSES = 50
_NUMBER = re.compile(r"[-+]?\d*\.?\d+(e[-+]?\d+)?", re.IGNORECASE)
_AS_A_NUMBER = (
    'To predict it as a number, give "outcome": {"type": "continuous", "column": ...} in place of `label`; for a '
    'time to an event, the type is "survival".'
)


@dataclass(frozen=True, eq=False)
class Classes(Outcome):
    # Each sample's class. Of two classes, the positive one is class 1.
    strata: Ints
    levels: list[str]
    # None where the order of the classes is only that of their names.
    positive: str | None = None

    type, metric, metric_name, chance = "classes", "auc", "AUC", 0.5

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(self.strata[rows], self.levels, self.positive)

    def distinct(self) -> Ints:
        return self.strata

    @property
    def scored_classes(self) -> range:
        """Of two classes the second says it all. More are each set against the rest."""
        return range(len(self.levels) == 2, len(self.levels))

    def target(self, covariates: Floats | None = None) -> Floats:
        indicators = (self.strata[:, None] == self.scored_classes).astype(np.float64)
        return indicators - indicators.mean(axis=0)

    def assess(self, values: Floats, groups: Ints) -> tuple[Floats, Floats]:
        if values.shape[1] < len(self.scored_classes):  # only calls were kept
            return np.full(groups.max() + 1, np.nan), np.full(len(groups), np.nan)
        columns = zip(values.T[-len(self.scored_classes) :], self.scored_classes, strict=True)
        areas, influences = zip(
            *(aucs_with_influence(x, self.strata == code, groups) for x, code in columns), strict=True
        )
        return np.mean(areas, axis=0), np.mean(influences, axis=0)

    def interval(self, value: float, error: float | None, subjects: Ints, reach: Reach) -> Interval:
        """Every true AUC from which `value` is within reach, so the interval has width even at 1.

        The variance is Hanley and McNeil's (1982), with the mean class size as Newcombe (2006) advises.
        """
        truth = np.linspace(0, 1, 10_001)
        shape = (1 - truth) / (2 - truth) + truth / (1 + truth)
        errors = []
        for code in self.scored_classes:
            inside, outside = (effective_size(subjects[side]) for side in (self.strata == code, self.strata != code))
            errors.append(
                np.sqrt(truth * (1 - truth) * (1 + ((inside + outside) / 2 - 1) * shape) / (inside * outside))
            )
        # The mean of standard errors bounds that of the mean, however the classes' AUCs are correlated.
        within = np.where(truth < value, *reach) * np.mean(errors, axis=0) + 1e-4
        plausible = truth[np.abs(truth - value) <= within]
        return round(float(plausible[0]), 4), round(float(plausible[-1]), 4)

    def imbalance(self, groups: Ints) -> float:
        """An AUC's variance goes with 1 / (p (1 - p)), where p is the class's share of the group."""
        sizes, factors = np.bincount(groups)[groups], []
        for inside in (self.strata == code for code in self.scored_classes):
            shares = np.bincount(groups, inside)[groups] / sizes
            factors.append(np.mean(inside.var() / (shares * (1 - shares))))
        return float(np.mean(factors))

    def implied_metric(self, explained: Floats) -> Floats:
        shares = np.bincount(self.strata, minlength=len(self.levels)) / len(self.strata)
        return ndtr(np.sqrt(explained / (1 - explained) / np.mean(shares * (1 - shares)) / 2))

    def figures(self, scored: Scored, *, detailed: bool) -> dict[str, Any]:
        return call_figures(scored, detailed=detailed)

    def table(self) -> Table:
        return Table({"outcome": self.strata}, {"outcome": self.levels})

    def subjects_by_class(self, subjects: Ints) -> Ints:
        return np.array([len(np.unique(subjects[self.strata == code])) for code in range(len(self.levels))])

    def scarcest(self, subjects: Ints) -> tuple[int, str]:
        sizes = self.subjects_by_class(subjects)
        return int(sizes.min()), f"subjects of class {self.levels[sizes.argmin()]!r}"

    def fewest(self, n_terms: int) -> int:
        return 3

    def findings(self) -> list[Finding]:
        message = f"The classes {quoted(self.levels)} are compared as names, in no order. {_AS_A_NUMBER}"
        return [Finding(code="graded_label", message=message)] if _are_graded(self.levels) else []


class Label(OutcomeSpec):
    column: str
    positive: Level | None = Field(None, description="The class that a higher score means")
    classes: dict[Level, list[Level]] | None = Field(
        None, description="Classes made by joining the column's values; samples with other values are left out"
    )

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def read(self, dataset: Dataset, included: Bools) -> tuple[Ints, Classes]:
        labels = read_column(dataset, self.column, "label.column")
        class_of = self._class_of_level(labels, included)
        rows = np.flatnonzero(included & [label in class_of for label in labels])
        names, y, sizes = np.unique([class_of[labels[row]] for row in rows], return_inverse=True, return_counts=True)
        classes = self._ordered(names.tolist(), sizes)
        return rows, Classes(np.array([classes.index(name) for name in names])[y], classes, self.positive)

    def _class_of_level(self, labels: Column, included: Bools) -> dict[str | None, str]:
        if self.classes is None:
            return {level: level for level, used in zip(labels, included, strict=True) if used and level is not None}
        class_of: dict[str | None, str] = {}
        for name, levels in self.classes.items():
            if not (has_level(labels, levels, self.column, "label.classes") & included).any():
                message = f"Class {name!r} has no samples. Give it values of {self.column!r}, or loosen `where`."
                raise InputError(message, field="label.classes")
            for level in levels:
                if class_of.setdefault(level, name) != name:
                    message = f"label.classes puts {level!r} in both {class_of[level]!r} and {name!r}. Keep one."
                    raise InputError(message, field="label.classes")
        return class_of

    def _ordered(self, classes: list[str], sizes: Ints) -> list[str]:
        problem = None
        if len(classes) < 2:
            held = f"only one class, {classes[0]!r}" if classes else "no class"
            problem = f"Among the chosen samples, {self.column!r} has {held}. A comparison needs at least two."
        elif _are_graded(classes) and (len(classes) > MAX_CLASSES or (len(classes) > 5 and np.median(sizes) < 3)):
            problem = f"Column {self.column!r} has {len(classes)} different values, all numbers. {_AS_A_NUMBER}"
        elif len(classes) > MAX_CLASSES:
            problem = (
                f"Column {self.column!r} has {len(classes)} different values, and at most {MAX_CLASSES} classes can "
                "be compared. Choose another column, or join values with label.classes."
            )
        if problem:
            raise InputError(problem, field="label.column")
        if self.positive is not None and self.positive not in classes:
            raise unknown_name("class", self.positive, classes, field="label.positive")
        return sorted(classes, key=lambda name: name == self.positive) if len(classes) == 2 else classes


def _are_graded(classes: list[str]) -> bool:
    return len(classes) > 2 and all(map(_NUMBER.fullmatch, classes))
