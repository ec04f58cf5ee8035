"""Which features go with the outcome, each taken by itself: a linear mixed model, or Cox's for a time to an event."""

from collections.abc import Iterable
from typing import Literal, cast

import numpy as np
from pydantic import Field
from scipy.special import ndtr, stdtrit

from panelsift.audit.choices import choice_of
from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError, quoted
from panelsift.base.groups import evenly_spaced, subject_cells
from panelsift.base.schema import Bools, Finding, Floats, Ints, Schema, optional
from panelsift.base.shards import SHARD_SECONDS, Shard, ranges
from panelsift.base.table import Table
from panelsift.base.work import Work
from panelsift.experiments.comparison import ComparisonSpec
from panelsift.experiments.kind import Inputs, Kind, Output, Plan, Result
from panelsift.outcomes import Classes
from panelsift.outcomes.continuous import Continuous
from panelsift.outcomes.survival import Survival
from panelsift.preprocessing.spec import inspected, looks_linear
from panelsift.preprocessing.transforms import Profiles, Transform, transformed
from panelsift.stats.false_discovery import q_values
from panelsift.stats.hazard_ratios import log_hazard_ratios
from panelsift.stats.intervals import Z95
from panelsift.stats.mixed_model import adjustment_terms, compare_classes, regress_on_number
from panelsift.study.study import SampleCounts, Study

Scale = Literal["log2", "log1p", "linear"]

_N_SHOWN = 20
# What a reader is likely to carry into a search: the first few of the list, or those near its top.
_PANEL_SIZES, _N_FAVOURED = (5, 3, 10), 50
# The values that are held at once: of whole samples, and of whole features.
_ROW_BLOCK, _COLUMN_BLOCK = 1 << 18, 1 << 24
_MOST_IN_REFERENCE = 1 << 23


class DifferentialSpec(ComparisonSpec):
    """Tests each feature's link to the outcome, allowing for subjects and, if given, a batch and covariates."""

    kind: Literal["differential"] = "differential"
    max_q: float = Field(0.05, gt=0, le=1, description="Features with a q-value up to this are `significant`")


class Variance(Schema):
    subject: float | None = Field(None, description="null where no subject was observed twice")
    residual: float | None = None


class FeatureRow(Schema):
    """The statistics are null where too few values were observed to test the feature, or the outcome has none such."""

    feature: str
    gene: str | None = None
    f: float | None = None
    df1: float | None = None
    df2: float | None = None
    p_value: float | None
    q_value: float | None
    log2_fold_change: float | None = Field(
        None, description="The second class over the first; with more classes, the highest over the lowest"
    )
    hazard_ratio: float | None = optional("For survival: for one standard deviation more of the feature")
    slope: float | None = optional("For a number: the change in the feature, on `scale`, for one unit more")
    ci_low: float | None = optional("The 95% interval of the hazard ratio or the slope")
    ci_high: float | None = optional()
    variance: Variance = Variance()
    mean: dict[str, float | None] = Field(default_factory=dict, description="By class, on the result's `scale`")
    observed: dict[str, int] = Field(description="Samples with a value, by the result's `classes`")


class AbsentFeature(Schema):
    feature: str
    observed: dict[str, int]


class DifferentialResult(Result):
    kind: Literal["differential"] = "differential"
    outcome: str = Field("classes", description="`classes`, `survival` or `continuous`")
    classes: list[str] = Field(
        description="With two classes, the second is the positive one. For survival, censored and event; for a "
        "number, its thirds"
    )
    samples: SampleCounts
    design: Literal["independent", "nested", "paired"] = Field(
        description="`nested`: subjects have replicates. `paired`: some subject has samples with different outcomes"
    )
    scale: Scale = Field(description="What the tested values were taken to be")
    n_features: int = Field(description="Features that passed the presence filter")
    n_filtered: int
    n_tested: int
    untested: list[str] = Field(description="Features that passed the presence filter and have no p-value")
    absent_in_a_class: list[AbsentFeature] = Field(
        default_factory=list, description="Never detected in one class and often in another, the clearest first"
    )
    significant: list[str] = Field(description="Features with a q-value up to `max_q`, smallest p first")
    top: list[FeatureRow] = Field(description=f"The first {_N_SHOWN} rows of the list of features")


def plan(spec: DifferentialSpec, inputs: Inputs) -> Plan[DifferentialSpec]:
    spec, study, warnings = spec.admitted(inputs.dataset)
    preprocessing, logged = spec.preprocessing, study.dataset.logged
    _require_testable(spec, study)

    n_samples, n_features, normalize = len(study), len(study.features), preprocessing.normalize
    reference = np.empty(0)
    if normalize != "none":
        some = study.raw(evenly_spaced(n_samples, _MOST_IN_REFERENCE // n_features))
        reference = Profiles(some, cast(Transform, preprocessing.transform), normalize).reference()
    # Each shard selects the study, and to normalise it reads every value, so it must have that much work of its own.
    passes = {"none": 0, "total": 6, "median": 15, "quantile": 60}[normalize]
    set_up = inputs.rates.seconds(Work(calls=3 * n_samples + n_features, values=passes * n_samples * n_features))
    each = inputs.rates.seconds(_work_of_a_feature(study))
    shards = ranges(n_features, max(each / max(1, set_up / SHARD_SECONDS), SHARD_SECONDS * n_samples / _COLUMN_BLOCK))
    widest = max(shard["stop"] - shard["start"] for shard in shards)
    n_terms = len(study.covariates) + (0 if study.batches is None else int(study.batches.max()))
    return Plan(
        spec,
        shards,
        n_fits=n_features,
        cpu_seconds=each * n_features + set_up * len(shards),
        shared={
            "reference": reference,
            "are_logs": np.array(not looks_linear(inspected(study)) if logged is None else logged),
        },
        warnings=warnings,
        memory_bytes=study.dataset.values.nbytes + 8 * n_samples * (6 * widest + 5 * n_terms),
    )


def run(plan: Plan[DifferentialSpec], inputs: Inputs, shard: Shard) -> Arrays:
    study = plan.spec.study(inputs.dataset)
    columns = np.setdiff1d(np.arange(shard["start"], shard["stop"]), study.covariates)
    values, detections = _measured(plan, study, columns)
    present, levels = ~np.isnan(values), range(len(study.outcome.levels))
    observed = np.array([present[study.strata == code].sum(axis=0) for code in levels])
    statistics = _statistics(study, values, _covariates(plan, study), _scale(plan)) if len(columns) else {}
    return {**statistics, "observed": observed, "detections": detections, "feature": columns}


def combine(plan: Plan[DifferentialSpec], inputs: Inputs, outputs: Iterable[Arrays]) -> Output[DifferentialResult]:
    spec, study = plan.spec, plan.spec.study(inputs.dataset)
    parts, levels = [part for part in outputs if len(part["feature"])], study.outcome.levels
    columns = {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}
    observed, detections = columns.pop("observed"), columns.pop("detections")
    absent = _absent_in_a_class(study, columns["feature"], observed)
    kept = detections >= max(1, (spec.preprocessing.min_present or 0) * len(study) - 1e-9)
    if not kept.any():
        message = "No feature is detected in enough samples. Lower preprocessing.min_present."
        raise InputError(message, field="preprocessing.min_present")
    columns |= {f"observed.{name}": counts for name, counts in zip(levels, observed, strict=True)}
    table = _table(study, {name: column[kept] for name, column in columns.items()})
    listed, p_values = [study.features[index] for index in table.columns["feature"]], table.columns["p_value"]
    n_tested, n_significant = int((~np.isnan(p_values)).sum()), int((table.columns["q_value"] <= spec.max_q).sum())
    n_cells = len(subject_cells(study.outcome.distinct(), study.subjects)[0])
    result = DifferentialResult(
        outcome=study.outcome.type,
        classes=levels,
        samples=study.counts(),
        design="paired" if n_cells > study.subjects.max() + 1 else "nested" if study.has_replicates else "independent",
        scale=_scale(plan),
        n_features=len(listed),
        n_filtered=len(kept) - len(listed),
        n_tested=n_tested,
        untested=listed[n_tested:],
        absent_in_a_class=absent,
        significant=listed[:n_significant],
        top=[FeatureRow(**row) for row in table.rows(slice(_N_SHOWN))],
        warnings=_warnings(absent, listed[n_tested:]),
    )
    favoured = listed[: max(n_significant, min(_N_FAVOURED, n_tested // 4))]
    panels = [listed[:size] for size in _PANEL_SIZES if size <= n_tested / 2] or [listed[: min(1, n_tested)]]
    return Output(result, tables={"features": table}, choice=choice_of(study, len(kept), panels, favoured))


def _measured(plan: Plan[DifferentialSpec], study: Study, columns: Ints) -> tuple[Floats, Ints]:
    """These features transformed and normalised, and in how many samples each was detected."""
    transform, normalize = cast(Transform, plan.spec.preprocessing.transform), plan.spec.preprocessing.normalize
    raw = study.raw(columns=columns)
    values = transformed(raw, transform)
    detections = (~np.isnan(values) & (raw != 0)).sum(axis=0)
    if normalize != "none" and len(columns):
        step, are_logs = max(1, _ROW_BLOCK // len(study.features)), transform == "none" and plan.shared["are_logs"]
        for rows in (slice(start, start + step) for start in range(0, len(study), step)):
            profiles = Profiles(study.raw(rows), transform, normalize)
            values[rows] = profiles.normalized(plan.shared["reference"], bool(are_logs), columns)
    return values, detections


def _covariates(plan: Plan[DifferentialSpec], study: Study) -> Floats:
    """A marker among them is put on the scale of the others."""
    values, are_markers = study.covariate_values(), study.covariates < len(study.features)
    if are_markers.any():
        markers = _measured(plan, study, study.covariates[are_markers])[0]
        values[:, are_markers] = np.where(np.isnan(markers), np.nanmedian(markers, axis=0), markers)
    return np.nan_to_num(values)


def _statistics(study: Study, values: Floats, covariates: Floats, scale: Scale) -> Arrays:
    """Columns of the list of features. The `strength` orders p-values that are too small to tell apart."""
    outcome, effects = study.outcome, {}
    if isinstance(outcome, Survival):
        adjustments = adjustment_terms(len(study), study.batches, covariates)
        logs, errors = log_hazard_ratios(values, outcome.time, outcome.event, study.subjects, adjustments)
        ratio, low, high = np.exp(np.clip(logs + np.array([[0], [-Z95], [Z95]]) * errors, -700, 700))
        z = np.abs(logs / errors)
        return {"p_value": 2 * ndtr(-z), "strength": z, "hazard_ratio": ratio, "ci_low": low, "ci_high": high}
    if isinstance(outcome, Continuous):
        tests, slopes = regress_on_number(values, outcome.values, study.subjects, study.batches, covariates)
        margins = stdtrit(tests.df2, 0.975) * np.abs(slopes) / np.sqrt(np.where(tests.f > 0, tests.f, np.nan))
        effects = {"slope": slopes, "ci_low": slopes - margins, "ci_high": slopes + margins}
    else:
        tests = compare_classes(values, study.strata, len(outcome.levels), study.subjects, study.batches, covariates)
        effects = {"log2_fold_change": _log2_fold_changes(tests.means, scale)}
    return {
        "f": tests.f,
        "df1": tests.df1,
        "df2": tests.df2,
        "p_value": tests.p_value,
        "strength": tests.f,
        **effects,
        "variance.subject": tests.subject_variance,
        "variance.residual": tests.residual_variance,
        **{f"mean.{name}": means for name, means in zip(outcome.levels, tests.means, strict=False)},
    }


def _table(study: Study, statistics: Arrays) -> Table:
    order = np.lexsort((-statistics.pop("strength"), statistics["p_value"]))  # NaN sorts last
    columns, labels = {"feature": statistics.pop("feature")}, {"feature": study.features}
    if genes := study.dataset.feature_info.get("gene"):
        columns["gene"] = columns["feature"]
        labels["gene"] = [genes[study.dataset.feature_index[name]] or "" for name in study.features]
    for name, column in statistics.items():
        columns |= {name: column, "q_value": q_values(column)} if name == "p_value" else {name: column}
    return Table({name: column[order] for name, column in columns.items()}, labels)


def _absent_in_a_class(study: Study, features: Ints, observed: Ints) -> list[AbsentFeature]:
    """Such a feature has no level to compare, and may be the best marker of all. No presence filter hides it."""
    if not isinstance(study.outcome, Classes):
        return []
    sizes = np.bincount(study.strata)[:, None]
    share, n_without = (observed / sizes).max(axis=0), ((observed == 0) * sizes).max(axis=0)
    is_notable: Bools = (n_without > 0) & ((share >= 0.5) | (share * n_without >= 5))
    return [
        AbsentFeature(
            feature=study.features[features[place]],
            observed=dict(zip(study.outcome.levels, observed[:, place].tolist(), strict=True)),
        )
        for place in sorted(np.flatnonzero(is_notable), key=lambda place: -share[place] * n_without[place])
    ]


def _warnings(absent: list[AbsentFeature], untested: list[str]) -> list[Finding]:
    warnings = []
    if absent:
        message = (
            f"Never detected in one class, and often in another: {quoted(item.feature for item in absent)}. No test "
            "of levels can see such a difference, though it may be the clearest of all. `absent_in_a_class` has the "
            "counts."
        )
        warnings.append(Finding(code="absent_in_a_class", message=message))
    if untested:
        message = (
            f"{len(untested)} features are constant, or were observed in too few subjects or classes, and have no "
            f"p-value: {quoted(untested)}. They end the list."
        )
        warnings.append(Finding(code="untested_features", message=message))
    return warnings


def _work_of_a_feature(study: Study) -> Work:
    n_adjustments = len(study.covariates) + (0 if study.batches is None else int(study.batches.max()))
    n_samples, n_terms = len(study), n_adjustments + len(study.outcome.levels)
    if isinstance(study.outcome, Survival):
        return Work(calls=3, values=4 * (n_samples * (25 + 0.4 * n_terms**2) + 0.2 * n_terms**3))
    if isinstance(study.outcome, Classes) and not n_adjustments and not study.has_replicates:
        return Work(values=20 * n_samples)
    n_factorings = 20 if study.has_replicates else 3
    return Work(calls=n_factorings, values=n_samples * (25 + 5 * n_terms) + n_factorings * n_terms**3)


def _require_testable(spec: DifferentialSpec, study: Study) -> None:
    outcome, (n_scarcest, words) = study.outcome, study.outcome.scarcest(study.subjects)
    if len(study.features) == (study.covariates < len(study.features)).sum():
        raise InputError("Every feature is a covariate, so none is left to test.", field="covariates")
    if isinstance(outcome, Classes) and outcome.subjects_by_class(study.subjects).max() < 2:
        raise InputError(
            "Each class has only one subject, so a difference between classes cannot be told from one between "
            "subjects. Add subjects, or check the `subject` column.",
            field="subject",
        )
    if not isinstance(outcome, Classes) and n_scarcest < (needed := 3 + len(study.covariates)):
        raise InputError(f"There are {n_scarcest} {words}, and these tests need at least {needed}.", field="outcome")
    if isinstance(outcome, Survival):
        first, _ = subject_cells(outcome.distinct(), study.subjects)
        if len(again := first[1:][np.diff(study.subjects[first]) == 0]):
            raise InputError(
                f"Subjects {quoted(study.column(str(study.subject_column))[row] for row in again)} have samples with "
                "different times or events, and Cox's model counts each subject once. Choose one visit with `where`.",
                field="subject",
            )
        return
    some, target = evenly_spaced(len(study), 5000), outcome.target()
    for field, batches in (("covariates", None), ("batch", study.batches)):
        terms = np.c_[np.ones(len(study)), adjustment_terms(len(study), batches, study.covariate_values())][some]
        left = target[some] - terms @ np.linalg.lstsq(terms, target[some])[0]
        tolerance = 1e-6 * np.linalg.norm(target[some])
        if np.linalg.matrix_rank(left, tol=tolerance) < np.linalg.matrix_rank(target[some], tol=tolerance):
            cause = f"Some classes share no batch of {spec.batch!r} with the others"
            if field == "covariates" or spec.covariates or not isinstance(outcome, Classes):
                named = [*spec.covariates, *([spec.batch] if field == "batch" else [])]
                cause = f"The outcome follows from {quoted(named)}"
            raise InputError(
                f"{cause}, so its effect cannot be told from theirs. Choose samples in which they vary apart, or "
                f"leave `{field}` out and accept that.",
                field=field,
            )


def _scale(plan: Plan[DifferentialSpec]) -> Scale:
    if plan.spec.preprocessing.transform == "none":
        return "log2" if plan.shared["are_logs"] else "linear"
    return "log1p" if plan.spec.preprocessing.transform == "log1p" else "log2"


def _log2_fold_changes(means: Floats, scale: Scale) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log2(means) if scale == "linear" else means / np.log(2) if scale == "log1p" else means
        if len(logs) == 2:
            return logs[1] - logs[0]
        return np.where((~np.isnan(logs)).sum(axis=0) > 1, np.fmax.reduce(logs) - np.fmin.reduce(logs), np.nan)


KIND = Kind(DifferentialSpec, DifferentialResult, plan, run, combine)
