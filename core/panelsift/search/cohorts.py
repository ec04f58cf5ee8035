"""Which samples develop the panel, and which are kept from it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from panelsift.base.errors import InputError, quoted
from panelsift.base.groups import codes
from panelsift.base.randomness import stream
from panelsift.base.schema import Bools, Ints
from panelsift.data.dataset import Dataset
from panelsift.outcomes.base import has_level
from panelsift.search.result import Part
from panelsift.search.spec import PanelSearchSpec, Split
from panelsift.study.design import select_study
from panelsift.study.splits import permuted_labels, stratified_folds, stratified_parts
from panelsift.study.study import Study

TRAIN, VALIDATION, TEST, UNUSED = range(4)
PART_NAMES: tuple[Part, ...] = ("train", "validation", "test")


@dataclass(frozen=True, eq=False)
class Development:
    """All that a search may see: the training samples, and the validation samples if there are any."""

    study: Study
    is_validation: Bools

    @property
    def training(self) -> Ints:
        return np.flatnonzero(~self.is_validation)

    @property
    def validation(self) -> Ints:
        return np.flatnonzero(self.is_validation)

    def is_unseen(self, spec: PanelSearchSpec, number: int) -> Bools:
        """Which samples this outer fold of the nested estimate holds out."""
        repeat, fold = divmod(number, spec.nested.folds)
        # Dealt class by class, and within a class part by part, so that every fold gets its share of both.
        strata = 2 * self.study.strata + self.is_validation if self.is_validation.any() else self.study.strata
        rng = stream(spec.seed, "outer folds", repeat)
        return stratified_folds(strata, self.study.subjects, spec.nested.folds, rng) == fold

    def outer_fold(self, spec: PanelSearchSpec, number: int) -> tuple[Self, Study]:
        """What an outer fold develops its own panel on, and what it is then judged on."""
        unseen = self.is_unseen(spec, number)
        development = replace(self, study=self.study.subset(~unseen), is_validation=self.is_validation[~unseen])
        return development, self.study.subset(unseen)

    def permuted(self, split_column: str | None, rng: np.random.Generator) -> Self:
        """Labels shuffled within each cohort and batch."""
        study = self.study
        cohorts = self.is_validation.tolist() if split_column is None else study.column(split_column)
        batches = np.zeros(len(study)) if study.batches is None else study.batches
        blocks = codes(list(zip(cohorts, batches.tolist(), strict=True)))
        return replace(
            self,
            study=replace(
                study, outcome=replace(study.outcome, strata=permuted_labels(study.strata, study.subjects, blocks, rng))
            ),
        )


@dataclass(frozen=True, eq=False)
class Cohorts:
    everyone: Study
    parts: Ints
    development: Development
    test: Study | None

    def counts(self) -> dict[Part, dict[str, int]]:
        present = (part for part in (TRAIN, VALIDATION, TEST) if (self.parts == part).any())
        classes, y = self.everyone.outcome.levels, self.everyone.strata
        return {
            PART_NAMES[part]: {name: int((y[self.parts == part] == code).sum()) for code, name in enumerate(classes)}
            for part in present
        }


def select_cohorts(spec: PanelSearchSpec, dataset: Dataset) -> Cohorts:
    named = dict.fromkeys([*spec.required_features, *(spec.candidates.features or [])])
    clinical = sorted(name for name in named if name in dataset.annotations and name not in dataset.feature_index)
    split = spec.split
    if split and split.column is not None:
        # Samples in no part are left out first, so that their classes do not count.
        levels = [*split.train, *split.validation, *split.test]
        allowed = spec.where.get(split.column, levels)
        has_level(dataset.column(split.column), [*levels, *allowed], split.column)
        spec = spec.model_copy(update={"where": spec.where | {split.column: [x for x in allowed if x in levels]}})
    study = select_study(spec, dataset, clinical=clinical)
    parts = _assign_parts(study, split, spec.seed)
    if (parts == UNUSED).any():
        study, parts = study.subset(parts != UNUSED), parts[parts != UNUSED]
    if not (parts == TEST).any():
        return Cohorts(study, parts, Development(study, parts == VALIDATION), None)
    development = Development(study.subset(parts != TEST), parts[parts != TEST] == VALIDATION)
    return Cohorts(study, parts, development, study.subset(parts == TEST))


def check_cohorts(spec: PanelSearchSpec, cohorts: Cohorts) -> None:
    """Refuse a split that leaks a subject, or leaves a class too small for the folds."""
    study, parts = cohorts.everyone, cohorts.parts
    _check_subjects_stay_apart(study, parts)
    nested = cohorts.test is None
    least = {TRAIN: 4 if nested else 3}
    if split := spec.split:
        if split.validation or (split.fractions and split.fractions.validation):
            least[VALIDATION] = 2
        if split.test or (split.fractions and split.fractions.test):
            least[TEST] = 1
    for part, needed in least.items():
        for code, name in enumerate(study.outcome.levels):
            if (found := len(np.unique(study.subjects[(parts == part) & (study.strata == code)]))) < needed:
                raise InputError(
                    f"The {PART_NAMES[part]} part has {found} subjects of class {name!r}, and needs at least {needed}. "
                    f"Change the split, or join classes with label.classes (now {quoted(study.outcome.levels)})."
                )
    if spec.folds > (n_training := len(np.unique(study.subjects[parts == TRAIN]))):
        raise InputError(f"{spec.folds} folds cannot be made of {n_training} training subjects. Lower `folds`.")
    sizes = cohorts.development.study.subjects_by_class()
    if nested and sizes.min() < spec.nested.folds:
        raise InputError(
            f"Class {study.outcome.levels[sizes.argmin()]!r} has {sizes.min()} subjects, too few for the "
            f"{spec.nested.folds} outer folds of the nested estimate. Set nested.folds to {sizes.min()}."
        )
    if nested and sizes.sum() > study.subjects.max() + 1:
        _check_outer_folds(spec, cohorts.development)


def _check_outer_folds(spec: PanelSearchSpec, development: Development) -> None:
    """Where subjects span classes, dealing them out evenly does not give each class its share of every fold."""
    y, classes = development.study.strata, development.study.outcome.levels
    parts = {"train": ~development.is_validation, "validation": development.is_validation}
    can_judge = False
    for number in range(spec.nested.folds * spec.nested.repeats):
        unseen = development.is_unseen(spec, number)
        can_judge |= len(np.unique(y[unseen])) == len(classes)
        for part, inside in parts.items():
            if inside.any() and len(lost := np.setdiff1d(y, y[inside & ~unseen])):
                raise InputError(
                    f"An outer fold of the nested estimate would take every {classes[lost[0]]!r} sample of the {part} "
                    "part, which has too few. Raise nested.folds, change the split, or try another seed."
                )
    if not can_judge:
        raise InputError("No outer fold of the nested estimate would hold every class. Lower nested.folds.")


def _assign_parts(study: Study, split: Split | None, seed: int) -> Ints:
    parts = np.full(len(study), TRAIN)
    if split and split.fractions:
        given = split.fractions
        unused = round(1 - given.train - given.validation - given.test, 5)
        shares = {TEST: given.test, VALIDATION: given.validation, UNUSED: unused}
        shares = {part: share for part, share in shares.items() if share > 0}
        drawn = stratified_parts(study.strata, study.subjects, list(shares.values()), stream(seed, "parts"))
        parts = np.array([TRAIN, *shares])[drawn]
    elif split and split.column is not None:
        cohort = study.column(split.column)
        parts[[level in split.validation for level in cohort]] = VALIDATION
        parts[[level in split.test for level in cohort]] = TEST
    return parts


def _check_subjects_stay_apart(study: Study, parts: Ints) -> None:
    if study.subject_column is None:
        return
    first_part = parts[np.unique(study.subjects, return_index=True)[1]]
    names = study.column(study.subject_column)
    if shared := sorted({str(names[row]) for row in np.flatnonzero(first_part[study.subjects] != parts)}):
        raise InputError(
            f"{len(shared)} subjects are in more than one of train, validation and test: {quoted(shared, 20)}. "
            "Remove each from all but one cohort, or leave them out with `where`."
        )
