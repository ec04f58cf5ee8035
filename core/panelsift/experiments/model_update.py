"""Fits a locked panel to a new cohort or a new assay: its threshold, its calibration, or its weights."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Finding, Floats, Ints
from panelsift.base.work import Work
from panelsift.data.dataset import Dataset
from panelsift.evaluation.evaluate import Evaluation, HeldOut, evaluate
from panelsift.evaluation.figures import (
    Estimate,
    Metrics,
    Subgroup,
    by_group,
    estimate_of,
    metrics_of,
    scores_table,
    subgroups_of,
)
from panelsift.evaluation.thresholds import threshold_findings
from panelsift.experiments.kind import Inputs, Kind, Output, Plan, Result
from panelsift.experiments.model_evaluation import MarkerShift, ModelSpec, input_findings, marker_shifts, required_model
from panelsift.experiments.validation.resampling import Resampling
from panelsift.learners.regression import regress, regression_work
from panelsift.models.locking import adjusted_model, lock_model, with_test_vectors
from panelsift.models.model import Model
from panelsift.models.recipe import Fit, Fold, Recipe
from panelsift.models.threshold import Threshold
from panelsift.outcomes import Scored
from panelsift.prediction import input_checks, model_inputs
from panelsift.preprocessing import Preprocessing, resolve_preprocessing
from panelsift.preprocessing.chain import SCALES, Scale
from panelsift.preprocessing.training import Preprocessor, Scaled
from panelsift.selection.calibrating import Calls, weighted_panel
from panelsift.study.design import level_columns
from panelsift.study.study import SampleCounts, Study, Variable

Update = Literal["threshold", "calibration", "weights"]


class ModelUpdateSpec(ModelSpec):
    """Keeps the panel's markers, and refits as much of the rest as `update` says."""

    kind: Literal["model_update"] = "model_update"
    update: Update = Field(
        description="`calibration` also refits the threshold, and `weights` everything, for a new assay"
    )
    rename: dict[str, str] = Field(
        default_factory=dict, description="The model's inputs, and their columns in this file"
    )
    threshold: Threshold | None = Field(None, description="Default: the model's own rule")
    preprocessing: Preprocessing = Field(Preprocessing(), description="For `weights` alone")
    resampling: Resampling | None = Field(None, description="Default: 10 repeats of 5 folds")


class ModelUpdateResult(Result):
    kind: Literal["model_update"] = "model_update"
    update: Update
    outcome: str
    classes: list[str]
    features: list[str]
    threshold: float | None
    parent_sha256: str
    samples: SampleCounts
    estimate: Estimate
    before: Metrics | None = Field(description="The unchanged model on these samples; null for a new assay's weights")
    markers: list[MarkerShift]
    subgroups: list[Subgroup]


@dataclass(frozen=True, eq=False)
class Adjusting(Recipe):
    """Keeps the model's preprocessing and weights. `measured` holds every sample's values of its features."""

    model: Model
    measured: Floats
    recalibrates: bool
    calls: Calls

    def fit(self, fold: Fold) -> list[Fit]:
        chain, columns = self.model.preprocessing.chain, np.arange(len(self.model.features))
        scaled = Scaled(columns, chain, chain.apply(self.measured[fold.training.rows]), self.measured, columns)
        fit = Fit(fold.training, scaled, self.model)
        if self.recalibrates:
            fitted = regress(self.model.linear_scores(scaled.x), fold.outcome)
            fit = fit.changed(recalibration=self.calls.at_prevalence(fitted, fold))
        return [self.calls.with_threshold(fit, fold, fit.predictor.predict(scaled.x).values)]

    def work(self, fold: Fold) -> Work:
        return Work(calls=500) + regression_work(len(fold.study), len(self.model.features))


@dataclass(frozen=True, eq=False)
class Reweighting(Recipe):
    """The outcome's plain regression on these markers and the covariates, with preprocessing learned anew."""

    markers: Ints
    calls: Calls

    def fit(self, fold: Fold) -> list[Fit]:
        return [
            weighted_panel(fold, fold.training.scaled(np.r_[self.markers, fold.study.covariates]), 0, 0, self.calls)
        ]

    def work(self, fold: Fold) -> Work:
        return Work(calls=800) + regression_work(len(fold.study), len(self.markers)) * 2


def plan(spec: ModelUpdateSpec, inputs: Inputs) -> Plan[ModelUpdateSpec]:
    model = _renamed(required_model(inputs), spec.rename, inputs.dataset)
    study, renamed = spec.study_for(model, inputs.dataset)
    if model.classes and study.outcome.levels != model.classes:
        message = f"The model's score is for {model.classes[1]!r}. Set label.positive to that, or leave it out."
        raise InputError(message, field="label.positive")
    if len(model.classes) != 2 and (spec.update == "threshold" or spec.threshold or spec.prevalence):
        raise InputError(
            "Only a model of two classes has a threshold. Update its calibration or weights.", field="update"
        )
    warnings = [*renamed, *spec.checked(model, study, inputs)]
    count, what = study.outcome.scarcest(study.subjects)
    if count < (needed := study.outcome.fewest(len(model.features) if spec.update == "weights" else 1)):
        raise InputError(f"There are {count} {what}, and this update needs at least {needed}.", field="dataset_id")
    rule = model.expected and Threshold(rule=model.expected.rule, target=model.expected.target)
    resolved: dict[str, object] = {
        "subject": study.subject_column,
        "outcome": spec.outcome and spec.outcome.resolved(study.outcome),
        "threshold": (spec.threshold or rule or Threshold()) if len(model.classes) == 2 else None,
        "resampling": spec.resampling or Resampling(folds=min(5, count)),
    }
    if spec.update == "weights":
        own = _panel_study(model, study)
        values = own.raw(
            columns=np.array([own.index[name] for name in model.markers if name in own.features], dtype=int)
        )
        resolved["preprocessing"], resolving = resolve_preprocessing(spec.preprocessing, values, inputs.dataset.logged)
        warnings += resolving
    spec = spec.model_copy(update=resolved)
    evaluation = _evaluation(spec, model, study)
    work = evaluation.split_work(Work()) * len(evaluation.splits) + Work(calls=30_000)
    return Plan(spec, [], len(evaluation.splits), inputs.rates.seconds(work), warnings=warnings)


def combine(plan: Plan[ModelUpdateSpec], inputs: Inputs, outputs: Iterable[Arrays]) -> Output[ModelUpdateResult]:
    spec, parent = plan.spec, required_model(inputs)
    model = _renamed(parent, spec.rename, inputs.dataset)
    study = spec.study_for(model, inputs.dataset)[0]
    evaluation, everyone = _evaluation(spec, model, study), np.arange(len(study))
    [record] = evaluate(evaluation.recipes, evaluation.folds()).values()
    scored = HeldOut(record, study.outcome, study.subjects, evaluation.splits, spec.prevalence).scored()
    [fit] = evaluation.recipes["update"].fit(
        Fold(evaluation.preprocessor.training_set(everyone), everyone[:0], study.outcome)
    )
    before, markers, warnings = None, [], list[Finding]()
    if spec.update == "weights":
        updated = lock_model(fit)
    else:
        values = model_inputs(model, inputs.dataset, study.rows)
        before = metrics_of(Scored(study.outcome, everyone, study.subjects, 0 * everyone, *model.classify(values)))
        markers = marker_shifts(model, values)
        warnings = [finding for finding in input_findings(model, study, values, markers) if finding.code != "no_call"]
        updated = adjusted_model(model, fit, study)
    # The parent's samples chose the markers, so they stay used.
    used = sorted({*parent.development_samples, *updated.development_samples})
    updated = with_test_vectors(updated.changed(parent_sha256=parent.sha256, development_samples=used), study)
    by = spec.resampling.by if spec.resampling else None
    estimate = estimate_of(scored, "leave_one_group_out" if by else "cross_validation", by_group(scored, study, by))
    result = ModelUpdateResult(
        update=spec.update,
        outcome=study.outcome.type,
        classes=model.classes,
        features=updated.markers,
        threshold=updated.threshold,
        parent_sha256=parent.sha256,
        samples=study.counts(),
        estimate=estimate,
        before=before,
        markers=markers,
        subgroups=subgroups_of(scored, study, spec.subgroups),
        warnings=[*(threshold_findings(estimate, fit.expected, only_target=True) if fit.expected else []), *warnings],
    )
    return Output(result, {"scores": scores_table(scored, study, evaluation.splits)}, [updated])


def _evaluation(spec: ModelUpdateSpec, model: Model, study: Study) -> Evaluation:
    assert spec.resampling
    splits, calls = spec.resampling.splits(study, spec.seed), Calls(spec.threshold or Threshold(), spec.prevalence)
    if spec.update == "weights":
        own = _panel_study(model, study)
        recipe: Recipe = Reweighting(np.array([own.index[name] for name in model.markers], dtype=np.int64), calls)
        scale: Scale = next(
            (name for name, kinds in SCALES.items() if kinds == [*map(type, model.preprocessing.chain.steps[2:])]),
            "standard",
        )
        return Evaluation({"update": recipe}, Preprocessor(own, spec.preprocessing, scale), splits)
    values = model_inputs(model, study.dataset, study.rows)
    if 2 * (checks := input_checks(model, values)).no_call.sum() > len(study):
        lacking = quoted(np.array(model.features)[checks.missing.mean(axis=0) > 0.5])
        raise InputError(
            f"Most of these samples lack too much of the panel to get a call: {lacking}.", field="dataset_id"
        )
    recipe = Adjusting(model, model.measure(values), spec.update == "calibration", calls)
    return Evaluation({"update": recipe}, Preprocessor(study, spec.preprocessing), splits)


def _panel_study(model: Model, study: Study) -> Study:
    """With the model's clinical variables and covariates among its columns."""
    dataset, clinical = study.dataset, dict[Variable, Floats]()
    for variable in (model.columns[position] for position in model.positions):
        source = variable.source
        if source not in dataset.annotations and source not in dataset.feature_index:
            raise InputError(f"The dataset lacks {source!r}. Map it onto a column with `rename`.", field="rename")
        if variable.level is not None:
            clinical |= level_columns(source, dataset.column(source), [variable.level])
        elif source not in model.input_features[: model.n_measured] or source not in dataset.feature_index:
            clinical[Variable(source)] = dataset.numbers(source)
    sources = {variable.source for variable in clinical}
    study = replace(study, features=[name for name in study.features if name not in sources], clinical=clinical)
    if excluded := [name for name in model.features if name not in study.index]:
        raise InputError(f"{quoted(excluded)} is in the model, so it cannot be excluded or a filter.", field="where")
    return replace(
        study, covariates=np.array(sorted(study.index[name] for name in model.covariates or ()), dtype=np.int64)
    )


def _renamed(model: Model, rename: dict[str, str], dataset: Dataset) -> Model:
    """Either side may be named by a gene symbol or an accession."""
    inputs = Dataset(np.empty((0, len(model.input_features))), [], model.input_features, feature_info=_genes(model))
    names = {inputs.resolve(old, field="rename"): dataset.resolve(new, field="rename") for old, new in rename.items()}
    if len({names.get(name, name) for name in model.input_features}) < len(model.input_features):
        raise InputError("`rename` gives two of the model's inputs the same column. Give each its own.", field="rename")
    return model.renamed(names)


def _genes(model: Model) -> dict[str, list[str | None]]:
    genes = {marker.feature: marker.gene for marker in model.assay.markers} if model.assay else {}
    return {"gene": [genes.get(name) for name in model.input_features]}


KIND = Kind(ModelUpdateSpec, ModelUpdateResult, plan, None, combine)
