"""A tree of classifiers, each with its own features, cross-validated end to end."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from panelsift.audit.choices import choice_of
from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.base.schema import Schema
from panelsift.base.shards import Shard
from panelsift.base.work import Work
from panelsift.data.dataset import Dataset
from panelsift.evaluation.evaluate import Evaluation, HeldOut
from panelsift.evaluation.figures import Subgroup, by_group, scores_table, subgroups_of
from panelsift.experiments.cross_validation import lock_on_all
from panelsift.experiments.kind import Inputs, Kind, Null, Output, Plan, Result, Wanted
from panelsift.experiments.validation.picking import accuracy_estimate
from panelsift.experiments.validation.resampling import ResampledSpec, check_count, fewest_features, permuted_accuracies
from panelsift.experiments.validation.results import AccuracyEstimate, Cell, FeatureShare, Performance
from panelsift.experiments.validation.summary import feature_shares, performance
from panelsift.learners import AnyClassifier
from panelsift.learners.linear_svm import LinearSvm
from panelsift.models.model import Model
from panelsift.outcomes import Classes, Level
from panelsift.preprocessing.training import Preprocessor
from panelsift.selection.top_features import Cascade, Selection, TopFeatures
from panelsift.study.study import SampleCounts, Study


class CascadeStage(Schema):
    between: list[Annotated[list[Level], Field(min_length=1)]] = Field(
        min_length=2, description="Groups of classes. A group of several is divided by another stage"
    )
    n_features: int = Field(ge=1)
    classifier: AnyClassifier = LinearSvm()
    selection: Selection = "anova"


class CascadeSpec(ResampledSpec):
    kind: Literal["cascade"] = "cascade"
    stages: list[CascadeStage] = Field(min_length=1, description="Every sample enters at the first")


class StageResult(Cell):
    """On the held-out samples that truly belong to the stage, wherever earlier stages sent them."""

    between: list[list[str]]
    features: list[FeatureShare]


class CascadeResult(Performance, Result):
    kind: Literal["cascade"] = "cascade"
    samples: SampleCounts
    stages: list[StageResult]
    estimate: AccuracyEstimate
    subgroups: list[Subgroup] = Field(default_factory=list)


def plan(spec: CascadeSpec, inputs: Inputs) -> Plan[CascadeSpec]:
    spec, study, warnings = spec.admitted(inputs.dataset)
    _check_tree(spec.stages, study.outcome.levels)
    spec.check(study, inputs)
    evaluation, stages = _evaluation(spec, study), []
    available, splits = fewest_features(evaluation, len(evaluation.splits)), evaluation.splits
    for number, (stage, recipe) in enumerate(zip(spec.stages, _cascade(spec, study).stages, strict=True)):
        check_count(stage.n_features, available, f"stages[{number}].n_features")
        trained = int(splits.training[:, recipe.group_of[study.strata] >= 0].sum(axis=1).min())
        stages.append(stage.model_copy(update={"classifier": stage.classifier.resolved(stage.n_features, trained)}))
    work = evaluation.split_work(Work()) * len(splits) + evaluation.preprocessor.set_up()
    return Plan(
        spec.model_copy(update={"stages": stages}),
        evaluation.shards(inputs.rates, Work()),
        n_fits=len(splits) * len(stages),
        cpu_seconds=inputs.rates.seconds(work),
        warnings=warnings,
        memory_bytes=evaluation.preprocessor.memory_bytes(),
    )


def run(plan: Plan[CascadeSpec], inputs: Inputs, shard: Shard) -> Arrays:
    return _planned(plan, inputs).run(shard)


def combine(plan: Plan[CascadeSpec], inputs: Inputs, outputs: Iterable[Arrays]) -> Output[CascadeResult]:
    spec, evaluation = plan.spec, _planned(plan, inputs)
    study, splits = evaluation.preprocessor.study, evaluation.splits
    record = evaluation.collect(zip(plan.shards, outputs, strict=True))["cascade"]
    held, stages = HeldOut(record, study.outcome, study.subjects, splits), []
    chosen = np.split(record.chosen[0].T, np.cumsum([stage.n_features for stage in spec.stages]))
    for number, (stage, recipe) in enumerate(zip(spec.stages, _cascade(spec, study).stages, strict=True)):
        scored = held.scored(number)
        groups = Classes(recipe.group_of[scored.outcome.strata], [" + ".join(group) for group in stage.between])
        stages.append(
            StageResult(
                **dict(performance(replace(scored, outcome=groups).where(groups.strata >= 0), splits)),
                classifier=stage.classifier,
                n_features=stage.n_features,
                between=stage.between,
                features=feature_shares(chosen[number], [stage.n_features], study.names),
            )
        )
    whole = held.scored(len(stages))
    overall = performance(whole, splits).model_copy(update={"auc": None})
    estimate = accuracy_estimate(whole, overall.accuracy.mean, None, None)
    result = CascadeResult(
        **dict(overall),
        samples=study.counts(),
        stages=stages,
        estimate=estimate.model_copy(update={"by_group": by_group(whole, study, spec.resampling.by)}),
        subgroups=subgroups_of(whole, study, spec.subgroups),
    )
    favoured = [[share.feature for share in stage.features] for stage in stages]
    panels = [own[: stage.n_features] for own, stage in zip(favoured, stages, strict=True)]
    choice = choice_of(study, len(study.features), panels, dict.fromkeys(name for own in favoured for name in own))
    return Output(result, {"splits": splits.table(study), "scores": scores_table(whole, study, splits)}, choice=choice)


def null(spec: CascadeSpec, dataset: Dataset) -> Null:
    evaluation = _evaluation(spec, spec.study(dataset))
    return Null(
        [{"statistic": "accuracy"}],
        lambda draw: permuted_accuracies(evaluation, spec.resampling.by, draw)[-1:],
        len(evaluation.splits) * len(spec.stages),
        evaluation.split_work(Work()) * len(evaluation.splits) + Work(calls=200),
        evaluation.preprocessor.memory_bytes(),
    )


def refit(spec: CascadeSpec, result: CascadeResult, dataset: Dataset, wanted: Wanted) -> Model:
    if wanted != Wanted():
        raise InputError("A cascade has no cells or baselines: it is locked whole. Leave `cell` out.", field="cell")
    study = spec.study(dataset)
    return lock_on_all(_cascade(spec, study), Preprocessor(study, spec.preprocessing))


def _planned(plan: Plan[CascadeSpec], inputs: Inputs) -> Evaluation:
    return plan.set_up(lambda: _evaluation(plan.spec, plan.spec.study(inputs.dataset)))


def _evaluation(spec: CascadeSpec, study: Study) -> Evaluation:
    return spec.evaluation({"cascade": _cascade(spec, study)}, study, spec.resampling.splits(study, spec.seed))


def _cascade(spec: CascadeSpec, study: Study) -> Cascade:
    classes = study.outcome.levels
    return Cascade(
        [
            TopFeatures(classes, one.between, [one.classifier], np.array([one.n_features]), one.selection, spec.seed)
            for one in spec.stages
        ]
    )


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


KIND = Kind(CascadeSpec, CascadeResult, plan, run, combine, null, refit)
