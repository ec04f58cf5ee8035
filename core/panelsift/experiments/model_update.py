"""Fits a locked panel to a new cohort or a new assay: its threshold, its calibration, or its weights."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Bools, Finding, Floats, Ints
from panelsift.base.work import Work
from panelsift.data.dataset import Dataset
from panelsift.evaluation.evaluate import Evaluation, HeldOut, evaluate
from panelsift.evaluation.figures import (
    Estimate,
    Metrics,
    Subgroup,
    by_group,
    chance_findings,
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
from panelsift.preprocessing.chain import SCALES, Chain, Scale
from panelsift.preprocessing.impute import Impute
from panelsift.preprocessing.standardize import Standardize
from panelsift.preprocessing.training import Preprocessor, Scaled
from panelsift.selection.calibrating import Calls, weighted_panel
from panelsift.study.study import SampleCounts, Study

Update = Literal["threshold", "calibration", "weights"]
# A low score and a high one.
_ENDS = np.array([[0.0], [1.0]])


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
    """Keeps the model's preprocessing and weights. `measured` holds every sample's values of its features.

    A marker in other units would be flattened or swamp the rest, so it gets the mean and spread of these samples.
    """

    model: Model
    measured: Floats
    in_other_units: Bools
    recalibrates: bool
    calls: Calls

    def fit(self, fold: Fold) -> list[Fit]:
        chain, columns = self._chain(self.measured[fold.training.rows]), np.arange(len(self.model.features))
        scaled = Scaled(columns, chain, chain.apply(self.measured[fold.training.rows]), self.measured, columns)
        fit = Fit(fold.training, scaled, self.model)
        if self.recalibrates:
            fitted = regress(self.model.linear_scores(scaled.x), fold.outcome)
            fit = fit.changed(recalibration=self.calls.at_prevalence(fitted, fold))
        return [self.calls.with_threshold(fit, fold, fit.predictor.predict(scaled.x).values)]

    def _chain(self, measured: Floats) -> Chain:
        frozen = self.model.preprocessing
        fill, mean, scale = frozen.fill.copy(), frozen.mean.copy(), frozen.scale.copy()
        for column in np.flatnonzero(self.in_other_units):
            seen = measured[~np.isnan(measured[:, column]), column]
            if len(np.unique(seen)) > 1:
                fill[column] = seen.mean() + seen.std() * (fill[column] - mean[column]) / scale[column]
                mean[column], scale[column] = seen.mean(), seen.std()
        return Chain([Impute(fill=fill), Standardize(mean=mean, scale=scale), *frozen.chain.steps[2:]])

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
    spec = spec.at_horizon_of(model)
    study, renamed = _study(spec, model, inputs.dataset)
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
        values = study.raw(columns=np.flatnonzero(np.isin(study.features, model.features)))
        resolved["preprocessing"], resolving = resolve_preprocessing(spec.preprocessing, values, inputs.dataset.logged)
        warnings += resolving
    spec = spec.model_copy(update=resolved)
    evaluation = _evaluation(spec, model, study)
    work = evaluation.split_work(Work()) * len(evaluation.splits) + Work(calls=30_000)
    return Plan(spec, [], len(evaluation.splits), inputs.rates.seconds(work), warnings=warnings)


def combine(plan: Plan[ModelUpdateSpec], inputs: Inputs, outputs: Iterable[Arrays]) -> Output[ModelUpdateResult]:
    spec, parent = plan.spec, required_model(inputs)
    model = _renamed(parent, spec.rename, inputs.dataset)
    study = _study(spec, model, inputs.dataset)[0]
    evaluation, everyone = _evaluation(spec, model, study), np.arange(len(study))
    [record] = evaluate(evaluation.recipes, evaluation.folds()).values()
    scored = HeldOut(record, study.outcome, study.subjects, evaluation.splits, spec.prevalence).scored().without_luck()
    [fit] = evaluation.recipes["update"].fit(
        Fold(evaluation.preprocessor.training_set(everyone), everyone[:0], study.outcome)
    )
    before, markers, warnings = None, [], list[Finding]()
    if spec.update == "weights":
        updated = lock_model(fit)
    else:
        values = model_inputs(model, inputs.dataset, study.rows)
        unchanged = Scored(study.outcome, everyone, study.subjects, 0 * everyone, *model.classify(values))
        before, markers = metrics_of(replace(unchanged, prevalence=spec.prevalence)), marker_shifts(model, values)
        updated = adjusted_model(model, fit, study)
        warnings = [
            *_adjustment_findings(model, updated, _in_other_units(model, values)),
            # The updated model has these samples' range, and allows their gaps.
            *(one for one in input_findings(model, study, values, markers) if one.code.startswith("markers_")),
        ]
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
        warnings=[
            *chance_findings(estimate, study.outcome),
            *(threshold_findings(estimate, fit.expected, only_target=True) if fit.expected else []),
            *warnings,
        ],
    )
    return Output(result, {"scores": scores_table(scored, study, evaluation.splits)}, [updated])


def _in_other_units(model: Model, values: Floats) -> Bools:
    """The features whose values mostly lie far outside the training range."""
    checks = input_checks(model, values)
    return 2 * checks.far.sum(axis=0) > (~checks.missing).sum(axis=0)


def _adjustment_findings(model: Model, updated: Model, in_other_units: Bools) -> list[Finding]:
    found = []
    if in_other_units.any():
        message = (
            f"{quoted(np.array(model.features)[in_other_units], 20)}: in other units than the model knew, and so "
            "rescaled by the mean and spread of these samples. For a new assay, also try updating the `weights`."
        )
        found.append(Finding(code="markers_rescaled", message=message))
    if (line := updated.recalibration) and len(model.classes) <= 2 and np.diff(line.linear_scores(_ENDS).T) < 0:
        message = (
            "On these samples the panel points the wrong way, and the new calibration turns it round. "
            "Check how the outcome is coded before you use this model."
        )
        found.append(Finding(code="panel_reversed", message=message))
    return found


def _evaluation(spec: ModelUpdateSpec, model: Model, study: Study) -> Evaluation:
    assert spec.resampling
    splits, calls = spec.resampling.splits(study, spec.seed), Calls(spec.threshold or Threshold(), spec.prevalence)
    if spec.update == "weights":
        recipe: Recipe = Reweighting(np.array([study.index[name] for name in model.markers], dtype=np.int64), calls)
        scale: Scale = next(
            (name for name, kinds in SCALES.items() if kinds == [*map(type, model.preprocessing.chain.steps[2:])]),
            "standard",
        )
        return Evaluation({"update": recipe}, Preprocessor(study, spec.preprocessing, scale), splits)
    values = model_inputs(model, study.dataset, study.rows)
    if 2 * (checks := input_checks(model, values)).no_call.sum() > len(study):
        lacking = quoted(np.array(model.features)[checks.missing.mean(axis=0) > 0.5])
        raise InputError(
            f"Most of these samples lack too much of the panel to get a call: {lacking}. If they are on another "
            "scale, such as logarithms for intensities, update the `weights`.",
            field="dataset_id",
        )
    recipe = Adjusting(
        model, model.measure(values), _in_other_units(model, values), spec.update == "calibration", calls
    )
    return Evaluation({"update": recipe}, Preprocessor(study, spec.preprocessing), splits)


def _study(spec: ModelUpdateSpec, model: Model, dataset: Dataset) -> tuple[Study, list[Finding]]:
    """For new weights, it holds the model's clinical variables, with the levels that these samples have."""
    is_refitted = spec.update == "weights"
    sources = {name: model.columns[place].source for name, place in zip(model.features, model.positions, strict=True)}
    needed = sources.values() if is_refitted else model.input_features
    if absent := [name for name in needed if name not in dataset.annotations and name not in dataset.feature_index]:
        message = f"The dataset lacks {quoted(dict.fromkeys(absent))}. Map each onto a column with `rename`."
        raise InputError(message, field="rename")
    if not is_refitted:
        return spec.study_for(model, dataset)
    covariates, measured = (
        {sources[name]: None for name in model.covariates or ()},
        model.input_features[: model.n_measured],
    )
    clinical = [name for name in model.markers if name not in measured or name not in dataset.feature_index]
    try:
        study, renamed = spec.study_for(model, dataset, clinical, [*covariates])
    except InputError as error:
        if error.field != "covariates":
            raise
        cause = str(error).rpartition(". ")[0] or error
        message = f"{cause}. New weights need every covariate: add samples, or update only the `calibration`."
        raise InputError(message, field="update") from None
    if excluded := [name for name in model.markers if name not in study.index]:
        raise InputError(f"{quoted(excluded)} is in the model, so it cannot be excluded or a filter.", field="where")
    if blank := [name for name in model.markers if len(set(study.column(name)) - {None}) < 2]:
        message = f"{quoted(blank)} is empty or constant in these samples, so it cannot be given a weight."
        raise InputError(f"{message} Lock a panel without it.", field="dataset_id")
    return study, renamed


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
