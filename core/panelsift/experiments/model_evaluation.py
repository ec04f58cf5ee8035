"""A locked model on a new labelled cohort: discrimination, and whether its probabilities can be believed."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.arrays import Arrays
from panelsift.calibration import Calibration, calibration_of
from panelsift.errors import InputError, quoted
from panelsift.experiments.kind import Inputs, Kind, Outcome, Plan, Result, Shard, Spec
from panelsift.metrics import Metrics, classification_metrics
from panelsift.model import Model
from panelsift.prediction import model_inputs, sample_warnings
from panelsift.recognition import sample_marks
from panelsift.replicates import guard_replicates
from panelsift.schema import Finding, Ints
from panelsift.study import Design, SampleCounts, Study, select_study, unlabelled_warning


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
    model, study = _model_and_study(spec, inputs)
    model_inputs(model, inputs.dataset)
    named = {spec.label.column, study.subject_column, spec.batch}
    if misused := [name for name in model.features if name in named]:
        raise InputError(f"{quoted(misused)} is one of the model's features, so it cannot be the label or the subject.")
    _check_unseen(model, study)
    warnings = [*guard_replicates(spec, study), *unlabelled_warning(study.counts())]
    resolved = spec.model_copy(update={"subject": study.subject_column})
    return Plan(resolved, shards=[], n_fits=0, cpu_seconds=0.02 + 1e-7 * study.values.size, warnings=warnings)


def run(plan: Plan[ModelEvaluationSpec], inputs: Inputs, shard: Shard) -> Arrays:
    raise AssertionError("An evaluation has no shards.")


def combine(
    plan: Plan[ModelEvaluationSpec], inputs: Inputs, outputs: Iterable[Arrays]
) -> Outcome[ModelEvaluationResult]:
    model, study = _model_and_study(plan.spec, inputs)
    values = model_inputs(model, inputs.dataset)[study.rows]
    probabilities, calls = model.classify(values)
    flagged = [name for name, found in zip(study.samples, sample_warnings(model, values), strict=True) if found]
    message = f"{len(flagged)} samples lie far outside the training range, or on another scale: {quoted(flagged)}."
    result = ModelEvaluationResult(
        classes=model.classes,
        features=model.features,
        threshold=model.threshold,
        model_sha256=model.sha256,
        samples=study.counts(),
        metrics=classification_metrics(
            probabilities, calls, study.y, study.subjects, model.classes, plan.spec.prevalence
        ),
        calibration=calibration_of(probabilities, study.y),
        test_looks=1,
        warnings=[Finding(code="out_of_range", message=message)] if flagged else [],
    )
    return Outcome(result, test_samples=study.marks)


def _check_unseen(model: Model, study: Study) -> None:
    """Refuse the samples that made the model, and other samples of their subjects."""
    dataset, seen = study.dataset, set(model.development_samples)

    def recognised(rows: Ints) -> list[int]:
        return [row for row, marks in zip(rows.tolist(), sample_marks(dataset, rows), strict=True) if marks & seen]

    if reused := [dataset.samples[row] for row in recognised(study.rows)]:
        raise InputError(
            f"At least {len(reused)} of these samples helped to make the model, so they would flatter it: "
            f"{quoted(reused)}. Choose unseen samples with `where`, or use another dataset."
        )
    if study.subject_column is not None:
        who, evaluated = dataset.column(study.subject_column), set(study.column(study.subject_column))
        others = np.setdiff1d(np.flatnonzero([subject in evaluated for subject in who]), study.rows)
        if shared := sorted({str(who[row]) for row in recognised(others)}):
            raise InputError(
                f"Other samples of {len(shared)} of these subjects helped to make the model, so they would flatter it: "
                f"{quoted(shared)}. Choose unseen subjects with `where`, or use another dataset."
            )


def _model_and_study(spec: ModelEvaluationSpec, inputs: Inputs) -> tuple[Model, Study]:
    """The study has the model's classes, in the model's order."""
    model = inputs.model
    if model is None:
        raise InputError("A model evaluation needs a locked model.")
    study = select_study(spec, inputs.dataset)
    if len(model.classes) == len(study.classes) == 2 and spec.label.positive is not None:
        if spec.label.positive == model.classes[0]:
            raise InputError(f"The model's positive class is {model.classes[1]!r}. Set label.positive to that.")
        if study.classes[0] != model.classes[1]:  # `positive` says which is which, whatever they are called here
            return model, replace(study, classes=model.classes)
    if sorted(study.classes) != sorted(model.classes):
        raise InputError(
            f"The model tells {quoted(model.classes)} apart, and these samples are {quoted(study.classes)}. "
            "Map them onto the model's classes with label.classes."
        )
    codes = np.array([model.classes.index(name) for name in study.classes])
    return model, replace(study, classes=model.classes, y=codes[study.y])


KIND = Kind(ModelEvaluationSpec, ModelEvaluationResult, plan, run, combine)
