"""The ways to split a study. A new one joins `SCHEMES`, and gets its field in `SchemeFields`."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from panelsift.base.errors import InputError, quoted
from panelsift.base.randomness import stream
from panelsift.base.schema import Ints, Schema
from panelsift.study.design import group_codes
from panelsift.study.resampling.dealing import stratified_folds, stratified_parts
from panelsift.study.resampling.splits import Scheme, Splits
from panelsift.study.study import Study

MAX_GROUPS = 200


@dataclass(frozen=True)
class ByGroup(Scheme):
    """Holds each value of a column out in turn: a site, or one of the user's own folds."""

    field = "by"
    column: str

    def splits(self, study: Study, strata: Ints, seed: int) -> Splits:
        group_codes(study, self.column, self.option)
        names, groups = np.unique(np.array(study.column(self.column)), return_inverse=True)
        if not 2 <= len(names) <= MAX_GROUPS:
            message = f"{self.option} needs from 2 to {MAX_GROUPS} groups, and {self.column!r} has {len(names)}."
            raise InputError(message, field=self.option)
        if shared := subjects_across(study, groups):
            raise InputError(
                f"{len(shared)} subjects are in more than one {self.column!r}, so holding one out would not hold them "
                f"out: {quoted(shared, 20)}. Give each subject one value, or leave them out with `where`.",
                field=self.option,
            )
        return Splits.of_folds(groups[None])


@dataclass(frozen=True)
class KFold(Scheme):
    field = "folds"
    folds: int

    def splits(self, study: Study, strata: Ints, seed: int) -> Splits:
        streams = (stream(seed, self.purpose, repeat) for repeat in range(self.repeats))
        return Splits.of_folds(np.array([stratified_folds(strata, study.subjects, self.folds, rng) for rng in streams]))


@dataclass(frozen=True)
class HoldOut(Scheme):
    field = "test_fraction"
    fraction: float

    def splits(self, study: Study, strata: Ints, seed: int) -> Splits:
        streams = (stream(seed, self.purpose, repeat) for repeat in range(self.repeats))
        held_out = np.array([stratified_parts(strata, study.subjects, [self.fraction], rng) for rng in streams]) == 1
        return Splits(held_out, ~held_out, self.repeats)


# The first whose field a spec sets is used.
SCHEMES = (ByGroup, KFold, HoldOut)


class SchemeFields(Schema):
    """What `Nested` and `Resampling` both take. Each is named after the field of a spec that holds it."""

    by: str | None = Field(None, description="In place of random splits: each value of this column is held out in turn")

    def scheme(self, repeats: int, purpose: str) -> Scheme:
        kind = next(kind for kind in SCHEMES if getattr(self, kind.field, None))
        return kind(repeats, purpose, f"{type(self).__name__.lower()}.{kind.field}", getattr(self, kind.field))


def subjects_across(study: Study, groups: Ints) -> list[str]:
    """The subjects that have samples in more than one group."""
    if study.subject_column is None:
        return []
    first_group = groups[np.unique(study.subjects, return_index=True)[1]]
    names = study.column(study.subject_column)
    return sorted({str(names[row]) for row in np.flatnonzero(first_group[study.subjects] != groups)})
