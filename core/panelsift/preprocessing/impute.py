"""Fills in missing values. Most are missing because they are too low to detect, so the fill is low too."""

from typing import Self

import numpy as np

from panelsift.base.groups import scattered
from panelsift.base.schema import Floats, StoredFloats
from panelsift.preprocessing.step import Context, Step, column_medians

# Gaps count as random only on the word of this many features and this many gaps.
_FEWEST_FEATURES, _FEWEST_GAPS = 20, 30
_MOST_SAMPLES = 1000


class Impute(Step):
    fill: StoredFloats

    @classmethod
    def fit(cls, x: Floats, context: Context) -> tuple[Self, Floats]:
        """A low fill is half the least intensity or, on another scale than log2, a standard deviation under it.

        A clinical variable always gets its median.
        """
        from panelsift.kernels.columns import column_moments, fill_gaps, least_and_gaps

        fill, gaps = least_and_gaps(x)
        takes_median = context.is_clinical | (context.fill == "median") | (gaps < context.random_gaps * len(x))
        if context.fill == "low" and not takes_median.all():
            spread = np.ones(len(fill)) if context.is_log2 else column_moments(x)[1]
            fill -= np.where(spread > 0, spread, 1)
        if takes_median.any():
            medians = column_medians(x, takes_median)
            fill[takes_median] = np.where(np.isnan(medians), fill[takes_median], medians)
        step = cls(fill=np.where(gaps < len(x), fill, 0))
        if gaps.any():
            fill_gaps(x, step.fill.astype(x.dtype))
        return step, x

    def apply(self, x: Floats) -> Floats:
        return np.where(np.isnan(x), self.fill.astype(x.dtype), x)


def share_of_random_gaps(measured: Floats) -> float:
    """The share of gaps under which a feature's are put down to chance, or 0 where gaps may be low values.

    Reads no label. A feature with more gaps than the table's usual rate explains has a reason of its own.
    """
    gaps = np.isnan(measured).sum(axis=0)
    if gaps.sum() < _FEWEST_GAPS or (usual := float(np.median(gaps))) > len(measured) / 4:
        return 0.0
    most = int(usual + 4 * usual**0.5 + 2) + 0.5
    ordinary = measured[scattered(len(measured), _MOST_SAMPLES)].compress(gaps < most, axis=1)
    return most / len(measured) if ordinary.shape[1] >= _FEWEST_FEATURES and _gaps_are_random(ordinary) else 0.0


def _gaps_are_random(measured: Floats) -> bool:
    """Correlated features tell how low the missing values were. Failing those, a detection limit cuts the low tail."""
    from panelsift.kernels.columns import column_moments, fill_gaps

    missing, (n, n_features) = np.isnan(measured), measured.shape
    if (n_gaps := missing.sum()) < _FEWEST_GAPS:
        return False
    mean, spread = column_moments(measured)
    z = (measured - mean.astype(measured.dtype)) / np.where(spread > 0, spread, 1).astype(measured.dtype)
    fill_gaps(z, np.zeros(n_features, z.dtype))
    correlations = z.T @ z / n
    np.fill_diagonal(correlations, 0)
    hints = ((z @ correlations) * missing).sum(axis=1)
    error = n**0.5 * hints.std()
    # What the hints would add up to, were every missing value one standard deviation above its feature's mean.
    unit = missing.sum(axis=0) @ ((correlations**2).sum(axis=0) - (n_features - 1) / n)
    if hints.sum() - 2 * error > -0.75 * unit and unit > error:
        return True
    n_values = z.size - n_gaps
    skew = np.vdot(z * z, z) / n_values
    return bool(hints.sum() > -3 * error and skew + 2 * (6 / n_values) ** 0.5 < 0.1)
