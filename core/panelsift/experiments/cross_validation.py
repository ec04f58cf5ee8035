"""Cross-validates a grid of classifiers by feature counts, on shared splits."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations, product
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, LimitError
from panelsift.base.schema import Floats, Ints
from panelsift.base.shards import Shard
from panelsift.data.dataset import Dataset
from panelsift.experiments.kind import ComparisonSpec, Inputs, Kind, NullPlan, Outcome, Permutable, Plan, Result
from panelsift.learners import AnyClassifier
from panelsift.learners.kernel_density import KernelDensity
from panelsift.learners.knn import Knn
from panelsift.learners.lda import Lda
from panelsift.learners.linear_svm import LinearSvm
from panelsift.learners.qda import Qda
from panelsift.models.model import Model
from panelsift.outcomes import Classes
from panelsift.study.design import select_study
from panelsift.study.study import SampleCounts, Study
from panelsift.validation.admission import admit, check_width, fewest_features, resolve_classifier
from panelsift.validation.estimate import best_cell_estimate, mean_estimate
from panelsift.validation.folds import Folds, Selection
from panelsift.validation.procedure import Step, joined, lock_steps, permuted_accuracies, shards_of
from panelsift.validation.resampling import Resampling, Splits
from panelsift.validation.results import AccuracyEstimate, Cell, Comparison, Concordance, FeatureShare
from panelsift.validation.summary import Truth, concordance, feature_shares

DEFAULT_COUNTS = (5, 10, 20)
# These keep a result small enough to be one JSON document.
MAX_CELLS = 5_000
MAX_CELL_REPEATS = 1_000_000


class CrossValidationSpec(ComparisonSpec):
    kind: Literal["cross_validation"] = "cross_validation"
    classifiers: list[AnyClassifier] = Field([Qda(), KernelDensity(), Knn(), Lda(), LinearSvm()], min_length=1)
    feature_counts: list[Annotated[int, Field(ge=1)]] | None = Field(
        None, min_length=1, description="Default: 5, 10 and 20, as far as there are features"
    )
    selection: Selection = "anova"
    pairwise: bool = Field(False, description="Compares every pair of classes, in place of all at once")
    resampling: Resampling = Resampling()


class CrossValidationResult(Result):
    kind: Literal["cross_validation"] = "cross_validation"
    classes: list[str]
    samples: SampleCounts
    cells: list[Cell] = Field(description="By pair of classes, then classifier, then feature count")
    features: list[FeatureShare]
    concordance: dict[str, Concordance] = Field(description="By feature count; empty for one classifier or `pairwise`")
    estimate: AccuracyEstimate
    comparisons: list[Comparison] = Field(description="With `pairwise`, each pair's own summary")


def plan(spec: CrossValidationSpec, inputs: Inputs) -> Plan[CrossValidationSpec]:
    spec, study, warnings = admit(spec, inputs.dataset)
    pairs = _compared(spec, study)
    n_cells = len(pairs) * len(spec.classifiers) * len(set(spec.feature_counts or DEFAULT_COUNTS))
    _check_grid(n_cells, spec.resampling)
    splits = Splits.draw(spec.resampling, study, spec.seed, nested=n_cells > len(pairs))
    compared = [_folds(spec, study, splits, codes) for codes in pairs]
    available = min(map(fewest_features, compared))
    counts = list(dict.fromkeys(spec.feature_counts or [max(1, min(count, available)) for count in DEFAULT_COUNTS]))
    check_width(max(counts), available, "feature_counts")
    trained = min(int((~folds.splits.held_out).sum(axis=1).min()) for folds in compared)
    classifiers = [resolve_classifier(each, min(counts), trained) for each in spec.classifiers]
    spec = spec.model_copy(update={"classifiers": classifiers, "feature_counts": counts})
    n_runs = len(pairs) * _runs_each(spec, splits)
    seconds = _split_seconds(spec, compared) / len(pairs)
    shards, cpu_seconds = shards_of(
        n_runs, seconds, compared[0].seconds()[0] * len(study.outcome.levels) / len(pairs[0])
    )
    n_fits = n_runs * len(classifiers) * len(counts)
    return Plan(spec, shards, n_fits, cpu_seconds, splits.to_arrays(), warnings)


def run(plan: Plan[CrossValidationSpec], inputs: Inputs, shard: Shard) -> Arrays:
    return joined(_records(plan, select_study(plan.spec, inputs.dataset), shard))


def combine(
    plan: Plan[CrossValidationSpec], inputs: Inputs, outputs: Iterable[Arrays]
) -> Outcome[CrossValidationResult]:
    spec, study = plan.spec, select_study(plan.spec, inputs.dataset)
    splits, records = Splits.from_arrays(plan.shared), joined(outputs)
    widths, n_runs, grid = sorted(_counts(spec)), _runs_each(spec, splits), _grid(spec)
    # Records have the feature counts in ascending order, and cells have them as the spec does.
    rows = [number * len(widths) + widths.index(n) for number in range(len(spec.classifiers)) for n in _counts(spec)]
    cells: list[Cell] = []
    comparisons, chosen, done = [], [], 0
    for number, codes in enumerate(_compared(spec, study)):
        members, classes = np.isin(study.strata, codes), [study.outcome.levels[code] for code in codes]
        truth = Truth(classes, _relabelled(study, codes)[members], study.subjects[members], splits.of_samples(members))
        n_fitted = len(truth.y) * (n_runs - len(splits.with_inner))
        ends = done + np.cumsum(
            [0, truth.splits.held_out.sum(), truth.splits.with_inner[len(splits) :].sum(), n_fitted]
        )
        calls, inner_calls, fitted = np.split(records["calls"], ends, axis=1)[1:4]
        done = ends[-1]
        own = slice(number * n_runs, number * n_runs + len(splits))
        chosen.append(records["chosen"][:, own])
        comparisons.append(
            Comparison(
                classes=classes,
                features=feature_shares(chosen[-1], widths, study.features),
                concordance=concordance(fitted, truth.y, widths) if n_fitted else {},
                estimate=best_cell_estimate(truth.tally(calls[rows], inner_calls[rows]), len(cells)),
            )
        )
        for row, (classifier, count) in zip(rows, grid, strict=True):
            performance = truth.performance(calls[row], records["auc"][row, own] if len(codes) == 2 else None)
            cells.append(Cell(**dict(performance), classifier=classifier, n_features=count))
    alone = comparisons[0] if len(comparisons) == 1 else None
    result = CrossValidationResult(
        classes=study.outcome.levels,
        samples=study.counts(),
        cells=cells,
        features=alone.features if alone else feature_shares(np.hstack(chosen), widths, study.features),
        concordance=alone.concordance if alone else {},
        estimate=alone.estimate if alone else mean_estimate([pair.estimate for pair in comparisons]),
        comparisons=comparisons if spec.pairwise else [],
    )
    return Outcome(result, {"splits": splits.table(study)})


def plan_null(spec: CrossValidationSpec, dataset: Dataset) -> NullPlan:
    study = select_study(spec, dataset)
    splits = Splits.draw(spec.resampling, study, spec.seed)
    compared = [_folds(spec, study, splits, codes) for codes in _compared(spec, study)]
    cells = [
        {"classifier": classifier, "n_features": count, "classes": folds.study.outcome.levels}
        for folds, (classifier, count) in product(compared, _grid(spec))
    ]
    seconds = len(splits) * _split_seconds(spec, compared) + 2e-4 * len(compared)
    return NullPlan(["accuracy"] * len(cells), len(splits) * len(cells), seconds, splits.to_arrays(), cells)


def null_statistics(spec: CrossValidationSpec, dataset: Dataset, shared: Arrays, seed: int, numbers: range) -> Floats:
    """With `pairwise`, the labels of each pair are permuted among its own samples."""
    study, splits = select_study(spec, dataset), Splits.from_arrays(shared)
    order = np.argsort(np.argsort(_counts(spec)))

    def accuracies(folds: Folds) -> Floats:
        step = _step(spec, folds.study)
        found = permuted_accuracies(folds, lambda fold, y: step.run(fold, y).calls, seed, numbers)
        return found.reshape(len(numbers), -1, len(order))[:, :, order].reshape(len(numbers), -1)

    return np.hstack([accuracies(_folds(spec, study, splits, codes)) for codes in _compared(spec, study)])


def refit(spec: CrossValidationSpec, result: CrossValidationResult, dataset: Dataset, cell: int | None) -> Model:
    cell = 0 if cell is None and len(result.cells) == 1 else cell
    if cell is None or not 0 <= cell < len(result.cells):
        best = "Each pair's best is in `comparisons`"
        if result.estimate.cell is not None:
            best = f"The most accurate was {result.estimate.cell}"
        raise InputError(f"Give the `cell` to lock, from 0 to {len(result.cells) - 1}. {best}.")
    wanted, study = result.cells[cell], select_study(spec, dataset)
    folds = _folds(spec, study, Splits.none(study), [study.outcome.levels.index(name) for name in wanted.classes])
    alone = spec.model_copy(update={"classifiers": [wanted.classifier], "feature_counts": [wanted.n_features]})
    return lock_steps(folds, [_step(alone, folds.study)])


def _records(plan: Plan[CrossValidationSpec], study: Study, shard: Shard) -> Iterator[Arrays]:
    """Runs are numbered by comparison: each one's splits, its inner splits, and its fit to all samples."""
    spec, splits = plan.spec, Splits.from_arrays(plan.shared)
    n_runs = _runs_each(spec, splits)
    for number, codes in enumerate(_compared(spec, study)):
        start, stop = max(shard["start"] - number * n_runs, 0), min(shard["stop"] - number * n_runs, n_runs)
        if start < stop:
            folds = _folds(spec, study, splits, codes)
            step = _step(spec, folds.study)
            yield from (step.record(folds, fold) for fold in folds.each(folds.splits.with_inner[start:stop]))
            if stop > len(splits.with_inner):
                yield step.record(folds, folds.whole())


def _runs_each(spec: CrossValidationSpec, splits: Splits) -> int:
    """Concordance takes one more fit, and several classifiers."""
    return len(splits.with_inner) + (len(spec.classifiers) > 1)


def _compared(spec: CrossValidationSpec, study: Study) -> list[list[int]]:
    """The classes of each comparison. In a pair, the positive one comes second."""
    codes = list(range(len(study.outcome.levels)))
    if not spec.pairwise:
        return [codes]
    return [
        sorted(pair, key=lambda code: study.outcome.levels[code] == spec.label.positive)
        for pair in combinations(codes, 2)
    ]


def _relabelled(study: Study, codes: list[int]) -> Ints:
    return (study.strata[:, None] == codes).argmax(axis=1)


def _folds(spec: CrossValidationSpec, study: Study, splits: Splits, codes: list[int]) -> Folds:
    if len(codes) < len(study.outcome.levels):
        members = np.isin(study.strata, codes)
        study = replace(
            study,
            outcome=Classes(
                _relabelled(study, codes), [study.outcome.levels[code] for code in codes], spec.label.positive
            ),
        )
        study, splits = study.subset(members), splits.of_samples(members)
    return Folds(study, spec.preprocessing, splits)


def _counts(spec: CrossValidationSpec) -> list[int]:
    assert spec.feature_counts, "`plan` fills them in"
    return spec.feature_counts


def _grid(spec: CrossValidationSpec) -> list[tuple[AnyClassifier, int]]:
    return list(product(spec.classifiers, _counts(spec)))


def _step(spec: CrossValidationSpec, study: Study) -> Step:
    between = [[name] for name in study.outcome.levels]
    return Step(study.outcome.levels, between, [*spec.classifiers], np.sort(_counts(spec)), spec.selection, spec.seed)


def _split_seconds(spec: CrossValidationSpec, compared: list[Folds]) -> float:
    return sum(folds.seconds()[1] + _step(spec, folds.study).seconds(folds) for folds in compared)


def _check_grid(n_cells: int, resampling: Resampling) -> None:
    if n_cells > MAX_CELLS or n_cells * resampling.repeats > MAX_CELL_REPEATS:
        raise LimitError(
            f"That is {n_cells:,} cells of {resampling.repeats:,} repeats. The limits are {MAX_CELLS:,} cells, and "
            f"{MAX_CELL_REPEATS:,} for cells times repeats. Ask for fewer classifiers, feature counts or repeats."
        )


KIND = Kind(
    CrossValidationSpec, CrossValidationResult, plan, run, combine, Permutable(plan_null, null_statistics), refit
)
