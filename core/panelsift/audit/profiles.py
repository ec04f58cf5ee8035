"""A bounded view of a study's values, on which checks of the design compare whole samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from panelsift.base.groups import evenly_spaced
from panelsift.base.schema import Bools, Floats, Ints
from panelsift.preprocessing.spec import looks_linear
from panelsift.preprocessing.transforms import detected
from panelsift.study.study import Study

Singles = NDArray[np.float32]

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

    @cached_property
    def seen(self) -> Bools:
        return ~np.isnan(self.logs)

    def centred(self, cohorts: Ints) -> Self:
        """Without the shifts between cohorts. One too small to show its own level gets that of all samples."""
        logs = self.logs.copy()
        for code, size in enumerate(np.bincount(cohorts)):
            rows = cohorts == code if size >= _MIN_COHORT else slice(None)
            logs[cohorts == code] -= np.nansum(self.logs[rows], axis=0) / np.maximum(self.seen[rows].sum(axis=0), 1)
        return replace(self, logs=logs)

    @cached_property
    def standardized(self) -> Singles:
        """The features that vary and are seen in a tenth of the samples. What was not detected counts as low."""
        low, high = np.fmin.reduce(self.logs, axis=0), np.fmax.reduce(self.logs, axis=0)
        usable = (self.seen.mean(axis=0) >= 0.1) & (high > low)
        complete = np.fmax(self.logs.compress(usable, axis=1), low[usable])
        complete -= complete.mean(axis=0)
        complete /= np.sqrt(np.einsum("np,np->p", complete, complete) / len(complete))
        return complete.astype(np.float32)


def log_profiles(study: Study) -> Profiles:
    """Takes features at even steps in name order, so that the file's own order decides nothing."""
    most = int(np.clip(_MAX_VALUES // len(study), 100, _MAX_FEATURES))
    values, logged = study.raw(columns=evenly_spaced(len(study.features), most)), study.dataset.logged
    glimpse = values[np.ix_(evenly_spaced(len(values), _INSPECTED), evenly_spaced(values.shape[1], 4 * _INSPECTED))]
    in_log2 = looks_linear(glimpse) if logged is None else not logged
    values[~detected(values) | (in_log2 & (values < 0))] = np.nan
    return Profiles(np.log2(values, out=values) if in_log2 else values, in_log2)
