"""Hashes of a sample's values that stay the same when the values are rounded, renamed or put in another order.

A sample's signature is its few largest values among some features. It is hashed after rounding, as coarsely as still
tells it from other people's, so a copy that was rounded less coarsely gives the same hash.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from panelsift.base.schema import Floats, Ints

Hashes = NDArray[np.uint64]

_SIGNATURE_LENGTH = 8
# People round to significant digits or to decimals, so there is a ladder of roundings for each, coarsest first.
_DIGITS, _DECIMALS = np.arange(2, 7), np.arange(5)
LADDERS = (range(len(_DIGITS)), range(len(_DIGITS), len(_DIGITS) + len(_DECIMALS)))


@dataclass(frozen=True, eq=False)
class Signatures:
    # A row a sample, ascending. A missing value is a zero, since files write it either way.
    values: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Reorders `values` within each row."""
        values[~(np.abs(values) < 1e30)] = 0
        if values.shape[1] > _SIGNATURE_LENGTH:
            values.partition(-_SIGNATURE_LENGTH, axis=1)
        return cls(np.sort(values[:, -_SIGNATURE_LENGTH:], axis=1))

    @cached_property
    def hashes(self) -> Hashes:
        """A row a rounding, and a column a sample."""
        rounded = np.rint(self.values / self._steps)
        # Single precision makes one number of 99.6 and 100.4 at two digits, which were rounded in different steps.
        rounded[LADDERS[0]] = (rounded[LADDERS[0]] * self._steps[LADDERS[0]]).astype(np.float32)
        hashes = mixed(np.arange(1, len(rounded) + 1, dtype=np.uint64))[:, None]
        for column in np.moveaxis(rounded + 0.0, 2, 0):  # adding zero turns -0.0 into 0.0
            hashes = mixed(hashes ^ column.view(np.uint64))
        return hashes

    def rarer_than(self, chance: float, ladder: range, finer: int = 0) -> tuple[Ints, Hashes]:
        """Each sample's hash at the coarsest rounding at which another person has at most this chance to share it.

        Also gives the positions of the samples that have one. `finer` takes a rounding further up the ladder.
        """
        rare = self._chances[ladder] < chance
        samples = np.flatnonzero(rare.any(axis=0))
        roundings = np.minimum(ladder.start + rare.argmax(axis=0)[samples] + finer, ladder[-1])
        return samples, self.hashes[roundings, samples]

    @cached_property
    def _steps(self) -> Floats:
        magnitudes = 10 ** np.floor(np.log10(np.maximum(np.abs(self.values), 1e-30)))
        by_digits = magnitudes * 10.0 ** (1 - _DIGITS)[:, None, None]
        return np.concatenate([by_digits, np.ones_like(self.values) * 10.0 ** -_DECIMALS[:, None, None]])

    @cached_property
    def _chances(self) -> Floats:
        """That another person of the same population shares each hash: the product of the chances for each value."""
        n_samples, length = self.values.shape
        if n_samples < 3:
            return np.ones(self._steps.shape[:2])
        ranks, density, tied = (np.column_stack(part) for part in zip(*map(_crowding, self.values.T), strict=True))
        # A value that follows from the earlier ones says less. This is the share of its spread that is its own.
        centred = ranks - ranks.mean(axis=0)
        own = np.zeros(length)
        own[:n_samples] = np.abs(np.linalg.qr(centred).R.diagonal())
        own /= np.maximum(np.linalg.norm(centred, axis=0), 1)
        # Rounding more finely than the values were written makes nothing rarer.
        gaps = np.diff(np.sort(self.values, axis=0), axis=0)
        steps = np.maximum(self._steps, gaps[gaps > 0].min(initial=1e30))
        return np.minimum(np.maximum(density * steps, tied) / np.maximum(own, 1e-30), 1).prod(axis=2)


def _crowding(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Each value's rank, the density of values about it, and the chance of meeting exactly it again."""
    levels, level_of, counts = np.unique(values, return_inverse=True, return_counts=True)
    ascending, n = np.repeat(levels, counts), len(values)
    ranks = np.cumsum(counts) - (counts + 1) // 2
    # Of the two sides the denser counts, so that an outlier on the other does not make ordinary values look rare.
    edges = np.clip(ranks + np.array([[-1], [1]]) * int(np.sqrt(n)), 0, n - 1)
    density = (np.abs(edges - ranks) / n / np.maximum(np.abs(ascending[edges] - levels), 1e-100)).max(axis=0)
    # Someone who is unusual in one value is often so in all, so none counts as rarer than a usual one.
    density = np.maximum(density, np.median(density[level_of]))
    # Good and Turing's estimate: a value that was seen once is as common as the values seen twice suggest.
    lone = 2 * (counts == 2).sum() / max((counts == 1).sum(), 1)
    tied = np.where(counts > 1, counts, min(lone, 1)) / n
    # What is missing, or at a limit of the assay, says nothing: failed runs are like that in every feature at once.
    tied[(levels == 0) | ((counts > 1) & np.isin(levels, levels[[0, -1]]))] = 1
    return ranks[level_of].astype(np.float64), density[level_of], tied[level_of]


def mixed(keys: Hashes) -> Hashes:
    """A one-to-one scramble of 64 bits. Stored hashes depend on it, so it must never change."""
    for _ in range(2):
        keys = (keys ^ keys >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return keys
