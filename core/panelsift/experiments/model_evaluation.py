"""A locked model on a new labelled cohort: discrimination, and whether its probabilities can be believed."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.audit import admit
from panelsift.audit.unseen import check_unseen
from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Finding
from panelsift.base.shards import Shard
from panelsift.experiments.kind import Inputs, Kind, Outcome, Plan, Result, Spec
from panelsift.models.model import Model
from panelsift.outcomes import Classes
from panelsift.outcomes.calibration import Calibration, calibration_of
from panelsift.outcomes.metrics import Metrics, classification_metrics
from panelsift.prediction import model_inputs, sample_warnings
from panelsift.study.design import Design, select_study
from panelsift.study.study import SampleCounts, Study


class ModelEvaluationSpec(Design, Spec):
    """Scores a locked model on labelled samples that it has never seen."""

    kind: Literal["model_evaluation"] = "model_evaluation"
    model_id: str
    dataset_id: str
    prevalence: float | None = Field(None, gt=0, lt=1, description="Gives predictive values at this prevalence")


class ModelEvaluationResult(Result):
    kind: Literal["model_evaluation"] = "model_evaluation"
    classes: list[str]
    features: list[str]
    threshold: float | None
    model_sha256: str
    samples: SampleCounts
    metrics: Metrics
    calibration: Calibration
    test_looks: int = Field(description="The project's experiments that have scored any of these samples")


def plan(spec: ModelEvaluationSpec, inputs: Inputs) -> Plan[ModelEvaluationSpec]:
    model, study, renamed = _model_and_study(spec, inputs)
    model_inputs(model, inputs.dataset)
    named = {spec.label.column, study.subject_column, spec.batch}
    if misused := [name for name in model.features if name in named]:
        raise InputError(f"{quoted(misused)} is one of the model's features, so it cannot be the label or the subject.")
    if spec.prevalence is not None and len(model.classes) == 2 and (model.positive or spec.label.positive) is None:
        raise InputError(f"Set label.positive to the class that `prevalence` is of: {quoted(model.classes)}.")
    warnings = [*renamed, *check_unseen(model, spec, study, inputs.model_origin()), *admit(spec, study)]
    resolved = spec.model_copy(update={"subject": study.subject_column})
    return Plan(resolved, shards=[], n_fits=0, cpu_seconds=0.02 + 1e-7 * study.values.size, warnings=warnings)


def run(plan: Plan[ModelEvaluationSpec], inputs: Inputs, shard: Shard) -> Arrays:
    raise AssertionError("An evaluation has no shards.")


def combine(
    plan: Plan[ModelEvaluationSpec], inputs: Inputs, outputs: Iterable[Arrays]
) -> Outcome[ModelEvaluationResult]:
    model, study, _ = _model_and_study(plan.spec, inputs)
    values = model_inputs(model, inputs.dataset)[study.rows]
    probabilities, calls = model.classify(values)
    if study.outcome.levels != model.classes:
        probabilities, calls = probabilities[:, ::-1], np.where(calls < 0, calls, 1 - calls)
    flagged = [name for name, found in zip(study.samples, sample_warnings(model, values), strict=True) if found]
    message = f"{len(flagged)} samples lie far outside the training range, or on another scale: {quoted(flagged)}."
    result = ModelEvaluationResult(
        classes=study.outcome.levels,
        features=model.features,
        threshold=model.threshold,
        model_sha256=model.sha256,
        samples=study.counts(),
        metrics=classification_metrics(
            probabilities, calls, study.strata, study.subjects, study.outcome.levels, plan.spec.prevalence
        ),
        calibration=calibration_of(probabilities, study.strata),
        test_looks=1,
        warnings=[Finding(code="out_of_range", message=message)] if flagged else [],
    )
    return Outcome(result, test_samples=study.marks)


def _model_and_study(spec: ModelEvaluationSpec, inputs: Inputs) -> tuple[Model, Study, list[Finding]]:
    """The study has the model's classes in the model's order, unless only the spec says which of two is positive."""
    model, positive = inputs.model, spec.label.positive
    if model is None:
        raise InputError("A model evaluation needs a locked model.")
    study = select_study(spec, inputs.dataset)
    is_oriented = len(model.classes) == len(study.outcome.levels) == 2 and positive is not None
    if is_oriented and model.positive is not None and positive == model.classes[0]:
        raise InputError(f"The model's positive class is {model.positive!r}. Set label.positive to that.")
    if sorted(study.outcome.levels) == sorted(model.classes):
        classes = study.outcome.levels if is_oriented else model.classes
        codes = np.array([classes.index(name) for name in study.outcome.levels])
        return model, replace(study, outcome=Classes(codes[study.strata], classes)), []
    # Classes with other names can be matched only where both sides say which is positive.
    if not is_oriented or model.positive in (None, study.outcome.levels[0]):
        unnamed = "It was made without label.positive, so nothing says which is which. "
        raise InputError(
            f"The model tells {quoted(model.classes)} apart, and these samples are {quoted(study.outcome.levels)}. "
            f"{unnamed if is_oriented and model.positive is None else ''}"
            "Map them onto the model's classes with label.classes."
        )
    message = (
        f"The model's classes have other names: {positive!r} was taken for its positive class {model.positive!r}, and "
        f"{study.outcome.levels[0]!r} for {model.classes[0]!r}. If that is wrong, map them with label.classes."
    )
    return (
        model,
        replace(study, outcome=Classes(study.strata, model.classes)),
        [Finding(code="classes_renamed", message=message)],
    )


KIND = Kind(ModelEvaluationSpec, ModelEvaluationResult, plan, run, combine)
