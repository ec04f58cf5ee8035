"""Steps that treat each sample alone, given at most a reference frozen from training."""

from typing import Literal

import numpy as np

from panelsift.schema import Floats

Transform = Literal["none", "log2", "log1p"]
Normalization = Literal["none", "median", "quantile", "total"]


def transformed(values: Floats, transform: Transform) -> Floats:
    """A copy on the chosen scale. What has no finite logarithm is missing."""
    with np.errstate(divide="ignore", invalid="ignore"):
        result = np.array(values) if transform == "none" else (np.log2 if transform == "log2" else np.log1p)(values)
    result[np.isinf(result)] = np.nan
    return result


def fit_reference(values: Floats, transform: Transform, normalize: Normalization) -> Floats:
    """What the training samples are like: their typical level, or their mean distribution."""
    if normalize == "none":
        return np.empty(0)
    if normalize != "quantile":
        levels = _levels(values, normalize)
        return np.array([np.median(levels[np.isfinite(levels)]) if np.isfinite(levels).any() else 1.0])
    grid = np.linspace(0, 1, values.shape[1])
    total, count = np.zeros(len(grid)), 0
    for row in np.sort(transformed(values, transform), axis=1):
        observed = row[~np.isnan(row)]
        if observed.any():
            total += observed if len(observed) == len(grid) else _at_quantiles(observed, grid)
            count += 1
    return total / max(count, 1)


def normalized(
    values: Floats, transform: Transform, normalize: Normalization, reference: Floats, logged: bool
) -> Floats:
    """Transform the samples and bring each onto the reference."""
    if normalize in ("median", "total"):
        levels = _levels(values, normalize)[:, None]
        levels = np.where(np.isfinite(levels), levels, reference[0])
        if logged:
            return transformed(values - levels + reference[0], transform)
        return transformed(values * (reference[0] / np.where(levels > 0, levels, reference[0])), transform)
    result = transformed(values, transform)
    if normalize == "quantile":
        for row in result:
            _map_onto(row, reference)
    return result


def _levels(values: Floats, normalize: Normalization) -> Floats:
    """Each sample's median or total over what was detected in it; NaN for an empty sample."""
    summary = np.median if normalize == "median" else np.sum
    detected = (row[np.isfinite(row) & (row != 0)] for row in values)
    return np.array([summary(row) if len(row) else np.nan for row in detected])


def _at_quantiles(ascending: Floats, quantiles: Floats) -> Floats:
    return np.interp(quantiles * (len(ascending) - 1), np.arange(len(ascending)), ascending)


def _map_onto(row: Floats, reference: Floats) -> None:
    """Give each observed value the reference's value at the same quantile. Ties share their mean rank."""
    observed = ~np.isnan(row)
    _, which, counts = np.unique(row[observed], return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts + 1) / 2
    quantiles = ranks / (len(which) - 1) if len(which) > 1 else np.full(len(which), 0.5)
    row[observed] = _at_quantiles(reference, quantiles)[which]
