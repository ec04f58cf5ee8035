"""Samples that failed: next to nothing was detected in them, or they lie far from all the others."""

import numpy as np
from pydantic import Field

from panelsift.audit.profiles import Profiles
from panelsift.base.errors import quoted
from panelsift.base.groups import evenly_spaced
from panelsift.base.schema import Finding, Schema
from panelsift.preprocessing.transforms import detected
from panelsift.study.study import Study

# Of the number of features that the median sample has.
_NEARLY_EMPTY = 0.1
_OUTLYING_TIMES = 2.5
# Almost half of real studies have an outlying sample, so only one that is this far out earns a warning.
_ALARMING_TIMES = 5.0
_OUTLYING_DEVIATIONS = 6.0
_MIN_SAMPLES = 10
_MIN_FEATURES = 10
_MOST_SAMPLES = 2000
_BLOCK = 500


class EmptySample(Schema):
    sample: str
    n_detected: int


class Outlier(Schema):
    sample: str
    distance: float = Field(description="From the median profile, as a multiple of the median sample's distance")


def find_empty(study: Study, profiles: Profiles) -> list[EmptySample]:
    """Only the samples that look poor in the profiles have all their features counted."""
    in_profile = profiles.seen.sum(axis=1)
    suspects = np.flatnonzero(in_profile <= 0.5 * np.median(in_profile))
    if not len(suspects):
        return []
    usual = np.median(detected(study.raw(evenly_spaced(len(study), _BLOCK))).sum(axis=1))
    found = []
    for rows in np.split(suspects, range(_BLOCK, len(suspects), _BLOCK)):
        counts = detected(study.raw(rows)).sum(axis=1)
        empty = counts <= _NEARLY_EMPTY * usual
        if len(study.features) < _MIN_FEATURES:
            # Among a few features, zeros may well be results.
            empty &= np.isnan(study.raw(rows)).all(axis=1)
        for row, count in zip(study.rows[rows[empty]], counts[empty], strict=True):
            found.append(EmptySample(sample=study.dataset.samples[row], n_detected=count))
    return found


def find_outliers(study: Study, profiles: Profiles) -> list[Outlier]:
    """By detected values alone, so that a sample is not also called outlying for being empty."""
    common = profiles.seen.mean(axis=0) >= 0.5
    if len(study) < _MIN_SAMPLES or common.sum() < _MIN_FEATURES:
        return []
    deviations, seen = profiles.logs.compress(common, axis=1), profiles.seen.compress(common, axis=1)
    some = evenly_spaced(len(study), _MOST_SAMPLES)
    deviations -= np.sort(deviations[some], axis=0)[seen[some].sum(axis=0) // 2, np.arange(seen.shape[1])]
    np.fmax(np.abs(deviations, out=deviations), 0, out=deviations)
    weights = 1 / np.maximum(deviations.sum(axis=0) / seen.sum(axis=0), 1e-12)
    judged = np.flatnonzero(seen.sum(axis=1) >= _MIN_FEATURES / 2)
    distance = (deviations @ weights)[judged] / seen.sum(axis=1)[judged]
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
    if outliers := [item for item in outliers if item.distance >= _ALARMING_TIMES]:
        message = (
            f"Far from all the others, up to {outliers[0].distance:.1f} times the usual distance from the median "
            f"profile: {_count(len(outliers))}, {quoted(item.sample for item in outliers)}. "
            "Check for a failed run, a blank or pool, or other units."
        )
        warnings.append(Finding(code="outlying_samples", message=message))
    return warnings


def _count(n_samples: int) -> str:
    return "1 sample" if n_samples == 1 else f"{n_samples} samples"
