"""Which samples develop the panel, and which are kept from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panelsift.base.errors import InputError, quoted
from panelsift.base.groups import codes
from panelsift.base.randomness import stream
from panelsift.base.schema import Bools, Ints
from panelsift.data.dataset import Dataset
from panelsift.experiments.search.result import Part
from panelsift.experiments.search.spec import PanelSearchSpec, Split
from panelsift.outcomes.base import has_level, read_column
from panelsift.study.design import select_study
from panelsift.study.resampling.dealing import stratified_parts
from panelsift.study.resampling.schemes import subjects_across
from panelsift.study.resampling.splits import Splits
from panelsift.study.study import Study

TRAIN, VALIDATION, TEST, UNUSED = range(4)
PART_NAMES: tuple[Part, ...] = ("train", "validation", "test")


@dataclass(frozen=True, eq=False)
class Cohorts:
    everyone: Study
    parts: Ints

    @property
    def is_test(self) -> Bools:
        return self.parts == TEST

    @property
    def has_test(self) -> bool:
        return bool(self.is_test.any())

    @cached_property
    def development(self) -> Study:
        """All that a search may see: the training samples, and the validation samples if there are any."""
        return self.everyone.subset(~self.is_test)

    def outer_folds(self, spec: PanelSearchSpec, repeats: int) -> Splits:
        """Of the development samples, dealt by stratum and part, so that every fold gets its share of both."""
        study, is_validation = self.development, self.parts[~self.is_test] == VALIDATION
        strata = 2 * study.strata + is_validation if is_validation.any() else study.strata
        return spec.nested.scheme(repeats, "outer folds").splits(study, strata, spec.seed).among(~self.is_test)

    def blocks(self, spec: PanelSearchSpec) -> Ints:
        """Of the development samples: a permutation stays within each cohort, held-out group and batch."""
        study = self.development
        columns = [study.column(name) for name in (spec.split_column, spec.nested.by, spec.batch) if name]
        return codes(list(zip(self.parts[~self.is_test].tolist(), *columns, strict=True)))

    def counts(self) -> dict[Part, dict[str, int]]:
        levels, strata = self.everyone.outcome.levels, self.everyone.strata
        if self.everyone.outcome.type == "continuous":
            return {PART_NAMES[part]: {"all": int((self.parts == part).sum())} for part in np.unique(self.parts)}
        return {
            PART_NAMES[part]: {
                name: int((strata[self.parts == part] == code).sum()) for code, name in enumerate(levels)
            }
            for part in np.unique(self.parts)
        }


def select_cohorts(spec: PanelSearchSpec, dataset: Dataset) -> Cohorts:
    clinical = sorted(
        {name for name in spec.named if name in dataset.annotations and name not in dataset.feature_index}
    )
    split = spec.split
    if split and split.column is not None:
        # Samples in no part are left out first, so that their classes do not count.
        levels = [*split.train, *split.validation, *split.test]
        allowed = spec.where.get(split.column, levels)
        has_level(read_column(dataset, split.column, "split.column"), [*levels, *allowed], split.column, "split")
        spec = spec.model_copy(update={"where": spec.where | {split.column: [x for x in allowed if x in levels]}})
    study = select_study(spec, dataset, reserved=[spec.nested.by], clinical=clinical, covariates=spec.covariates)
    parts = _assign_parts(study, split, spec.seed)
    return Cohorts(study.subset(parts != UNUSED), parts[parts != UNUSED]) if UNUSED in parts else Cohorts(study, parts)


def check_cohorts(spec: PanelSearchSpec, cohorts: Cohorts) -> None:
    """Refuse a split that leaks a subject, or leaves too few for the folds."""
    study, parts, nested = cohorts.everyone, cohorts.parts, not cohorts.has_test
    if shared := subjects_across(study, parts):
        raise InputError(
            f"{len(shared)} subjects are in more than one of train, validation and test: {quoted(shared, 20)}. "
            "Remove each from all but one cohort, or leave them out with `where`.",
            field="split",
        )
    if spec.nested.by and not nested:
        message = "nested.by holds each group out in turn, in place of a test part. Leave one of the two out."
        raise InputError(message, field="nested.by")
    n_terms = spec.sizes[-1] + len(study.covariates)
    least = {TRAIN: study.outcome.fewest(n_terms) + nested}
    if split := spec.split:
        if split.validation or (split.fractions and split.fractions.validation):
            least[VALIDATION] = 2
        if split.test or (split.fractions and split.fractions.test):
            least[TEST] = 1 if spec.label else 3
    for part, needed in least.items():
        found, what = study.outcome.take(parts == part).scarcest(study.subjects[parts == part])
        if found < needed:
            message = f"The {PART_NAMES[part]} part has {found} {what}, and needs at least {needed}."
            if spec.label:
                mend, field = f"Join classes with label.classes (now {quoted(study.outcome.levels)})", "label"
            elif part == TRAIN and found >= study.outcome.fewest(1) + nested:
                mend, field = "Lower panel_size, name fewer covariates", "panel_size"
            else:
                mend, field = "Add samples", "outcome"
            other = "change the split" if split else "loosen `where`"
            raise InputError(f"{message} {mend}, or {other}.", field="split" if split else field)
    if spec.folds > (n_training := len(np.unique(study.subjects[parts == TRAIN]))):
        message = f"{spec.folds} folds cannot be made of {n_training} training subjects. Lower `folds`."
        raise InputError(message, field="folds")
    found, what = cohorts.development.outcome.scarcest(cohorts.development.subjects)
    if nested and not spec.nested.by and found < spec.nested.folds:
        raise InputError(
            f"There are {found} {what}, too few for the {spec.nested.folds} outer folds of the nested estimate. "
            f"Set nested.folds to {found}.",
            field="nested.folds",
        )
    for variable, values in study.clinical.items():
        if variable.level is not None and variable.source in spec.covariates and cohorts.has_test:
            known, tested = (
                set(study.subset(side).column(variable.source)) for side in (~cohorts.is_test, cohorts.is_test)
            )
            if unknown := sorted(filter(None, tested - known)):
                message = (
                    f"Covariate {variable.source!r} has {quoted(unknown)} only in the test part, so no model knows it."
                )
                raise InputError(f"{message} Join it to another level, or leave the covariate out.", field="covariates")
        elif np.isnan(values[cohorts.development.rows]).all():
            raise InputError(f"{variable.source!r} has no value in the training samples. Leave it out.")


def check_outer_folds(spec: PanelSearchSpec, cohorts: Cohorts, splits: Splits) -> None:
    """Held-out groups, and subjects who span classes, do not give every fold its share of each class."""
    study, field = cohorts.everyone, "nested.by" if spec.nested.by else "nested.folds"
    mend = (
        "Join small groups, or leave nested.by out."
        if spec.nested.by
        else "Raise nested.folds, change the split, or try another seed."
    )
    for part in np.unique(cohorts.parts):
        for training in splits.training & (cohorts.parts == part):
            found, what = study.outcome.take(training).scarcest(study.subjects[training])
            if found < (2 if part == TRAIN else 1):
                message = (
                    f"An outer fold of the nested estimate would leave the {PART_NAMES[part]} part {found} {what}."
                )
                raise InputError(f"{message} {mend}", field=field)
    split, sample = np.nonzero(splits.held_out)
    if np.isnan(study.outcome.take(sample).assess(np.zeros((len(sample), len(study.outcome.levels))), split)[0]).all():
        held = "every class" if spec.label else "enough to be judged on"
        mend = "Join groups, or leave nested.by out." if spec.nested.by else "Lower nested.folds."
        raise InputError(f"No outer fold of the nested estimate would hold {held}. {mend}", field=field)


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
