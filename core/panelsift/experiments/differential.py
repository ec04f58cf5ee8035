"""Which features differ between classes: a linear mixed model for each."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Finding, Floats, Schema
from panelsift.base.shards import SHARD_SECONDS, Shard, ranges
from panelsift.base.table import Table
from panelsift.experiments.kind import ComparisonSpec, Inputs, Kind, Outcome, Plan, Result
from panelsift.preprocessing import Preprocessing, resolve_preprocessing
from panelsift.stats.false_discovery import q_values
from panelsift.stats.mixed_model import FeatureTests, compare_classes
from panelsift.study.design import select_study
from panelsift.study.study import SampleCounts, Study
from panelsift.validation.admission import admit

Scale = Literal["log2", "log1p", "linear"]

_N_SHOWN = 20


class DifferentialSpec(ComparisonSpec):
    """Tests each feature with a fixed class effect, a random subject effect and, if given, a fixed batch effect."""

    kind: Literal["differential"] = "differential"
    max_q: float = Field(0.05, gt=0, le=1, description="Features with a q-value up to this are `significant`")


class Variance(Schema):
    subject: float | None = Field(description="null where no subject was observed twice")
    residual: float | None


class FeatureRow(Schema):
    """The statistics are null where too few values were observed to test the feature."""

    feature: str
    gene: str | None = None
    f: float | None
    df1: float | None
    df2: float | None
    p_value: float | None
    q_value: float | None
    log2_fold_change: float | None = Field(
        description="The second class over the first; with more classes, the highest over the lowest"
    )
    variance: Variance
    mean: dict[str, float | None] = Field(description="By class, on the result's `scale`")
    observed: dict[str, int] = Field(description="Samples with a value, by class")


class DifferentialResult(Result):
    kind: Literal["differential"] = "differential"
    classes: list[str] = Field(description="With two classes, the second is the positive one")
    samples: SampleCounts
    design: Literal["independent", "nested", "paired"] = Field(
        description="`nested`: subjects have replicates. `paired`: some subject has samples in several classes"
    )
    scale: Scale = Field(description="What the tested values were taken to be")
    n_features: int = Field(description="Features that passed the presence filter")
    n_filtered: int
    n_tested: int
    untested: list[str] = Field(description="Features that passed the presence filter and have no p-value")
    significant: list[str] = Field(description="Features with a q-value up to `max_q`, smallest p first")
    top: list[FeatureRow] = Field(description=f"The first {_N_SHOWN} rows of the list of features")


def plan(spec: DifferentialSpec, inputs: Inputs) -> Plan[DifferentialSpec]:
    spec, study, warnings = admit(spec, inputs.dataset)
    _require_testable(spec, study)

    n_terms = len(study.outcome.levels) + (0 if study.batches is None else int(study.batches.max()))
    iterates = study.has_replicates or study.batches is not None
    seconds_each = 1e-5 + 2e-8 * n_terms * (len(study) + n_terms**2) if iterates else 1e-8 * len(study)
    # Each shard preprocesses the whole matrix, so it must have at least that much work of its own.
    preparation = 5e-8 * study.values.size
    shards = ranges(len(study.features), seconds_each / max(1, preparation / SHARD_SECONDS))
    seconds = seconds_each * len(study.features) + preparation * len(shards)
    return Plan(spec, shards, len(study.features), seconds, warnings=warnings)


def run(plan: Plan[DifferentialSpec], inputs: Inputs, shard: Shard) -> Arrays:
    study = select_study(plan.spec, inputs.dataset)
    steps, measured = study.fit_preprocessing(plan.spec.preprocessing)
    columns = slice(*np.searchsorted(steps.kept, [shard["start"], shard["stop"]]))
    values, n_classes = measured[:, columns], len(study.outcome.levels)
    tests = compare_classes(values, study.strata, n_classes, study.subjects, study.batches)
    present = ~np.isnan(values)
    observed = np.array([present[study.strata == code].sum(axis=0) for code in range(n_classes)])
    return {**asdict(tests), "observed": observed, "kept": steps.kept[columns]}


def combine(plan: Plan[DifferentialSpec], inputs: Inputs, outputs: Iterable[Arrays]) -> Outcome[DifferentialResult]:
    study = select_study(plan.spec, inputs.dataset)
    parts = list(outputs)
    joined = {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}
    kept, observed = joined.pop("kept"), joined.pop("observed")
    if not len(kept):
        raise InputError("No feature is detected in enough samples. Lower preprocessing.min_present.")
    tests = FeatureTests(**joined)
    scale = _scale(plan.spec, study)
    columns: Arrays = {"feature": kept}
    labels = {"feature": study.features}
    if genes := inputs.dataset.feature_info.get("gene"):
        columns["gene"] = kept
        labels["gene"] = [genes[inputs.dataset.feature_index[name]] or "" for name in study.features]
    columns |= {
        "f": tests.f,
        "df1": tests.df1,
        "df2": tests.df2,
        "p_value": tests.p_value,
        "q_value": q_values(tests.p_value),
        "log2_fold_change": _log2_fold_changes(tests.means, scale),
        "variance.subject": tests.subject_variance,
        "variance.residual": tests.residual_variance,
        **{f"mean.{name}": means for name, means in zip(study.outcome.levels, tests.means, strict=True)},
        **{f"observed.{name}": counts for name, counts in zip(study.outcome.levels, observed, strict=True)},
    }
    order = np.lexsort((-tests.f, tests.p_value))  # p can underflow to zero; NaN sorts last
    table = Table({name: column[order] for name, column in columns.items()}, labels)
    significant = table.columns["feature"][table.columns["q_value"] <= plan.spec.max_q]
    untested = [study.features[index] for index in kept[np.isnan(tests.f)]]
    message = (
        f"{len(untested)} features are constant, or were observed in too few subjects or classes, and have no p-value: "
        f"{quoted(untested)}. They end the list, where `observed` shows those found in one class only."
    )
    result = DifferentialResult(
        classes=study.outcome.levels,
        samples=study.counts(),
        design="paired" if _is_paired(study) else "nested" if study.has_replicates else "independent",
        scale=scale,
        n_features=len(kept),
        n_filtered=len(study.features) - len(kept),
        n_tested=len(kept) - len(untested),
        untested=untested,
        significant=[study.features[index] for index in significant],
        top=[FeatureRow(**row) for row in table.rows(slice(_N_SHOWN))],
        warnings=[Finding(code="untested_features", message=message)] if untested else [],
    )
    return Outcome(result, tables={"features": table})


def _is_paired(study: Study) -> bool:
    return bool(study.subjects_by_class().sum() > study.subjects.max() + 1)


def _require_testable(spec: DifferentialSpec, study: Study) -> None:
    n_classes = len(study.outcome.levels)
    if study.subjects_by_class().max() < 2:
        raise InputError(
            "Each class has only one subject, so a difference between classes cannot be told from one between "
            "subjects. Add subjects, or check the `subject` column."
        )
    if study.batches is not None:
        met = np.unique(np.column_stack([study.strata, study.batches]), axis=0)
        design = np.column_stack([np.eye(n_classes)[met[:, 0]], np.eye(study.batches.max() + 1)[met[:, 1], 1:]])
        if np.linalg.matrix_rank(design) < design.shape[1]:
            raise InputError(
                f"Some classes share no batch of {spec.batch!r} with the others, so the class effect cannot be told "
                "from the batch effect. Compare classes that share batches, or leave `batch` out and accept that."
            )


def _scale(spec: DifferentialSpec, study: Study) -> Scale:
    if spec.preprocessing.transform in ("log2", "log1p"):
        return "log2" if spec.preprocessing.transform == "log2" else "log1p"
    automatic, _ = resolve_preprocessing(Preprocessing(impute="median"), study.values, study.dataset.logged)
    return "linear" if automatic.transform == "log2" else "log2"


def _log2_fold_changes(means: Floats, scale: Scale) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log2(means) if scale == "linear" else means / np.log(2) if scale == "log1p" else means
        if len(logs) == 2:
            return logs[1] - logs[0]
        return np.where((~np.isnan(logs)).sum(axis=0) > 1, np.fmax.reduce(logs) - np.fmin.reduce(logs), np.nan)


KIND = Kind(DifferentialSpec, DifferentialResult, plan, run, combine)
