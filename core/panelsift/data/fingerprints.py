"""Recognises a sample that comes again in another file, under any id, so that no one can take it for unseen."""

import hashlib
import zlib
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from panelsift.base.schema import Floats, Ints
from panelsift.data.dataset import Dataset

_MOST_FEATURES = 2048
_SHORTLIST = 32
_VALUES_A_SKETCH = 4
# Two people can share fewer digits than this by chance.
_TELLING_DIGITS = 20


def sample_marks(dataset: Dataset, rows: Ints) -> list[set[str]]:
    """Hashes for each of these samples. Two samples that share one are the same measurement."""
    names = np.array([zlib.crc32(name.encode()) for name in dataset.features], dtype=np.uint64)
    by_name = np.argsort(names, kind="stable")
    columns = by_name[:_MOST_FEATURES]
    sketches = _sketches(dataset.values[np.ix_(rows, columns)], names[columns])
    return [{_whole(dataset, row, by_name), *sketch} for row, sketch in zip(rows.tolist(), sketches, strict=True)]


def all_marks(dataset: Dataset, rows: Ints) -> list[str]:
    return sorted(set().union(*sample_marks(dataset, rows)))


def development_marks(dataset: Dataset, rows: Ints, panel_features: Sequence[str]) -> list[str]:
    """The hashes that a model of these features keeps of the samples, at `rows` of the dataset, that made it."""
    return all_marks(dataset, rows)


def _whole(dataset: Dataset, row: int, by_name: Ints) -> str:
    """Survives the renaming of samples and features. Values that are too coarse to tell people apart need the id."""
    values = dataset.values[row]
    if _are_telling(values[:8]) or _are_telling(np.unique(values)):  # a few values usually settle it
        return dataset.fingerprints[row]
    return _digest(dataset.samples[row].encode() + np.nan_to_num(values[by_name]).tobytes())


def _are_telling(values: Floats) -> bool:
    # The leading digit says little more than which feature it is. NaN and infinity have none after it.
    decimals = (f"{abs(value):.6e}".partition(".")[2][:6].rstrip("0") for value in set(values.tolist()))
    return any(total >= _TELLING_DIGITS for total in accumulate(map(len, decimals)))


def _sketches(values: Floats, names: NDArray[np.uint64]) -> list[list[str]]:
    """A min-hash of each sample's named values, which often survives when features are added or removed.

    Each sample's rests on other features, so some of a cohort's do. Only values that no other of the samples has are
    used, which leaves out imputed constants and small counts.
    """
    with np.errstate(over="ignore"):
        keys = _mixed(names << np.uint64(32) | values.astype(np.float32).view(np.uint32))
    unusable = np.iinfo(np.uint64).max
    keys[~np.isfinite(values) | (values == 0)] = unusable
    everyone, shortlist = np.sort(keys, axis=None), np.sort(keys, axis=1)[:, :_SHORTLIST]
    shortlist[everyone.searchsorted(shortlist, "right") - everyone.searchsorted(shortlist) > 1] = unusable
    lowest = np.sort(shortlist, axis=1)[:, :_VALUES_A_SKETCH].astype("<u8")
    complete = (lowest != unusable).sum(axis=1) == _VALUES_A_SKETCH
    return [[_digest(row.tobytes())] if enough else [] for row, enough in zip(lowest, complete, strict=True)]


def _mixed(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A one-to-one scramble, after which the lowest keys are a random choice."""
    for _ in range(2):
        keys = (keys ^ keys >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return keys


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()
