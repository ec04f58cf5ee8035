"""A cross-validation's grid of cells, and the sets of classes that it is run on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from panelsift.base.schema import Ints
from panelsift.evaluation.evaluate import Evaluation, HeldOut
from panelsift.evaluation.figures import (
    Lead,
    by_group,
    lead_of,
)
from panelsift.experiments.validation.picking import Picking, accuracy_estimate, best_cell
from panelsift.experiments.validation.resampling import ResampledSpec
from panelsift.experiments.validation.results import Cell, Comparison
from panelsift.experiments.validation.summary import concordance, feature_shares, performance
from panelsift.learners import AnyClassifier
from panelsift.learners.kernel_density import KernelDensity
from panelsift.learners.knn import Knn
from panelsift.learners.lda import Lda
from panelsift.learners.linear_svm import LinearSvm
from panelsift.learners.qda import Qda
from panelsift.models.recipe import Recipe, Record
from panelsift.outcomes import Classes, Scored
from panelsift.preprocessing.training import Preprocessor
from panelsift.selection.baselines import CovariatesOnly
from panelsift.selection.calibrating import Calls
from panelsift.selection.top_features import Selection, TopFeatures
from panelsift.study.resampling.splits import Splits
from panelsift.study.study import Study

DEFAULT_COUNTS = (5, 10, 20)


class CrossValidationSpec(ResampledSpec):
    kind: Literal["cross_validation"] = "cross_validation"
    classifiers: list[AnyClassifier] = Field([Qda(), KernelDensity(), Knn(), Lda(), LinearSvm()], min_length=1)
    feature_counts: list[Annotated[int, Field(ge=1)]] | None = Field(
        None, min_length=1, description="Default: 5, 10 and 20, as far as there are features"
    )
    selection: Selection = "anova"
    pairwise: bool = Field(False, description="Compares every pair of classes, in place of all at once")

    @property
    def counts(self) -> list[int]:
        return list(dict.fromkeys(self.feature_counts or DEFAULT_COUNTS))

    @property
    def grid(self) -> list[tuple[AnyClassifier, int]]:
        return list(product(self.classifiers, self.counts))

    @property
    def variants(self) -> list[int]:
        """Each cell's row in a record, which has the feature counts in ascending order."""
        ascending = sorted(self.counts)
        return [
            n * len(ascending) + ascending.index(count) for n in range(len(self.classifiers)) for count in self.counts
        ]


@dataclass(frozen=True, eq=False)
class Contrast:
    """Classes set against one another. Its evaluation runs `splits`, the inner splits, and a fit to all samples."""

    evaluation: Evaluation
    splits: Splits
    picking: Picking

    @property
    def study(self) -> Study:
        return self.evaluation.preprocessor.study


@dataclass(frozen=True, eq=False)
class ContrastSummary:
    """How the cells of one contrast fared."""

    spec: CrossValidationSpec
    contrast: Contrast
    records: dict[str, Record]
    first_cell: int

    @cached_property
    def scored(self) -> list[Scored]:
        held = self._held("grid")
        return [held.scored(variant) for variant in self.spec.variants]

    @cached_property
    def baselines(self) -> dict[str, Scored]:
        return {name: self._held(name).scored().without_luck() for name in self.records if name != "grid"}

    @property
    def chosen(self) -> Ints:
        """A row a rank and a column a training set."""
        return self.records["grid"].chosen[0, : len(self.contrast.splits)].T

    @cached_property
    def _calls(self) -> list[Ints]:
        """Each cell's: on the splits, on the inner splits, and on all samples."""
        ends = np.cumsum([self.contrast.splits.held_out.sum(), self.contrast.picking.inner.sum()])
        return np.split(self.records["grid"].calls[self.spec.variants], ends, axis=1)

    @cached_property
    def _best(self) -> tuple[int, float]:
        return best_cell(self._calls[0], self.contrast.study.strata, self.contrast.splits)

    @property
    def best(self) -> Scored:
        return self.scored[self._best[0]]

    def cells(self) -> Iterator[Cell]:
        alone = self.baselines.get("covariates_only")
        for scored, (classifier, count) in zip(self.scored, self.spec.grid, strict=True):
            figures = dict(performance(scored, self.contrast.splits))
            added = Lead(**lead_of(scored, alone)) if alone else None
            yield Cell(**figures, classifier=classifier, n_features=count, added_value=added)

    def comparison(self) -> Comparison:
        (calls, inner_calls, fitted), (best, accuracy) = self._calls, self._best
        study, splits, counts = self.contrast.study, self.contrast.splits, self.spec.counts
        picked = self.contrast.picking.accuracy(calls, inner_calls, study.strata, splits) if len(calls) > 1 else None
        estimate = accuracy_estimate(self.best, accuracy, picked, self.first_cell + best)
        return Comparison(
            classes=study.outcome.levels,
            features=feature_shares(self.chosen, sorted(counts), study.names),
            concordance=concordance(fitted, study.strata, counts) if fitted.size else {},
            estimate=estimate.model_copy(update={"by_group": by_group(self.best, study, self.spec.resampling.by)}),
        )

    def _held(self, name: str) -> HeldOut:
        study = self.contrast.study
        return HeldOut(self.records[name], study.outcome, study.subjects, self.contrast.splits)


def contrasts_of(
    spec: CrossValidationSpec, study: Study, preprocessors: list[Preprocessor] | None = None
) -> list[Contrast]:
    splits, picking = spec.resampling.splits(study, spec.seed), Picking(np.zeros_like(study.strata), 1)
    if len(spec.grid) > 1:
        picking = Picking.draw(study, splits, spec.seed, by_group=spec.resampling.by is not None)
    contrasts = []
    for number, codes in enumerate(compared_classes(spec, study)):
        members, own = np.isin(study.strata, codes), narrowed(spec, study, codes)
        own_splits, own_picking = (
            splits.of_samples(np.flatnonzero(members)),
            replace(picking, outer=picking.outer[members]),
        )
        # Concordance takes several classifiers, each fitted to all samples and applied to those.
        everyone = np.ones((int(len(spec.classifiers) > 1), len(own)), dtype=bool)
        runs = own_splits.followed_by(own_picking.inner, ~own_picking.inner).followed_by(everyone, everyone)
        recipes: dict[str, Recipe] = {"grid": grid_recipe(spec, own)}
        if spec.covariates and len(codes) == 2:
            recipes["covariates_only"] = CovariatesOnly(Calls())
        evaluation = (
            Evaluation(recipes, preprocessors[number], runs) if preprocessors else spec.evaluation(recipes, own, runs)
        )
        contrasts.append(Contrast(evaluation, own_splits, own_picking))
    return contrasts


def compared_classes(spec: CrossValidationSpec, study: Study) -> list[list[int]]:
    """The classes of each contrast. In a pair, the positive one comes second."""
    classes = study.outcome.levels
    if not spec.pairwise:
        return [list(range(len(classes)))]
    return [
        sorted(pair, key=lambda code: classes[code] == spec.label.positive)
        for pair in combinations(range(len(classes)), 2)
    ]


def narrowed(spec: CrossValidationSpec, study: Study, codes: list[int]) -> Study:
    if len(codes) == len(study.outcome.levels):
        return study
    y, classes = (study.strata[:, None] == codes).argmax(axis=1), [study.outcome.levels[code] for code in codes]
    return replace(study, outcome=Classes(y, classes, spec.label.positive)).subset(np.isin(study.strata, codes))


def grid_recipe(spec: CrossValidationSpec, study: Study) -> TopFeatures:
    classes = study.outcome.levels
    return TopFeatures(
        classes, [[name] for name in classes], [*spec.classifiers], np.sort(spec.counts), spec.selection, spec.seed
    )
