"""Cross-validates a grid of classifiers by feature counts, on shared splits."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from panelsift.audit.choices import choice_of
from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, LimitError, unknown_name
from panelsift.base.schema import Floats
from panelsift.base.shards import Shard
from panelsift.base.work import Work
from panelsift.data.dataset import Dataset
from panelsift.evaluation.evaluate import Evaluation, HeldOut
from panelsift.evaluation.figures import (
    Lead,
    Primary,
    Subgroup,
    by_group,
    lead_of,
    primary_of,
    scores_table,
    subgroups_of,
)
from panelsift.experiments.kind import Inputs, Kind, Null, Output, Plan, Result, Wanted
from panelsift.experiments.validation.picking import Picking, accuracy_estimate, best_cell, mean_estimate
from panelsift.experiments.validation.resampling import ResampledSpec, check_count, fewest_features, permuted_accuracies
from panelsift.experiments.validation.results import AccuracyEstimate, Cell, Comparison, Concordance, FeatureShare
from panelsift.experiments.validation.summary import concordance, feature_shares, performance
from panelsift.learners import AnyClassifier
from panelsift.learners.kernel_density import KernelDensity
from panelsift.learners.knn import Knn
from panelsift.learners.lda import Lda
from panelsift.learners.linear_svm import LinearSvm
from panelsift.learners.qda import Qda
from panelsift.models.locking import lock_model
from panelsift.models.model import Model
from panelsift.models.recipe import Fold, Recipe, Record
from panelsift.outcomes import Classes, Scored
from panelsift.preprocessing.training import Preprocessor
from panelsift.selection.baselines import CovariatesOnly
from panelsift.selection.calibrating import Calls
from panelsift.selection.top_features import Selection, TopFeatures
from panelsift.study.resampling.splits import Splits
from panelsift.study.study import SampleCounts, Study

DEFAULT_COUNTS = (5, 10, 20)
# These keep a result small enough to be one JSON document.
MAX_CELLS = 5_000
MAX_CELL_REPEATS = 1_000_000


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


class CovariatesAlone(Primary, Lead):
    """The lead is that of the estimate's cell, picked for doing well. Each cell has its `added_value`."""


class CrossValidationResult(Result):
    kind: Literal["cross_validation"] = "cross_validation"
    classes: list[str]
    samples: SampleCounts
    cells: list[Cell] = Field(description="By pair of classes, then classifier, then feature count")
    features: list[FeatureShare]
    concordance: dict[str, Concordance] = Field(description="By feature count; empty for one classifier or `pairwise`")
    estimate: AccuracyEstimate
    comparisons: list[Comparison] = Field(description="With `pairwise`, each pair's own summary")
    baselines: dict[Literal["covariates_only"], CovariatesAlone] = Field(default_factory=dict)
    subgroups: list[Subgroup] = Field(default_factory=list, description="Of the estimate's cell")


@dataclass(frozen=True, eq=False)
class _Contrast:
    """Classes set against one another. Its evaluation runs `splits`, the inner splits, and a fit to all samples."""

    evaluation: Evaluation
    splits: Splits
    picking: Picking

    @property
    def study(self) -> Study:
        return self.evaluation.preprocessor.study


def plan(spec: CrossValidationSpec, inputs: Inputs) -> Plan[CrossValidationSpec]:
    spec, study, warnings = spec.admitted(inputs.dataset)
    n_cells = len(_compared(spec, study)) * len(spec.grid)
    if n_cells > MAX_CELLS or n_cells * spec.resampling.repeats > MAX_CELL_REPEATS:
        raise LimitError(
            f"That is {n_cells:,} cells of {spec.resampling.repeats:,} repeats. The limits are {MAX_CELLS:,} cells, "
            f"and {MAX_CELL_REPEATS:,} for cells times repeats. Ask for fewer classifiers, feature counts or repeats.",
            field="classifiers",
        )
    spec.check(study, inputs)
    contrasts = _contrasts(spec, study)
    available = min(fewest_features(one.evaluation, len(one.splits)) for one in contrasts)
    counts = list(dict.fromkeys(spec.feature_counts or [max(1, min(count, available)) for count in DEFAULT_COUNTS]))
    check_count(max(counts), available, "feature_counts")
    trained = min(int(one.splits.training.sum(axis=1).min()) for one in contrasts)
    classifiers = [each.resolved(min(counts), trained) for each in spec.classifiers]
    spec = spec.model_copy(update={"classifiers": classifiers, "feature_counts": counts})
    contrasts = _contrasts(spec, study, [one.evaluation.preprocessor for one in contrasts])
    evaluations = [one.evaluation for one in contrasts]
    n_scores = len(spec.grid) * sum(each.splits.held_out.sum() for each in evaluations)
    work = sum(
        (each.split_work(Work()) * len(each.splits) + each.preprocessor.set_up() for each in evaluations), Work()
    )
    planned = Plan(
        spec,
        [shard | {"contrast": n} for n, each in enumerate(evaluations) for shard in each.shards(inputs.rates, Work())],
        n_fits=len(spec.grid) * sum(len(each.splits) for each in evaluations),
        cpu_seconds=inputs.rates.seconds(work + Work(calls=1000 * n_cells, values=200 * n_scores)),
        warnings=warnings,
        memory_bytes=evaluations[0].preprocessor.memory_bytes() + 20 * int(n_scores),
    )
    planned.set_up(lambda: contrasts)
    return planned


def run(plan: Plan[CrossValidationSpec], inputs: Inputs, shard: Shard) -> Arrays:
    return _planned(plan, inputs)[shard["contrast"]].evaluation.run(shard)


def combine(
    plan: Plan[CrossValidationSpec], inputs: Inputs, outputs: Iterable[Arrays]
) -> Output[CrossValidationResult]:
    spec, study, done = plan.spec, plan.spec.study(inputs.dataset), list(zip(plan.shards, outputs, strict=True))
    cells: list[Cell] = []
    comparisons, chosen = [], []
    for number, contrast in enumerate(contrasts := _planned(plan, inputs)):
        records = contrast.evaluation.collect(item for item in done if item[0]["contrast"] == number)
        record, splits, own = records["grid"], contrast.splits, contrast.study
        ends = np.cumsum([splits.held_out.sum(), contrast.picking.inner.sum()])
        calls, inner_calls, fitted = np.split(record.calls[spec.variants], ends, axis=1)
        scored = [HeldOut(record, own.outcome, own.subjects, splits).scored(variant) for variant in spec.variants]
        rival = _covariates_only(records, own, splits)
        best, accuracy = best_cell(calls, own.strata, splits)
        picked = contrast.picking.accuracy(calls, inner_calls, own.strata, splits) if len(scored) > 1 else None
        estimate = accuracy_estimate(scored[best], accuracy, picked, len(cells) + best)
        chosen.append(record.chosen[0, : len(splits)].T)
        comparisons.append(
            Comparison(
                classes=own.outcome.levels,
                features=feature_shares(chosen[-1], sorted(spec.counts), study.names),
                concordance=concordance(fitted, own.strata, spec.counts) if fitted.size else {},
                estimate=estimate.model_copy(update={"by_group": by_group(scored[best], own, spec.resampling.by)}),
            )
        )
        for one, (classifier, count) in zip(scored, spec.grid, strict=True):
            added = Lead(**lead_of(one, rival)) if rival else None
            cells.append(
                Cell(**dict(performance(one, splits)), classifier=classifier, n_features=count, added_value=added)
            )
    alone = comparisons[0] if len(comparisons) == 1 else None
    result = CrossValidationResult(
        classes=study.outcome.levels,
        samples=study.counts(),
        cells=cells,
        features=alone.features if alone else feature_shares(np.hstack(chosen), sorted(spec.counts), study.names),
        concordance=alone.concordance if alone else {},
        estimate=alone.estimate if alone else mean_estimate([pair.estimate for pair in comparisons]),
        comparisons=comparisons if spec.pairwise else [],
        baselines={"covariates_only": CovariatesAlone(**primary_of(rival), **lead_of(scored[best], rival))}
        if alone and rival
        else {},
        subgroups=subgroups_of(scored[best], study, spec.subgroups) if alone else [],
    )
    tables = {"splits": (contrasts[0].splits if alone else spec.resampling.splits(study, spec.seed)).table(study)}
    if alone:
        tables["scores"] = scores_table(scored[best], study, splits, {"covariates_only": rival} if rival else {})
    favoured = [share.feature for share in result.features]
    panels = [favoured[:count] for count in spec.counts]
    return Output(result, tables, choice=choice_of(study, len(study.features), panels, favoured))


def null(spec: CrossValidationSpec, dataset: Dataset) -> Null:
    """With `pairwise`, the labels of each pair are permuted among its own samples."""
    contrasts, variants = _contrasts(spec, spec.study(dataset)), np.array(spec.variants)
    evaluations = [
        replace(one.evaluation, recipes={"grid": one.evaluation.recipes["grid"]}, splits=one.splits)
        for one in contrasts
    ]
    tests = [
        {
            "statistic": "accuracy",
            "cell": cell,
            "classifier": classifier,
            "n_features": count,
            "classes": one.study.outcome.levels,
        }
        for cell, (one, (classifier, count)) in enumerate(product(contrasts, spec.grid))
    ]

    def statistics(draw: Callable[[], np.random.Generator] | None) -> Floats:
        return np.concatenate([permuted_accuracies(each, spec.resampling.by, draw)[variants] for each in evaluations])

    work = sum((each.split_work(Work()) * len(each.splits) + Work(calls=200) for each in evaluations), Work())
    return Null(
        tests, statistics, len(contrasts[0].splits) * len(tests), work, evaluations[0].preprocessor.memory_bytes()
    )


def refit(spec: CrossValidationSpec, result: CrossValidationResult, dataset: Dataset, wanted: Wanted) -> Model:
    study, recipe = spec.study(dataset), CovariatesOnly(Calls())
    if wanted.baseline is not None:
        if wanted.baseline not in result.baselines:
            raise unknown_name("baseline", wanted.baseline, result.baselines, field="baseline")
        return lock_on_all(recipe, Preprocessor(study, spec.preprocessing))
    cell = 0 if wanted.cell is None and len(result.cells) == 1 else wanted.cell
    if cell is None or not 0 <= cell < len(result.cells):
        best = "Each pair's best is in `comparisons`"
        if result.estimate.cell is not None:
            best = f"The most accurate was {result.estimate.cell}"
        raise InputError(f"Give the `cell` to lock, from 0 to {len(result.cells) - 1}. {best}.", field="cell")
    chosen = result.cells[cell]
    study = _narrowed(spec, study, [study.outcome.levels.index(name) for name in chosen.classes])
    alone = spec.model_copy(update={"classifiers": [chosen.classifier], "feature_counts": [chosen.n_features]})
    return lock_on_all(_grid(alone, study), Preprocessor(study, spec.preprocessing))


def lock_on_all(recipe: Recipe, preprocessor: Preprocessor) -> Model:
    rows = np.arange(len(preprocessor.study))
    return lock_model(recipe.fit(Fold(preprocessor.training_set(rows), rows[:0], preprocessor.study.outcome))[0])


def _planned(plan: Plan[CrossValidationSpec], inputs: Inputs) -> list[_Contrast]:
    return plan.set_up(lambda: _contrasts(plan.spec, plan.spec.study(inputs.dataset)))


def _contrasts(
    spec: CrossValidationSpec, study: Study, preprocessors: list[Preprocessor] | None = None
) -> list[_Contrast]:
    splits, picking = spec.resampling.splits(study, spec.seed), Picking(np.zeros_like(study.strata), 1)
    if len(spec.grid) > 1:
        picking = Picking.draw(study, splits, spec.seed, by_group=spec.resampling.by is not None)
    contrasts = []
    for number, codes in enumerate(_compared(spec, study)):
        members, own = np.isin(study.strata, codes), _narrowed(spec, study, codes)
        own_splits, own_picking = (
            splits.of_samples(np.flatnonzero(members)),
            replace(picking, outer=picking.outer[members]),
        )
        # Concordance takes several classifiers, each fitted to all samples and applied to those.
        everyone = np.ones((int(len(spec.classifiers) > 1), len(own)), dtype=bool)
        runs = own_splits.followed_by(own_picking.inner, ~own_picking.inner).followed_by(everyone, everyone)
        recipes: dict[str, Recipe] = {"grid": _grid(spec, own)}
        if spec.covariates and len(codes) == 2:
            recipes["covariates_only"] = CovariatesOnly(Calls())
        evaluation = (
            Evaluation(recipes, preprocessors[number], runs) if preprocessors else spec.evaluation(recipes, own, runs)
        )
        contrasts.append(_Contrast(evaluation, own_splits, own_picking))
    return contrasts


def _covariates_only(records: dict[str, Record], study: Study, splits: Splits) -> Scored | None:
    record = records.get("covariates_only")
    return HeldOut(record, study.outcome, study.subjects, splits).scored().without_luck() if record else None


def _compared(spec: CrossValidationSpec, study: Study) -> list[list[int]]:
    """The classes of each contrast. In a pair, the positive one comes second."""
    classes = study.outcome.levels
    if not spec.pairwise:
        return [list(range(len(classes)))]
    return [
        sorted(pair, key=lambda code: classes[code] == spec.label.positive)
        for pair in combinations(range(len(classes)), 2)
    ]


def _narrowed(spec: CrossValidationSpec, study: Study, codes: list[int]) -> Study:
    if len(codes) == len(study.outcome.levels):
        return study
    y, classes = (study.strata[:, None] == codes).argmax(axis=1), [study.outcome.levels[code] for code in codes]
    return replace(study, outcome=Classes(y, classes, spec.label.positive)).subset(np.isin(study.strata, codes))


def _grid(spec: CrossValidationSpec, study: Study) -> TopFeatures:
    classes = study.outcome.levels
    return TopFeatures(
        classes, [[name] for name in classes], [*spec.classifiers], np.sort(spec.counts), spec.selection, spec.seed
    )


KIND = Kind(CrossValidationSpec, CrossValidationResult, plan, run, combine, null, refit)
