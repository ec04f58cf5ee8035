"""Numbers for groups of samples."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from panelsift.base.schema import Ints


def codes(items: Sequence[object]) -> Ints:
    """Number the distinct items in order of first appearance."""
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(item, len(seen)) for item in items], dtype=np.int64)


def subject_cells(y: Ints, subjects: Ints) -> tuple[Ints, Ints]:
    """A cell is a subject's samples of one class. Gives each cell's first sample, and each sample's cell."""
    _, first, cell_of = np.unique(subjects * (y.max() + 1) + y, return_index=True, return_inverse=True)
    return first, cell_of


def effective_size(subjects: Ints) -> float:
    """The number of subjects, or fewer where some have more replicates than others and so weigh more."""
    replicates = np.bincount(subjects)
    return float(replicates.sum() ** 2 / max((replicates**2).sum(), 1))


def evenly_spaced(count: int, most: int) -> Ints:
    """At most `most` positions below `count`."""
    return np.arange(min(count, most)) * count // max(min(count, most), 1)


@lru_cache(maxsize=16)
def scattered(count: int, most: int) -> Ints:
    """The same in no pattern, since even steps could meet one class alone where samples take turns."""
    positions = np.sort(np.random.default_rng(0).permutation(count)[:most])
    positions.flags.writeable = False
    return positions
