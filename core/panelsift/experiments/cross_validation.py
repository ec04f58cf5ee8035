"""Cross-validates a grid of classifiers by feature counts, on shared splits."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import product
from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.audit.choices import choice_of
from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, LimitError, unknown_name
from panelsift.base.schema import Floats
from panelsift.base.shards import Shard
from panelsift.base.work import Work
from panelsift.data.dataset import Dataset
from panelsift.evaluation.figures import (
    Lead,
    Primary,
    Subgroup,
    lead_of,
    primary_of,
    scores_table,
    subgroups_of,
)
from panelsift.experiments.kind import Inputs, Kind, Null, Output, Plan, Result, Wanted
from panelsift.experiments.validation.grid import (
    DEFAULT_COUNTS,
    Contrast,
    ContrastSummary,
    CrossValidationSpec,
    compared_classes,
    contrasts_of,
    grid_recipe,
    narrowed,
)
from panelsift.experiments.validation.picking import mean_estimate
from panelsift.experiments.validation.resampling import check_count, fewest_features, permuted_accuracies
from panelsift.experiments.validation.results import AccuracyEstimate, Cell, Comparison, Concordance, FeatureShare
from panelsift.experiments.validation.summary import feature_shares
from panelsift.models.locking import lock_model
from panelsift.models.model import Model
from panelsift.models.recipe import Fold, Recipe
from panelsift.preprocessing.training import Preprocessor
from panelsift.selection.baselines import CovariatesOnly
from panelsift.selection.calibrating import Calls
from panelsift.study.study import SampleCounts

# These keep a result small enough to be one JSON document.
MAX_CELLS = 5_000
MAX_CELL_REPEATS = 1_000_000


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


def plan(spec: CrossValidationSpec, inputs: Inputs) -> Plan[CrossValidationSpec]:
    spec, study, warnings = spec.admitted(inputs.dataset)
    n_cells = len(compared_classes(spec, study)) * len(spec.grid)
    if n_cells > MAX_CELLS or n_cells * spec.resampling.repeats > MAX_CELL_REPEATS:
        raise LimitError(
            f"That is {n_cells:,} cells of {spec.resampling.repeats:,} repeats. The limits are {MAX_CELLS:,} cells, "
            f"and {MAX_CELL_REPEATS:,} for cells times repeats. Ask for fewer classifiers, feature counts or repeats.",
            field="classifiers",
        )
    spec.check(study, inputs)
    contrasts = contrasts_of(spec, study)
    available = min(fewest_features(one.evaluation, len(one.splits)) for one in contrasts)
    counts = list(dict.fromkeys(spec.feature_counts or [max(1, min(count, available)) for count in DEFAULT_COUNTS]))
    check_count(max(counts), available, "feature_counts")
    trained = min(int(one.splits.training.sum(axis=1).min()) for one in contrasts)
    classifiers = [each.resolved(min(counts), trained) for each in spec.classifiers]
    spec = spec.model_copy(update={"classifiers": classifiers, "feature_counts": counts})
    contrasts = contrasts_of(spec, study, [one.evaluation.preprocessor for one in contrasts])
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
    grids = []
    for number, contrast in enumerate(_planned(plan, inputs)):
        records = contrast.evaluation.collect(item for item in done if item[0]["contrast"] == number)
        grids.append(ContrastSummary(spec, contrast, records, first_cell=number * len(spec.grid)))
    comparisons = [grid.comparison() for grid in grids]
    result = CrossValidationResult(
        classes=study.outcome.levels,
        samples=study.counts(),
        cells=[cell for grid in grids for cell in grid.cells()],
        features=feature_shares(np.hstack([grid.chosen for grid in grids]), sorted(spec.counts), study.names),
        concordance=comparisons[0].concordance if len(grids) == 1 else {},
        estimate=comparisons[0].estimate if len(grids) == 1 else mean_estimate([one.estimate for one in comparisons]),
        comparisons=comparisons if spec.pairwise else [],
    )
    if len(grids) > 1:
        tables = {"splits": spec.resampling.splits(study, spec.seed).table(study)}
    else:
        splits, best, baselines = grids[0].contrast.splits, grids[0].best, grids[0].baselines
        tables = {"splits": splits.table(study), "scores": scores_table(best, study, splits, baselines)}
        leads = {name: CovariatesAlone(**primary_of(one), **lead_of(best, one)) for name, one in baselines.items()}
        result = result.model_copy(update={"baselines": leads, "subgroups": subgroups_of(best, study, spec.subgroups)})
    favoured = [share.feature for share in result.features]
    panels = [favoured[:count] for count in spec.counts]
    return Output(result, tables, choice=choice_of(study, len(study.features), panels, favoured))


def null(spec: CrossValidationSpec, dataset: Dataset) -> Null:
    """With `pairwise`, the labels of each pair are permuted among its own samples."""
    contrasts, variants = contrasts_of(spec, spec.study(dataset)), np.array(spec.variants)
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
    study = narrowed(spec, study, [study.outcome.levels.index(name) for name in chosen.classes])
    alone = spec.model_copy(update={"classifiers": [chosen.classifier], "feature_counts": [chosen.n_features]})
    return lock_on_all(grid_recipe(alone, study), Preprocessor(study, spec.preprocessing))


def lock_on_all(recipe: Recipe, preprocessor: Preprocessor) -> Model:
    rows = np.arange(len(preprocessor.study))
    return lock_model(recipe.fit(Fold(preprocessor.training_set(rows), rows[:0], preprocessor.study.outcome))[0])


def _planned(plan: Plan[CrossValidationSpec], inputs: Inputs) -> list[Contrast]:
    return plan.set_up(lambda: contrasts_of(plan.spec, plan.spec.study(inputs.dataset)))


KIND = Kind(CrossValidationSpec, CrossValidationResult, plan, run, combine, null, refit)
