"""Tests every feature for a link to the time to an event, by Cox's model."""

import numpy as np

from panelsift.base.schema import Bools, Floats, Ints
from panelsift.stats.time_to_event import CoxFit


def log_hazard_ratios(
    values: Floats, time: Floats, event: Bools, subjects: Ints, adjustments: Floats
) -> tuple[Floats, Floats]:
    """Each column's log hazard ratio for one standard deviation, and its standard error. NaN where there is no test.

    `values` may hold NaN. Subjects are coded from 0 and have one outcome each; their samples are averaged.
    """
    from panelsift.kernels.cox_features import fit_features

    if subjects.max() + 1 < len(subjects):
        by_subject = np.argsort(subjects, kind="stable")
        starts = np.flatnonzero(np.diff(subjects[by_subject], prepend=-1))
        values, adjustments = (_means(part[by_subject], starts) for part in (values, adjustments))
        time, event = time[by_subject[starts]], event[by_subject[starts]]
    order = np.argsort(-time, kind="stable")
    start = CoxFit(adjustments, time, event, penalty=1e-3).weights
    tests = np.full((values.shape[1], 2), np.nan)
    features, terms = np.array(values[order].T, order="C"), np.ascontiguousarray(adjustments[order])
    fit_features(features, terms, start, time[order], event[order], tests)
    return tests[:, 0], tests[:, 1]


def _means(values: Floats, starts: Ints) -> Floats:
    """Of what is present in each run of rows. Measured from the largest value, so that a constant stays exactly so."""
    present, values = ~np.isnan(values), values - np.fmax.reduce(values, axis=0)
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(np.where(present, values, 0), starts) / np.add.reduceat(present, starts, dtype=np.int64)
