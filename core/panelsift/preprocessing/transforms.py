"""Steps that treat each sample alone, given at most a reference frozen from training."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from panelsift.base.schema import Bools, Floats, Ints

Transform = Literal["none", "log2", "log1p"]
Normalization = Literal["none", "median", "quantile", "total"]

# Samples are taken in blocks of about this many values, whose temporaries stay in the cache.
_BLOCK = 16_384


def detected(values: Floats) -> Bools:
    return np.isfinite(values) & (values != 0)


def transformed(values: Floats, transform: Transform) -> Floats:
    """A copy on the chosen scale. What has no finite logarithm is missing."""
    with np.errstate(divide="ignore", invalid="ignore"):
        result = np.array(values) if transform == "none" else (np.log2 if transform == "log2" else np.log1p)(values)
    result[np.isinf(result)] = np.nan
    return result


@dataclass(frozen=True, eq=False)
class Profiles:
    """Samples to be normalised. What each needs of itself is worked out once, for any number of training sets."""

    values: Floats
    transform: Transform
    normalize: Normalization

    def reference(self, training: Ints | slice = slice(None)) -> Floats:
        """What the training samples are like: their typical level, or their mean distribution."""
        if self.normalize == "none":
            return np.empty(0)
        if self.normalize != "quantile":
            levels = self._levels[training]
            return np.array([np.median(levels[np.isfinite(levels)]) if np.isfinite(levels).any() else 1.0])
        weights = np.zeros(len(self.values))
        weights[training] = self._distributions[:, [0, -1]][training].any(axis=1)  # an empty sample does not count
        return np.einsum("n,np->p", weights, self._distributions) / max(weights.sum(), 1)

    def normalized(self, reference: Floats, logged: bool, columns: Ints) -> Floats:
        """These columns, transformed, with each sample brought onto the reference."""
        if self.normalize == "quantile":
            return _by_block(lambda block: _between(reference, block.take(columns, axis=1)), self._positions)
        values = self.values.take(columns, axis=1)
        if self.normalize != "none":
            levels = np.where(np.isfinite(self._levels), self._levels, reference[0])[:, None]
            if logged:
                values += reference[0] - levels
            else:
                values *= reference[0] / np.where(levels > 0, levels, reference[0])
        return transformed(values, self.transform)

    @cached_property
    def _levels(self) -> Floats:
        return _by_block(_medians if self.normalize == "median" else _totals, self.values)

    @cached_property
    def _distributions(self) -> Floats:
        return _by_block(lambda block: _distributions(transformed(block, self.transform)), self.values)

    @cached_property
    def _positions(self) -> Floats:
        return _by_block(lambda block: _positions(transformed(block, self.transform)), self.values)


def medians_of_sorted(ascending: Floats) -> Floats:
    """Each row's median, where the row is sorted with its NaNs last."""
    rows, count = np.arange(len(ascending)), np.full(len(ascending), ascending.shape[1])
    if np.isnan(ascending[:, -1]).any():
        count -= np.isnan(ascending).sum(axis=1, dtype=np.int32)
    return (ascending[rows, (count - 1) // 2] + ascending[rows, count // 2]) / 2


def _by_block(function: Callable[[Floats], Floats], values: Floats) -> Floats:
    size = max(1, _BLOCK // values.shape[1])
    first = function(np.ascontiguousarray(values[:size]))
    result = np.empty((len(values), *first.shape[1:]))
    result[:size] = first
    for start in range(size, len(values), size):
        result[start : start + size] = function(np.ascontiguousarray(values[start : start + size]))
    return result


def _medians(values: Floats) -> Floats:
    """Over what was detected in each sample; NaN for an empty one."""
    return medians_of_sorted(np.sort(np.where(detected(values), values, np.nan), axis=1))


def _totals(values: Floats) -> Floats:
    finite = np.where(np.isfinite(values), values, 0.0)
    return np.where(finite.any(axis=1), finite.sum(axis=1), np.nan)


def _distributions(values: Floats) -> Floats:
    """Each sample's observed values in ascending order, stretched to the full width. Zeros for an empty sample."""
    ascending, width = np.sort(values, axis=1), values.shape[1]
    if not np.isnan(ascending[:, -1]).any():
        return ascending
    last = np.maximum((~np.isnan(ascending)).sum(axis=1, keepdims=True) - 1, 0)
    positions = np.linspace(0, 1, width) * last + width * np.arange(len(values))[:, None]
    return _between(np.where(np.isnan(ascending), 0.0, ascending).ravel(), positions)


def _positions(values: Floats) -> Floats:
    """Where each value falls in its own sample, from 0 to the width less one. Ties share their mean rank."""
    missing, width = np.isnan(values), values.shape[1]
    filled = np.where(missing, np.inf, values)  # NaN would put argsort on its slow path
    order = (filled.argsort(axis=1) + width * np.arange(len(values))[:, None]).ravel()
    ascending = filled.ravel()[order]
    is_first = np.r_[True, ascending[1:] != ascending[:-1], True]
    is_first[::width] = True
    edges = np.flatnonzero(is_first)
    ranks = np.empty(values.shape)
    ranks.ravel()[order] = np.repeat((edges[:-1] + edges[1:] - 1) / 2, np.diff(edges))
    ranks -= width * np.arange(len(values))[:, None]
    last = width - 1 - missing.sum(axis=1, keepdims=True)
    return np.where(missing, np.nan, np.where(last > 0, ranks / np.maximum(last, 1), 0.5) * (width - 1))


def _between(points: Floats, positions: Floats) -> Floats:
    """Interpolate at fractional positions. NaN stays NaN."""
    below = np.fmax(positions, 0).astype(np.int64)
    low = points.take(below, mode="clip")
    return low + (positions - below) * (points.take(below + 1, mode="clip") - low)
