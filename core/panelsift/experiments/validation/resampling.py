"""Draws the splits that every cell of an experiment shares, and says what is done on them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field, model_validator

from panelsift.audit.choices import refuse_chosen_features
from panelsift.base.errors import InputError, LimitError
from panelsift.base.groups import codes
from panelsift.base.schema import Bools, Floats, Ints
from panelsift.evaluation.evaluate import Evaluation, evaluate
from panelsift.evaluation.figures import subgroup_levels
from panelsift.evaluation.permutation import permuted
from panelsift.experiments.comparison import ComparisonSpec, Prespecified, Subgroups
from panelsift.experiments.kind import Inputs
from panelsift.models.recipe import Recipe
from panelsift.outcomes import Label
from panelsift.preprocessing.training import Preprocessor
from panelsift.study.resampling.dealing import counterparts
from panelsift.study.resampling.schemes import SchemeFields
from panelsift.study.resampling.splits import Splits
from panelsift.study.study import Study

MAX_SPLITS = 10_000
# Of each class, in every training set. With one there is no spread within the class to learn.
FEWEST_SUBJECTS = 2


class Resampling(SchemeFields):
    """Stratified by class, with all the samples of a subject on one side."""

    repeats: int = Field(100, ge=1, le=MAX_SPLITS, description="Default: 100, or 10 with `folds`; 1 with `by`")
    test_fraction: float | None = Field(None, gt=0, lt=1, description="Default: 0.1, unless `folds` or `by` is given")
    folds: int | None = Field(None, ge=2)

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        asked = [name for name in ("folds", "test_fraction", "by") if given.get(name) is not None]
        if len(asked) > 1:
            raise ValueError(f"Give either `{asked[0]}` or `{asked[1]}`, not both.")
        if asked == ["by"]:
            return given | {"repeats": 1}
        return {"repeats": 10} | given if asked == ["folds"] else given if asked else given | {"test_fraction": 0.1}

    def splits(self, study: Study, seed: int) -> Splits:
        """Refuses a design in which some training set would lack a class."""
        if (n_splits := self.repeats * (self.folds or 1)) > MAX_SPLITS:
            message = f"That is {n_splits:,} splits, and the limit is {MAX_SPLITS:,}. Lower resampling.repeats."
            raise LimitError(message, field="resampling.repeats")
        size, what = study.outcome.scarcest(study.subjects)
        if size <= FEWEST_SUBJECTS:
            raise InputError(
                f"There are {size} {what}, too few to split: {FEWEST_SUBJECTS} are needed to train on and 1 to test. "
                "Join it to another class or leave it out, with label.classes.",
                field="label",
            )
        if size < (self.folds or 0):
            message = (
                f"There are {size} {what}, too few for {self.folds} folds. Set resampling.folds to {size} or fewer."
            )
            raise InputError(message, field="resampling.folds")
        splits = self.scheme(self.repeats, "split").splits(study, study.strata, seed)
        for code, name in enumerate(study.outcome.levels if study.outcome.type == "classes" else ()):
            members = np.flatnonzero(study.strata == code)
            self._check_sides(
                splits.held_out[:, members[np.unique(study.subjects[members], return_index=True)[1]]], name
            )
        return splits

    def _check_sides(self, held_out: Bools, name: str) -> None:
        """Of one class's subjects."""
        if (fewest := int((~held_out).sum(axis=1).min())) < FEWEST_SUBJECTS:
            mend = "Join small groups" if self.by else "Lower resampling.test_fraction, or use more folds"
            raise InputError(
                f"A training set would keep only {fewest} of the {held_out.shape[1]} in class {name!r}, and "
                f"{FEWEST_SUBJECTS} are needed. {mend}.",
                field="resampling",
            )
        if not held_out.any():
            raise InputError(
                f"Class {name!r} would never be tested, since no two of its subjects have samples in the same "
                "set of classes. Use resampling.folds.",
                field="resampling",
            )


class ResampledSpec(ComparisonSpec):
    label: Label
    outcome: None = Field(None, description="These kinds take classes. A `panel_search` takes other outcomes")
    resampling: Resampling = Resampling()
    subgroups: Subgroups = Field(default_factory=list)
    prespecified: Prespecified = False

    @property
    def reserved(self) -> list[str | None]:
        return [self.resampling.by]

    def check(self, study: Study, inputs: Inputs) -> None:
        for column in self.subgroups:
            subgroup_levels(study, column)
        if not self.prespecified:
            named = {"exclude_features": study.features if self.exclude_features else []}
            refuse_chosen_features(inputs.earlier_choices, study, named)

    def evaluation(self, recipes: Mapping[str, Recipe], study: Study, splits: Splits) -> Evaluation:
        # Permuted splits have as many subjects, but perhaps those with the fewest replicates.
        firsts = np.unique(study.subjects, return_index=True)[1]
        fewest = int(np.sort(np.bincount(study.subjects))[: splits.training[:, firsts].sum(axis=1).min()].sum())
        return Evaluation(recipes, Preprocessor(study, self.preprocessing, fewest_samples=fewest), splits)


def fewest_features(evaluation: Evaluation, n_splits: int) -> int:
    """How many features pass the presence filter in each of the first training sets, and in the whole study."""
    preprocessor = evaluation.preprocessor
    sets = [
        *(fold.training for fold in evaluation.folds(0, n_splits)),
        preprocessor.training_set(np.arange(len(preprocessor.study))),
    ]
    return min(int(training.passing().sum()) for training in sets) - len(preprocessor.study.covariates)


def check_count(count: int, available: int, option: str) -> None:
    if count > available:
        raise InputError(
            f"{option} asks for {count} features, but only {available} pass the presence filter in the training set "
            "that has fewest. Ask for fewer, or lower preprocessing.min_present.",
            field=option,
        )


def accuracies_by_repeat(calls: Ints, y: Ints, splits: Splits) -> Floats:
    """A row a cell and a column a repeat."""
    sizes = splits.held_out.reshape(splits.repeats, -1).sum(axis=1)
    hits = calls == y[np.nonzero(splits.held_out)[1]]
    return np.add.reduceat(hits, sizes.cumsum() - sizes, axis=1, dtype=np.int64) / sizes


def _first_samples(preprocessor: Preprocessor) -> Ints:
    return np.unique(preprocessor.study.subjects, return_index=True)[1]


def permuted_accuracies(
    evaluation: Evaluation, by: str | None, draw: Callable[[], np.random.Generator] | None
) -> Floats:
    """Of each variant of the evaluation's one recipe.

    Random splits move with the labels. Were they kept, only the true labels would enjoy stratified splits, and noise
    would look significant too often. Held-out groups stay, and labels move within them.
    """
    study, outcome = evaluation.preprocessor.study, evaluation.preprocessor.study.outcome
    if draw:
        blocks = study.batches
        if by is not None:
            blocks = codes(list(zip(*(study.column(name) for name in (by, study.batch_column) if name), strict=True)))
        preprocessor, outcome = permuted(evaluation.preprocessor, blocks, draw())
        splits = evaluation.splits
        if by is None:
            firsts = evaluation.preprocessor.once(_first_samples)
            splits = splits.of_samples(
                firsts[counterparts(study.strata, outcome.strata, study.subjects)[study.subjects]]
            )
        evaluation = replace(evaluation, preprocessor=preprocessor, splits=splits)
    [record] = evaluate(evaluation.recipes, evaluation.folds(outcome=outcome)).values()
    return accuracies_by_repeat(record.calls, outcome.strata, evaluation.splits).mean(axis=1)
