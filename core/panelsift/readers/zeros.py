"""Zeros that stand for missing values in a table of logarithms."""

from dataclasses import replace

import numpy as np

from panelsift.base.schema import Floats
from panelsift.data.dataset import Dataset
from panelsift.preprocessing.spec import LARGEST_LOG, looks_linear
from panelsift.preprocessing.transforms import detected
from panelsift.readers.notes import Notes

INSPECTED_FEATURES = 500
MIN_VALUES = 10
# Log ratios, NPX and logged counts come nearer to zero than this. Logged intensities do not, even in base 10.
LEAST_LOG = 3.0
# In standard deviations of a feature's other values.
LEAST_GAP = 4.0
# Leaves room for a few clinical measurements among the proteins.
LEAST_SHARE = 0.8


def with_false_zeros_flagged(dataset: Dataset, notes: Notes) -> Dataset:
    """No transform is applied to logarithms, so a zero among values near 25 would count as 33 million times less."""
    values = dataset.values
    if (
        dataset.logged is False
        or dataset.format == "olink"
        or dataset.summary
        or not _are_logged_intensities(values, dataset.logged)
    ):
        return dataset
    zeros = values == 0
    if not zeros.any():
        # A model of these values may yet be sent a zero.
        return replace(dataset, zeros_missing=True)
    if not zeros[:, np.fmin.reduce(values, axis=0, where=~zeros, initial=np.inf) >= LEAST_LOG].any():
        return dataset
    notes.warn(
        "zeros_as_missing",
        f"The values look like logarithms and lie far above zero, so the zeros among them ({zeros.sum():,}) were read "
        "as missing. If the values are no logarithms, set `logged` to false.",
    )
    return replace(dataset, zeros_missing=True, below_limit=True)


def _are_logged_intensities(values: Floats, logged: bool | None) -> bool:
    values = values[:, :: max(1, values.shape[1] // INSPECTED_FEATURES)]
    seen = detected(values)
    if seen.sum() < MIN_VALUES:
        return False
    values = np.where(seen, values, np.nan)[:, seen.any(axis=0)]
    lowest = np.nanmin(values, axis=0)
    like_logs = (lowest >= LEAST_LOG) & (np.nanmax(values, axis=0) < LARGEST_LOG)
    if like_logs.mean() < LEAST_SHARE:
        return False
    far = lowest[like_logs] >= LEAST_GAP * np.nanstd(values[:, like_logs], axis=0)
    if far.mean() < LEAST_SHARE:
        return False
    are_counts = not (values % 1 > 0).any()
    return bool(logged) or not (are_counts or looks_linear(values))
