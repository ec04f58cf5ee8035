"""Draws the splits that every cell of an experiment shares."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, LimitError
from panelsift.base.randomness import stream
from panelsift.base.schema import Bools, Floats, Ints, Schema
from panelsift.base.table import Table
from panelsift.study.splits import stratified_folds, stratified_parts
from panelsift.study.study import Study

MAX_SPLITS = 10_000
# The fewest and the most.
OUTER_FOLDS = 5, 10
# Of each class, in every training set. With one there is no spread within the class to learn.
FEWEST_SUBJECTS = 2


class Resampling(Schema):
    """Stratified by class, with all the samples of a subject on one side."""

    repeats: int = Field(100, ge=1, le=MAX_SPLITS, description="Default: 100, or 10 with `folds`")
    test_fraction: float | None = Field(None, gt=0, lt=1, description="Default: 0.1, unless `folds` is given")
    folds: int | None = Field(None, ge=2)

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if given.get("folds") is None:
            return given if given.get("test_fraction") is not None else given | {"test_fraction": 0.1}
        if given.get("test_fraction") is not None:
            raise ValueError("Give either `folds` or `test_fraction`, not both.")
        return {"repeats": 10} | given


@dataclass(frozen=True, eq=False)
class Splits:
    # A row a split, repeat after repeat, and a column a sample.
    held_out: Bools
    repeats: int
    # Each sample's fold in the nested estimate; all 0 where there is only one cell, and so nothing to pick.
    outer: Ints
    n_outer: int = 1

    @classmethod
    def draw(cls, resampling: Resampling, study: Study, seed: int, *, nested: bool = False) -> Self:
        """Refuses a design in which some training set would lack a class."""
        _check_sizes(resampling, study)
        streams = (stream(seed, "split", repeat) for repeat in range(resampling.repeats))
        if resampling.folds:
            folds = np.array([stratified_folds(study.strata, study.subjects, resampling.folds, rng) for rng in streams])
            held_out = (folds[:, None] == np.arange(resampling.folds)[:, None]).reshape(-1, len(study))
        else:
            fractions = [resampling.test_fraction or 0.0]
            held_out = (
                np.array([stratified_parts(study.strata, study.subjects, fractions, rng) for rng in streams]) == 1
            )
        _check_sides(held_out, study)
        if not nested:
            return cls(held_out, resampling.repeats, np.zeros_like(study.strata))
        # As many as add about a fifth to the fits.
        n_outer = int(min(np.clip(0.5 + np.sqrt(0.4 * len(held_out)), *OUTER_FOLDS), study.subjects.max() + 1))
        outer = stratified_folds(study.strata, study.subjects, n_outer, stream(seed, "outer folds"))
        return cls(held_out, resampling.repeats, outer, n_outer)

    @classmethod
    def none(cls, study: Study) -> Self:
        return cls(np.zeros((1, len(study)), dtype=bool), 1, np.zeros_like(study.strata))

    def to_arrays(self) -> Arrays:
        return {"held_out": self.held_out, "outer": self.outer, "sizes": np.array([self.repeats, self.n_outer])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        repeats, n_outer = arrays["sizes"].tolist()
        return cls(arrays["held_out"], repeats, arrays["outer"], n_outer)

    def __len__(self) -> int:
        return len(self.held_out)

    @property
    def outer_pairs(self) -> Ints:
        """One fit that holds out two folds serves as an inner split of both."""
        return np.column_stack(np.triu_indices(self.n_outer, 1))

    @cached_property
    def with_inner(self) -> Bools:
        """`held_out`, and then a row for each of the `outer_pairs`."""
        return np.vstack([self.held_out, (self.outer_pairs[:, :, None] == self.outer).any(axis=1)])

    def of_samples(self, which: Bools) -> Self:
        return replace(self, held_out=self.held_out[:, which], outer=self.outer[which])

    def by_repeat(self, by_split: Any) -> Floats:
        """Adds up the folds of each repeat, along the first axis."""
        return by_split.reshape(self.repeats, -1, *by_split.shape[1:]).sum(axis=1)

    def table(self, study: Study) -> Table:
        """Rows shaped like `SplitRow`."""
        sizes = self.held_out.sum(axis=1)
        test = np.full((len(self), sizes.max()), -1, dtype=np.int32)
        test[np.arange(sizes.max()) < sizes[:, None]] = np.nonzero(self.held_out)[1]
        repeat, fold = np.divmod(np.arange(len(self)), len(self) // self.repeats)
        return Table({"repeat": repeat, "fold": fold, "test": test}, {"test": study.samples})


def _check_sizes(resampling: Resampling, study: Study) -> None:
    if (n_splits := resampling.repeats * (resampling.folds or 1)) > MAX_SPLITS:
        raise LimitError(f"That is {n_splits:,} splits, and the limit is {MAX_SPLITS:,}. Lower resampling.repeats.")
    sizes = study.subjects_by_class()
    size, name = int(sizes.min()), study.outcome.levels[sizes.argmin()]
    has = f"Class {name!r} has {size} {'subject' if study.subject_column else 'sample'}{'s' * (size > 1)}"
    if size <= FEWEST_SUBJECTS:
        raise InputError(
            f"{has}, too few to split: {FEWEST_SUBJECTS} are needed to train on and 1 to test. "
            "Join it to another class or leave it out, with label.classes."
        )
    if size < (resampling.folds or 0):
        raise InputError(f"{has}, too few for {resampling.folds} folds. Set resampling.folds to {size} or fewer.")


def _check_sides(held_out: Bools, study: Study) -> None:
    for code, name in enumerate(study.outcome.levels):
        members = np.flatnonzero(study.strata == code)
        sides = held_out[:, members[np.unique(study.subjects[members], return_index=True)[1]]]
        if (fewest := int((~sides).sum(axis=1).min())) < FEWEST_SUBJECTS:
            raise InputError(
                f"A training set would keep only {fewest} of the {sides.shape[1]} in class {name!r}, and "
                f"{FEWEST_SUBJECTS} are needed. Lower resampling.test_fraction, or use more folds."
            )
        if not sides.any():
            raise InputError(
                f"Class {name!r} would never be tested, since no two of its subjects have samples in the same "
                "set of classes. Use resampling.folds."
            )
