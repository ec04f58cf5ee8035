"""Scores new samples with a locked model, and says what it did not see or what does not look like the training data."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field

from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Bools, Finding, Floats, Ints, Schema, optional
from panelsift.data.dataset import Dataset, plain_level
from panelsift.data.levels import shifts_onto
from panelsift.models.model import Model
from panelsift.preprocessing.transforms import detected

# How far past the training range a value must lie to be remarked on, in training standard deviations.
_FAR = 3.0


class Sample(Schema):
    id: str
    values: dict[str, float | str | None] = Field(
        description="null means measured and not detected. A category is text"
    )


class Prediction(Schema):
    model_config = Schema.model_config | {"validate_by_name": True, "serialize_by_alias": True}

    id: str
    call: str | None = Field(alias="class", description="null where there is no call, or the outcome has no classes")
    score: float | None = Field(
        description="The positive class's probability, or with more classes the highest one; the log relative hazard; "
        "or the predicted number. null with the warning `no_call`"
    )
    risk: float | None = optional("For survival, the chance of the event by the horizon")
    probabilities: dict[str, float | None]
    warnings: list[Finding]


class InputChecks(NamedTuple):
    # A row a sample and a column a feature of the model.
    missing: Bools
    far: Bools
    # One entry a sample.
    no_call: Bools
    wrong_scale: Bools


def predict_samples(model: Model, samples: Sequence[Sample]) -> list[Prediction]:
    """A prediction for each sample, in their order. Each must hold all of the model's `input_features`.

    Raises `InputError` for an absent input, for text where a number belongs, and for an unknown level of a category.
    """
    rows = []
    for sample in samples:
        _require_inputs(model, sample.values, f"Sample {sample.id!r}")
        rows.append([_value(model, sample, name) for name in model.input_features])
    return _predict(model, [sample.id for sample in samples], model.encode(rows))


def predict_dataset(model: Model, dataset: Dataset) -> list[Prediction]:
    """A prediction for each of the dataset's samples, in their order. Clinical inputs may be annotations."""
    return _predict(model, dataset.samples, model_inputs(model, dataset))


def model_inputs(model: Model, dataset: Dataset, rows: Ints | slice = slice(None)) -> Floats:
    """The values that `Model.classify` takes, for these rows of the dataset."""
    _require_inputs(model, dataset.feature_index | dataset.annotations, "The dataset")
    # Format 1 does not say how its peptides were summarised, but it knew only the median.
    summary = model.summary if model.format_version > 1 else "median"
    if summary and dataset.summary and summary != dataset.summary:
        if "median" in (summary, dataset.summary):
            mend = f"Upload the file again with the option `summary` set to {summary.removesuffix('_to_reference')!r}"
        else:
            mend = "Upload TMT plexes with a `Norm` channel exactly if the model's had one"
        raise InputError(
            f"The model's proteins were summarised by {summary!r}, and this dataset's by {dataset.summary!r}, "
            f"which gives other values. {mend}, or fit the model to these values with a `model_update` of its weights.",
            code="summary_differs",
            field="dataset_id",
        )
    categories, columns = model.categories or {}, []
    shifts = shifts_onto(dataset, model.peptide_offsets or {}, model.features)
    for name in model.input_features:
        if name in categories:
            columns += model.levels_as_columns(name, np.array(dataset.column(name), dtype=object)[rows])
        else:
            columns.append(dataset.numbers(name)[rows] + shifts.get(name, 0))
    values = np.column_stack(columns).astype(np.float64, copy=False)
    if model.zeros_missing is None and dataset.zeros_missing:  # format 1 leaves it to the file
        values[:, : model.n_measured][values[:, : model.n_measured] == 0] = np.nan
    return values


def input_checks(model: Model, values: Floats) -> InputChecks:
    """What is amiss in each row of `model_inputs`."""
    frozen, measured = model.preprocessing, model.measure(values)
    margin, missing = _FAR * frozen.scale, np.isnan(measured)
    is_level = np.array([model.columns[position].level is not None for position in model.positions])
    far = ((measured < frozen.low - margin) | (measured > frozen.high + margin)) & ~is_level
    wrong_scale = far.sum(axis=1) > np.maximum(1, (~missing & ~is_level).sum(axis=1) / 2)
    n_lacking = missing[:, ~np.isin(model.features, model.covariates or [])].sum(axis=1)
    no_call = n_lacking > (np.inf if model.most_missing is None else model.most_missing)
    return InputChecks(missing, far, no_call, wrong_scale | _scale_differs(model, values[:, : model.n_measured]))


def _warnings(model: Model, checks: InputChecks) -> list[list[Finding]]:
    names = np.array([model.columns[position].source for position in model.positions])
    warnings: list[list[Finding]] = [[] for _ in checks.no_call]
    for row in np.flatnonzero(checks.missing.any(axis=1)):
        lacking = quoted(dict.fromkeys(names[checks.missing[row]]), 20)
        if checks.no_call[row]:
            code, message = "no_call", f"{lacking}: missing, which is more of the panel than training samples lacked."
        else:
            code, message = "imputed", f"{lacking}: missing, and filled in as in training."
        warnings[row].append(Finding(code=code, message=message))
    for row in np.flatnonzero(checks.missing.all(axis=1) & ~checks.no_call):
        message = "No marker was detected, so the score rests on imputed values alone."
        warnings[row].append(Finding(code="nothing_detected", message=message))
    for row in np.flatnonzero(checks.far.any(axis=1)):
        message = f"{quoted(names[checks.far[row]])}: far outside the range that the model was trained on."
        warnings[row].append(Finding(code="out_of_range", message=message))
    for row in np.flatnonzero(checks.wrong_scale):
        is_plain = model.preprocessing.transform == "none"
        expected = "the scale of its training data" if is_plain else "intensities, not logarithms"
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


def _value(model: Model, sample: Sample, name: str) -> float | str | None:
    value = sample.values[name]
    if value is not None and name in (model.categories or ()):
        return plain_level(value.strip() if isinstance(value, str) else f"{value:.15g}")
    if not isinstance(value, str):
        return value
    try:
        if np.isfinite(number := float(value)):
            return number
    except ValueError:
        pass
    message = f"Sample {sample.id!r} has {value!r} for {name!r}. Give a number, or null if it was not detected."
    raise InputError(message, field="samples")


def _predict(model: Model, ids: Sequence[str], values: Floats) -> list[Prediction]:
    (predictions, calls), checks, classes = model.classify(values), input_checks(model, values), model.classes
    found = []
    for sample, call, row, no_call, warnings in zip(
        ids, calls.tolist(), predictions.tolist(), checks.no_call.tolist(), _warnings(model, checks), strict=True
    ):
        score, row = (None, [None] * len(row)) if no_call else (max(row) if len(classes) > 2 else row[-1], row)
        found.append(
            Prediction.model_validate(
                {
                    "id": sample,
                    "class": classes[call] if call >= 0 and not no_call else None,
                    "score": score,
                    "risk": row[0] if model.outcome == "survival" else None,
                    "probabilities": dict(zip(classes, row, strict=False)),
                    "warnings": warnings,
                }
            )
        )
    return found
