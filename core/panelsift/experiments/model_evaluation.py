"""A locked model on a new cohort: discrimination, and whether its probabilities and calls can be believed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field

from panelsift.audit import admit
from panelsift.audit.unseen import check_unseen
from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Finding, Floats, Schema, defined
from panelsift.base.work import Work
from panelsift.data.dataset import Dataset
from panelsift.data.fingerprints import all_marks
from panelsift.evaluation.figures import Metrics, Subgroup, metrics_of, scores_table, subgroup_levels, subgroups_of
from panelsift.evaluation.thresholds import threshold_findings
from panelsift.experiments.comparison import Prevalence, Subgroups
from panelsift.experiments.kind import Inputs, Kind, Output, Plan, Result, Spec
from panelsift.models.model import Model
from panelsift.outcomes import Classes, Scored
from panelsift.outcomes.survival import SurvivalSpec
from panelsift.prediction import input_checks, model_inputs
from panelsift.stats.calibration import Calibration
from panelsift.study.design import Design, level_columns, select_study
from panelsift.study.resampling.splits import Splits
from panelsift.study.study import SampleCounts, Study, Variable

# A marker has shifted where its mean has moved this many training standard deviations, beyond what chance allows.
_SHIFTED = 1.0
# It has gone where this much more of it is missing than in training, which is half of the rest at least.
_GONE = 0.5


class ModelSpec(Design, Spec):
    """The fields of the kinds that bring a locked model to new samples."""

    model_id: str
    dataset_id: str
    prevalence: Prevalence = None
    subgroups: Subgroups = Field(default_factory=list)

    def study_for(
        self, model: Model, dataset: Dataset, clinical: Sequence[str] = (), covariates: Sequence[str] = ()
    ) -> tuple[Study, list[Finding]]:
        """With the model's classes in the model's order, unless only the spec says which of two is positive."""
        study = select_study(self, dataset, clinical=clinical, covariates=covariates)
        if study.outcome.type != (model.outcome or "classes"):
            wanted = "`label`" if model.classes else f"an `outcome` of type {model.outcome!r}"
            raise InputError(f"The model predicts another kind of outcome. Give {wanted}.", field="outcome")
        if self.label is None:
            return study, []
        positive, found = self.label.positive, study.outcome.levels
        is_oriented = len(model.classes) == len(found) == 2 and positive is not None
        if is_oriented and model.positive is not None and positive == model.classes[0]:
            message = f"The model's positive class is {model.positive!r}. Set label.positive to that."
            raise InputError(message, field="label.positive")
        if self.prevalence is not None and len(model.classes) == 2 and (model.positive or positive) is None:
            message = f"Set label.positive to the class that `prevalence` is of: {quoted(model.classes)}."
            raise InputError(message, field="label.positive")
        if sorted(found) == sorted(model.classes):
            classes = found if is_oriented else model.classes
            y = np.array([classes.index(name) for name in found])[study.strata]
            return replace(study, outcome=Classes(y, classes, positive or model.positive)), []
        # Classes with other names can be matched only where both sides say which is positive.
        if not is_oriented or model.positive in (None, found[0]):
            unnamed = "It was made without label.positive, so nothing says which is which. "
            raise InputError(
                f"The model tells {quoted(model.classes)} apart, and these samples are {quoted(found)}. "
                f"{unnamed if is_oriented and model.positive is None else ''}"
                "Map them onto the model's classes with label.classes.",
                field="label.classes",
            )
        message = (
            f"The model's classes have other names: {positive!r} was taken for its positive class {model.positive!r}, "
            f"and {found[0]!r} for {model.classes[0]!r}. If that is wrong, map them with label.classes."
        )
        renamed = replace(study, outcome=Classes(study.strata, model.classes, model.positive))
        return renamed, [Finding(code="classes_renamed", message=message)]

    def at_horizon_of(self, model: Model) -> Self:
        """Unless the spec names its own."""
        if not isinstance(self.outcome, SurvivalSpec) or self.outcome.horizon:
            return self
        return self.model_copy(update={"outcome": self.outcome.model_copy(update={"horizon": model.horizon})})

    def checked(self, model: Model, study: Study, inputs: Inputs) -> list[Finding]:
        named = {*study.outcome_columns, study.subject_column, self.batch}
        if misused := [name for name in model.markers if name in named]:
            raise InputError(
                f"{quoted(misused)} is one of the model's features, so it cannot be the label or the subject.",
                field="subject" if study.subject_column in misused else "label" if self.label else "outcome",
            )
        for column in self.subgroups:
            subgroup_levels(study, column)
        # The audit warns of clinical variables that are not in the model, so it must know those that are.
        clinical = study.clinical or _clinical_inputs(model, study.dataset)
        return [
            *check_unseen(model, self, study, _origin_of(model, inputs)),
            *admit(self, replace(study, clinical=clinical)),
        ]


def _origin_of(model: Model, inputs: Inputs) -> Dataset | None:
    """The dataset that the model was made from, under the names that an update has given its inputs."""
    origin, pairs = inputs.model_origin(), zip(required_model(inputs).input_features, model.input_features, strict=True)
    names = {old: new for old, new in pairs if old != new}
    if origin is None or not names:
        return origin
    # Another of its features may have had one of the new names.
    names = {new: f"{new} (before)" for new in names.values()} | names
    return replace(origin, features=[names.get(name, name) for name in origin.features])


class ModelEvaluationSpec(ModelSpec):
    """Scores a locked model on samples that it has never seen."""

    kind: Literal["model_evaluation"] = "model_evaluation"


class MarkerShift(Schema):
    feature: str
    shift: float | None = Field(description="Of its mean from training, in training standard deviations")
    missing: float = Field(description="The share of these samples that lack it")
    shifted: bool
    gone: bool = Field(description="Missing far more often than in training")


class ModelEvaluationResult(Result):
    kind: Literal["model_evaluation"] = "model_evaluation"
    outcome: str = "classes"
    classes: list[str]
    features: list[str]
    threshold: float | None
    model_sha256: str
    samples: SampleCounts
    n_no_call: int = Field(0, description="Samples that lack too much of the panel, and are not in `metrics`")
    metrics: Metrics
    calibration: Calibration | None
    markers: list[MarkerShift] = Field(default_factory=list)
    subgroups: list[Subgroup] = Field(default_factory=list)
    test_looks: int = Field(description="The project's experiments that have scored any of these samples")


def plan(spec: ModelEvaluationSpec, inputs: Inputs) -> Plan[ModelEvaluationSpec]:
    model = required_model(inputs)
    spec = spec.at_horizon_of(model)
    study, renamed = spec.study_for(model, inputs.dataset)
    if getattr(spec.outcome, "horizon", None) != model.horizon:
        message = f"The model's risks are for a horizon of {model.horizon:g}. Leave outcome.horizon out"
        raise InputError(f"{message}, or update the model's calibration.", field="outcome.horizon")
    resolved = {"subject": study.subject_column}
    _scored(model, study, model_inputs(model, inputs.dataset, study.rows), None)
    work = Work(calls=20_000, values=100 * len(study) * len(model.input_features))
    warnings = [*renamed, *spec.checked(model, study, inputs)]
    return Plan(spec.model_copy(update=resolved), [], 0, inputs.rates.seconds(work), warnings=warnings)


def combine(
    plan: Plan[ModelEvaluationSpec], inputs: Inputs, outputs: Iterable[Arrays]
) -> Output[ModelEvaluationResult]:
    model, spec = required_model(inputs), plan.spec
    study = spec.study_for(model, inputs.dataset)[0]
    values = model_inputs(model, inputs.dataset, study.rows)
    scored, markers = _scored(model, study, values, spec.prevalence), marker_shifts(model, values)
    metrics, is_turned = (
        metrics_of(scored, detailed=True),
        bool(model.classes) and study.outcome.levels != model.classes,
    )
    result = ModelEvaluationResult(
        outcome=study.outcome.type,
        classes=study.outcome.levels if model.classes else [],
        features=model.markers,
        threshold=model.threshold,
        model_sha256=model.sha256,
        samples=study.counts(),
        n_no_call=len(study) - len(scored.samples),
        metrics=metrics,
        calibration=metrics.calibration,
        markers=markers,
        subgroups=subgroups_of(scored, study, spec.subgroups),
        test_looks=1,
        warnings=[
            *threshold_findings(metrics, None if is_turned else model.expected),
            *input_findings(model, study, values, markers),
        ],
    )
    everyone = np.ones((1, len(study)), dtype=bool)
    scores = scores_table(scored, study, Splits(everyone, ~everyone, is_test_set=True))
    return Output(result, {"scores": scores}, test_samples=all_marks(inputs.dataset, study.rows, [model.features]))


def required_model(inputs: Inputs) -> Model:
    if inputs.model is None:
        raise InputError("This kind of experiment needs a locked model.", field="model_id")
    return inputs.model


def marker_shifts(model: Model, values: Floats) -> list[MarkerShift]:
    frozen, measured = model.preprocessing, model.measure(values)
    missing = np.isnan(measured).mean(axis=0)
    shifts = ((np.where(np.isnan(measured), frozen.fill, measured) - frozen.mean) / frozen.scale).mean(axis=0)
    usually_missing = {one.feature: 1 - one.detection_rate for one in model.assay.markers} if model.assay else {}
    found = []
    for name, shift, share in zip(model.features, shifts, missing, strict=True):
        usual = usually_missing.get(name, 0.0 if model.assay else 0.8)
        gone = share - usual > max(_GONE * (1 - usual), 3 * np.sqrt(usual * (1 - usual) / len(values)))
        shifted = not gone and abs(shift) > max(_SHIFTED, 3 / np.sqrt(len(values)))
        found.append(MarkerShift(feature=name, shift=defined(shift), missing=share, shifted=shifted, gone=gone))
    return found


def input_findings(model: Model, study: Study, values: Floats, markers: list[MarkerShift]) -> list[Finding]:
    checks, samples = input_checks(model, values), np.array(study.samples)
    far, uncalled = samples[checks.far.any(axis=1) | checks.wrong_scale], samples[checks.no_call]
    gone = [f"{one.feature!r} ({one.missing:.0%})" for one in markers if one.gone][:20]
    shifted = [f"{one.feature!r} ({one.shift:+.1f})" for one in markers if one.shifted][:20]
    messages = {
        "markers_missing": gone
        and f"Markers have gone: {', '.join(gone)} of these samples lack them, far more than in training.",
        "markers_shifted": shifted and f"Markers have shifted, in training standard deviations: {', '.join(shifted)}.",
        "no_call": len(uncalled)
        and f"{len(uncalled)} samples lack too much of the panel, and were left out: {quoted(uncalled)}.",
        "out_of_range": len(far)
        and f"{len(far)} samples lie far outside the training range, or on another scale: {quoted(far)}.",
    }
    return [Finding(code=code, message=str(message)) for code, message in messages.items() if message]


def _clinical_inputs(model: Model, dataset: Dataset) -> dict[Variable, Floats]:
    found, categories = dict[Variable, Floats](), model.categories or {}
    for name in (name for name in model.input_features if name in dataset.annotations):
        if name in categories:
            found |= level_columns(name, dataset.column(name), categories[name])
        else:
            found[Variable(name)] = dataset.numbers(name)
    return found


def _scored(model: Model, study: Study, values: Floats, prevalence: float | None) -> Scored:
    """Of the samples that get a call."""
    predictions, calls = model.classify(values)
    if model.classes and study.outcome.levels != model.classes:
        predictions, calls = predictions[:, ::-1], np.where(calls < 0, calls, 1 - calls)
    everyone, checks = np.arange(len(study)), input_checks(model, values)
    scored = Scored(study.outcome, everyone, study.subjects, 0 * everyone, predictions, calls, prevalence=prevalence)
    if 2 * checks.no_call.sum() > len(study):
        lacking = quoted(np.array(model.features)[checks.missing.mean(axis=0) > 0.5])
        raise InputError(
            f"{checks.no_call.sum()} of {len(study)} samples lack too much of the panel to get a call, so the model "
            f"cannot be judged on them. Most lack {lacking or 'several markers'}. "
            "Check that the file holds those measurements.",
            code="no_call",
            field="dataset_id",
        )
    return scored.where(~checks.no_call)


KIND = Kind(ModelEvaluationSpec, ModelEvaluationResult, plan, None, combine)
