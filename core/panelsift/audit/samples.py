"""Samples that failed: next to nothing was detected in them, or they lie far from all the others."""

import numpy as np
from pydantic import Field

from panelsift.audit.profiles import Profiles
from panelsift.base.errors import quoted
from panelsift.base.schema import Bools, Finding, Schema
from panelsift.study.study import Study

# Of the number of features that the median sample has.
_NEARLY_EMPTY = 0.1
_OUTLYING_TIMES = 2.5
_OUTLYING_DEVIATIONS = 6.0
_MIN_SAMPLES = 10
_MIN_FEATURES = 10


class EmptySample(Schema):
    sample: str
    n_detected: int


class Outlier(Schema):
    sample: str
    distance: float = Field(description="From the median profile, as a multiple of the median sample's distance")


def find_empty(study: Study, seen: Bools) -> list[EmptySample]:
    counts, samples = seen.sum(axis=1), study.samples
    empty = counts <= _NEARLY_EMPTY * np.median(counts)
    if seen.shape[1] < _MIN_FEATURES:
        # Among a few features, zeros may well be results.
        empty &= np.isnan(study.values[:, : seen.shape[1]]).all(axis=1)
    return [EmptySample(sample=samples[row], n_detected=counts[row]) for row in np.flatnonzero(empty)]


def find_outliers(study: Study, profiles: Profiles) -> list[Outlier]:
    """By detected values alone, so that a sample is not also called outlying for being empty."""
    logs = profiles.logs[:, np.isfinite(profiles.logs).mean(axis=0) >= 0.5]
    if len(logs) < _MIN_SAMPLES or logs.shape[1] < _MIN_FEATURES:
        return []
    seen = np.isfinite(logs)
    middle = np.sort(logs, axis=0)[seen.sum(axis=0) // 2, np.arange(logs.shape[1])]
    deviations = np.where(seen, np.abs(logs - middle), 0)
    deviations /= np.maximum(deviations.sum(axis=0) / seen.sum(axis=0), 1e-12)
    judged = np.flatnonzero(seen.sum(axis=1) >= _MIN_FEATURES / 2)
    distance = deviations[judged].sum(axis=1) / seen[judged].sum(axis=1)
    usual = np.median(distance)
    if usual == 0:
        return []
    limit = max(_OUTLYING_TIMES * usual, usual + _OUTLYING_DEVIATIONS * 1.4826 * np.median(np.abs(distance - usual)))
    samples = study.samples
    farthest = np.argsort(-distance, kind="stable")[: (distance > limit).sum()]
    return [Outlier(sample=samples[judged[row]], distance=distance[row] / usual) for row in farthest]


def sample_warnings(empty: list[EmptySample], outliers: list[Outlier]) -> list[Finding]:
    warnings = []
    if empty:
        most = max(item.n_detected for item in empty)
        message = (
            f"{f'At most {most} features were' if most else 'Nothing was'} detected in {_count(len(empty))}: "
            f"{quoted(item.sample for item in empty)}. Remove failed runs, or their scores will rest on imputed values."
        )
        warnings.append(Finding(code="empty_samples", message=message))
    if outliers:
        message = (
            f"Far from all the others, up to {outliers[0].distance:.1f} times the usual distance from the median "
            f"profile: {_count(len(outliers))}, {quoted(item.sample for item in outliers)}. "
            "Check for a failed run, a blank or pool, or other units."
        )
        warnings.append(Finding(code="outlying_samples", message=message))
    return warnings


def _count(n_samples: int) -> str:
    return "1 sample" if n_samples == 1 else f"{n_samples} samples"
