"""Scores new samples with a locked model, and says when one does not look like the training data."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field

from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Bools, Finding, Floats, Schema
from panelsift.data.dataset import Dataset
from panelsift.models.model import Model
from panelsift.preprocessing.transforms import detected

# How far past the training range a value must lie to be remarked on, in training standard deviations.
_FAR = 3.0


class Sample(Schema):
    id: str
    values: dict[str, float | None] = Field(description="null means measured and not detected")


class Prediction(Schema):
    model_config = Schema.model_config | {"validate_by_name": True, "serialize_by_alias": True}

    id: str
    call: str | None = Field(alias="class", description="null where the classifier is inconclusive")
    score: float = Field(description="The positive class's probability, or with more classes the highest one")
    probabilities: dict[str, float]
    warnings: list[Finding]


def predict_samples(model: Model, samples: Sequence[Sample]) -> list[Prediction]:
    for sample in samples:
        _require_inputs(model, sample.values, f"Sample {sample.id!r}")
    values = np.array([[sample.values[name] for name in model.input_features] for sample in samples], dtype=np.float64)
    return _predict(model, [sample.id for sample in samples], values.reshape(-1, len(model.input_features)))


def predict_dataset(model: Model, dataset: Dataset) -> list[Prediction]:
    return _predict(model, dataset.samples, model_inputs(model, dataset))


def model_inputs(model: Model, dataset: Dataset) -> Floats:
    _require_inputs(model, dataset.feature_index | dataset.annotations, "The dataset")
    return np.column_stack([dataset.numbers(name) for name in model.input_features])


def sample_warnings(model: Model, values: Floats) -> list[list[Finding]]:
    frozen = model.preprocessing
    measured = model.steps.measure(values)
    margin = _FAR * frozen.scale
    far = (measured < frozen.low - margin) | (measured > frozen.high + margin)
    n_observed = np.isfinite(measured).sum(axis=1)
    wrong_scale = far.sum(axis=1) > np.maximum(1, n_observed / 2)
    wrong_scale |= _scale_differs(model, values[:, : values.shape[1] - frozen.n_clinical])
    warnings: list[list[Finding]] = [[] for _ in values]
    for row in np.flatnonzero(n_observed == 0):
        message = "No marker was detected, so the score rests on imputed values alone."
        warnings[row].append(Finding(code="nothing_detected", message=message))
    for row in np.flatnonzero(far.any(axis=1)):
        message = f"{quoted(np.array(model.features)[far[row]])}: far outside the range that the model was trained on."
        warnings[row].append(Finding(code="out_of_range", message=message))
    for row in np.flatnonzero(wrong_scale):
        expected = "the scale of its training data" if frozen.transform == "none" else "intensities, not logarithms"
        message = f"The values seem to be on another scale. The model expects {expected}."
        warnings[row].append(Finding(code="wrong_scale", message=message))
    return warnings


def _scale_differs(model: Model, raw: Floats) -> Bools:
    """Catches what the range cannot: normalisation hides a wrong scale, and a negative intensity becomes missing."""
    frozen, seen = model.preprocessing, detected(raw)
    n_seen = seen.sum(axis=1)
    negative = ((seen & (raw < 0)).sum(axis=1) > 0.2 * n_seen) & (frozen.transform != "none")
    if frozen.normalize == "none":
        return negative
    level, measure = np.full(len(raw), np.nan), np.sum if frozen.normalize == "total" else np.median
    for row in np.flatnonzero(n_seen):
        level[row] = measure(raw[row, seen[row]])
    usual = float(np.median(frozen.reference))
    if frozen.normalize == "quantile" and frozen.transform != "none":
        usual = 2**usual if frozen.transform == "log2" else float(np.expm1(usual))
    if frozen.logged:
        return negative | (np.abs(level - usual) > 5)
    return negative | (((level <= usual / 30) | (level >= usual * 30)) & (usual > 0))


def _require_inputs(model: Model, supplied: Mapping[str, object], who: str) -> None:
    if absent := [name for name in model.input_features if name not in supplied]:
        reason = ", since the model normalises whole profiles" if model.preprocessing.normalize != "none" else ""
        raise InputError(
            f"{who} lacks {quoted(absent)}. Every one of the model's input_features is needed{reason}; "
            "give null for one that was measured and not detected."
        )


def _predict(model: Model, ids: Sequence[str], values: Floats) -> list[Prediction]:
    probabilities, calls = model.classify(values)
    return [
        Prediction.model_validate(
            {
                "id": sample,
                "class": model.classes[call] if call >= 0 else None,
                "score": shares[1] if len(shares) == 2 else max(shares),
                "probabilities": dict(zip(model.classes, shares, strict=True)),
                "warnings": warnings,
            }
        )
        for sample, call, shares, warnings in zip(
            ids, calls.tolist(), probabilities.tolist(), sample_warnings(model, values), strict=True
        )
    ]
