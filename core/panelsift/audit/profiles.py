"""A bounded view of a study's values, on which checks of the design compare whole samples."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from panelsift.base.schema import Floats, Ints
from panelsift.preprocessing import Preprocessing, resolve_preprocessing
from panelsift.preprocessing.transforms import detected
from panelsift.study.study import Study

# More features would cost time and tell no more about whether two samples are alike.
_MAX_FEATURES = 1000
_MAX_VALUES = 1_000_000
# Enough to judge whether values are logarithms.
_INSPECTED = 64
_MIN_COHORT = 5


@dataclass(frozen=True, eq=False)
class Profiles:
    # NaN where nothing was detected.
    logs: Floats
    # Whether logarithms were taken here, so that differences are known to be in log2 units.
    in_log2: bool

    def centred(self, cohorts: Ints) -> Self:
        """Without the shifts between cohorts. One too small to show its own level gets that of all samples."""
        logs, seen = self.logs.copy(), np.isfinite(self.logs)
        for code, size in enumerate(np.bincount(cohorts)):
            rows = cohorts == code if size >= _MIN_COHORT else slice(None)
            logs[cohorts == code] -= np.nansum(self.logs[rows], axis=0) / np.maximum(seen[rows].sum(axis=0), 1)
        return replace(self, logs=logs)

    def standardized(self) -> NDArray[np.float32]:
        """The features that vary and are seen in a tenth of the samples. What was not detected counts as low."""
        logs = self.logs[:, np.isfinite(self.logs).mean(axis=0) >= 0.1]
        complete = np.fmax(logs, np.fmin.reduce(logs, axis=0))
        complete = complete[:, np.ptp(complete, axis=0) > 0]
        complete -= complete.mean(axis=0)
        return (complete / np.sqrt(np.einsum("np,np->p", complete, complete) / len(complete))).astype(np.float32)


def log_profiles(study: Study) -> Profiles:
    """Takes features at even steps in name order, so that the file's own order decides nothing."""
    values = measured_values(study)
    values = values[:, spread(values.shape[1], int(np.clip(_MAX_VALUES // len(values), 100, _MAX_FEATURES)))]
    glimpse = values[np.ix_(spread(len(values), _INSPECTED), spread(values.shape[1], 4 * _INSPECTED))]
    spec, _ = resolve_preprocessing(Preprocessing(impute="median"), glimpse, study.dataset.logged)
    if spec.transform == "none":
        return Profiles(np.where(detected(values), values, np.nan), in_log2=False)
    return Profiles(np.log2(np.where((values > 0) & (values < np.inf), values, np.nan)), in_log2=True)


def measured_values(study: Study) -> Floats:
    return study.raw()


def spread(count: int, most: int) -> Ints:
    """At most `most` positions below `count`, evenly spaced."""
    return np.arange(min(count, most)) * count // min(count, most)
