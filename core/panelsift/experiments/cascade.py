"""A tree of classifiers, each with its own features, cross-validated end to end."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.base.schema import Floats, Ints, Schema
from panelsift.base.shards import Shard
from panelsift.data.dataset import Dataset
from panelsift.experiments.kind import ComparisonSpec, Inputs, Kind, NullPlan, Outcome, Permutable, Plan, Result
from panelsift.learners import INCONCLUSIVE, AnyClassifier
from panelsift.learners.linear_svm import LinearSvm
from panelsift.models.model import Model
from panelsift.outcomes import Level
from panelsift.study.design import select_study
from panelsift.study.study import SampleCounts, Study
from panelsift.validation.admission import admit, check_width, fewest_features, resolve_classifier
from panelsift.validation.estimate import best_cell_estimate
from panelsift.validation.folds import Fold, Folds, Selection
from panelsift.validation.procedure import Step, joined, lock_steps, permuted_accuracies, shards_of
from panelsift.validation.resampling import Resampling, Splits
from panelsift.validation.results import AccuracyEstimate, Cell, FeatureShare, Performance
from panelsift.validation.summary import Truth, feature_shares


class CascadeStage(Schema):
    between: list[Annotated[list[Level], Field(min_length=1)]] = Field(
        min_length=2, description="Groups of classes. A group of several is divided by another stage"
    )
    n_features: int = Field(ge=1)
    classifier: AnyClassifier = LinearSvm()
    selection: Selection = "anova"


class CascadeSpec(ComparisonSpec):
    kind: Literal["cascade"] = "cascade"
    stages: list[CascadeStage] = Field(min_length=1, description="Every sample enters at the first")
    resampling: Resampling = Resampling()


class StageResult(Cell):
    """On the held-out samples that truly belong to the stage, wherever earlier stages sent them."""

    between: list[list[str]]
    features: list[FeatureShare]


class CascadeResult(Performance, Result):
    kind: Literal["cascade"] = "cascade"
    samples: SampleCounts
    stages: list[StageResult]
    estimate: AccuracyEstimate


def plan(spec: CascadeSpec, inputs: Inputs) -> Plan[CascadeSpec]:
    spec, study, warnings = admit(spec, inputs.dataset)
    _check_tree(spec.stages, study.outcome.levels)
    folds = Folds(study, spec.preprocessing, Splits.draw(spec.resampling, study, spec.seed))
    available, stages = fewest_features(folds), []
    for number, (stage, step) in enumerate(zip(spec.stages, _steps(spec, study), strict=True)):
        check_width(stage.n_features, available, f"stages[{number}].n_features")
        trained = int((~folds.splits.held_out[:, step.group_of[study.strata] >= 0]).sum(axis=1).min())
        classifier = resolve_classifier(stage.classifier, stage.n_features, trained)
        stages.append(stage.model_copy(update={"classifier": classifier}))
    spec, n_splits = spec.model_copy(update={"stages": stages}), len(folds.splits)
    shards, cpu_seconds = shards_of(n_splits, _split_seconds(spec, folds), folds.seconds()[0])
    return Plan(spec, shards, n_splits * len(stages), cpu_seconds, folds.splits.to_arrays(), warnings)


def run(plan: Plan[CascadeSpec], inputs: Inputs, shard: Shard) -> Arrays:
    folds = _folds(plan.spec, inputs.dataset, plan.shared)
    steps = _steps(plan.spec, folds.study)
    return joined(
        {f"{name}{n}": array for n, step in enumerate(steps) for name, array in step.record(folds, fold).items()}
        for fold in folds.each(folds.splits.held_out[shard["start"] : shard["stop"]])
    )


def combine(plan: Plan[CascadeSpec], inputs: Inputs, outputs: Iterable[Arrays]) -> Outcome[CascadeResult]:
    spec, study = plan.spec, select_study(plan.spec, inputs.dataset)
    splits, records, steps = (
        Splits.from_arrays(plan.shared),
        joined(outputs),
        _steps(spec, study),
    )
    calls = [records[f"calls{number}"][0] for number in range(len(steps))]
    stages = []
    for number, (stage, step) in enumerate(zip(spec.stages, steps, strict=True)):
        groups, names = step.group_of[study.strata], [" + ".join(group) for group in stage.between]
        members = groups >= 0
        truth = Truth(names, groups[members], study.subjects[members], splits.of_samples(members))
        own = calls[number][members[np.nonzero(splits.held_out)[1]]]
        stages.append(
            StageResult(
                **dict(truth.performance(own, records[f"auc{number}"][0] if len(names) == 2 else None)),
                classifier=stage.classifier,
                n_features=stage.n_features,
                between=stage.between,
                features=feature_shares(records[f"chosen{number}"], [stage.n_features], study.features),
            )
        )
    truth, final = Truth(study.outcome.levels, study.strata, study.subjects, splits), _route(steps, calls)
    result = CascadeResult(
        **dict(truth.performance(final)),
        samples=study.counts(),
        stages=stages,
        estimate=best_cell_estimate(truth.tally(final[None], final[None, :0])).model_copy(update={"cell": None}),
    )
    return Outcome(result, {"splits": splits.table(study)})


def plan_null(spec: CascadeSpec, dataset: Dataset) -> NullPlan:
    study = select_study(spec, dataset)
    splits = Splits.draw(spec.resampling, study, spec.seed)
    seconds = len(splits) * _split_seconds(spec, Folds(study, spec.preprocessing, splits)) + 2e-4
    return NullPlan(["accuracy"], len(splits) * len(spec.stages), seconds, splits.to_arrays())


def null_statistics(spec: CascadeSpec, dataset: Dataset, shared: Arrays, seed: int, numbers: range) -> Floats:
    folds = _folds(spec, dataset, shared)
    return permuted_accuracies(folds, partial(_classify, _steps(spec, folds.study)), seed, numbers)


def refit(spec: CascadeSpec, result: CascadeResult, dataset: Dataset, cell: int | None) -> Model:
    if cell is not None:
        raise InputError("A cascade has no cells: it is locked whole. Leave `cell` out.")
    study = select_study(spec, dataset)
    return lock_steps(Folds(study, spec.preprocessing, Splits.none(study)), _steps(spec, study))


def _classify(steps: list[Step], fold: Fold, y: Ints) -> Ints:
    return _route(steps, [step.run(fold, y).calls for step in steps])


def _route(steps: list[Step], calls: list[Ints], at: int = 0) -> Ints:
    """The class that each sample ends at, given what every stage would say of it."""
    final = np.full(calls[at].shape, INCONCLUSIVE)
    for group in range(len(steps[at].between)):
        inside = steps[at].group_of == group
        below = [number for number, step in enumerate(steps) if np.array_equal(step.group_of >= 0, inside)]
        final = np.where(calls[at] == group, _route(steps, calls, below[0]) if below else inside.argmax(), final)
    return final


def _folds(spec: CascadeSpec, dataset: Dataset, shared: Arrays) -> Folds:
    return Folds(select_study(spec, dataset), spec.preprocessing, Splits.from_arrays(shared))


def _steps(spec: CascadeSpec, study: Study) -> list[Step]:
    return [
        Step(
            study.outcome.levels,
            stage.between,
            [stage.classifier],
            np.array([stage.n_features]),
            stage.selection,
            spec.seed,
        )
        for stage in spec.stages
    ]


def _split_seconds(spec: CascadeSpec, folds: Folds) -> float:
    return folds.seconds()[1] + sum(6e-5 + step.seconds(folds) for step in _steps(spec, folds.study))


def _check_tree(stages: list[CascadeStage], classes: list[str]) -> None:
    """Every class must be the end of exactly one path from the first stage, and every stage must lie on a path."""
    covered = [sorted(name for group in stage.between for name in group) for stage in stages]
    for number, names in enumerate(covered):
        for name in names:
            if name not in classes:
                raise unknown_name("class", name, classes)
            if names.count(name) > 1:
                raise InputError(f"stages[{number}].between has {name!r} twice. Put each class in one group.")
    if absent := [name for name in classes if name not in covered[0]]:
        raise InputError(
            f"No sample could be called {quoted(absent)}: the first stage must hold every class. "
            "Add it to stages[0].between, or leave it out with label.classes."
        )
    undivided = [sorted(group) for stage in stages for group in stage.between if len(group) > 1]
    for number, names in enumerate(covered[1:], start=1):
        if names not in undivided:
            raise InputError(
                f"No sample would reach stages[{number}]. Its classes ({quoted(names)}) must be exactly one group "
                "of another stage, and a group is divided only once."
            )
        undivided.remove(names)
    if undivided:
        raise InputError(
            f"No stage tells {quoted(undivided[0])} apart, so none of them could be called. "
            "Add a stage between them, or join them with label.classes."
        )


KIND = Kind(CascadeSpec, CascadeResult, plan, run, combine, Permutable(plan_null, null_statistics), refit)
