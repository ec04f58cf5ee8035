"""Fills in missing values. Most are missing because they are too low to detect, so the fill is low too."""

from typing import Self

import numpy as np

from panelsift.base.schema import Floats, StoredFloats
from panelsift.preprocessing.step import Context, Step, column_medians

# How far under its lowest training value a low fill lies, in the feature's standard deviations.
_BELOW = 1.0
# Gaps count as random only on the word of this many features that have some.
_FEWEST_WITNESSES = 20


class Impute(Step):
    fill: StoredFloats

    @classmethod
    def fit(cls, x: Floats, context: Context) -> tuple[Self, Floats]:
        """A clinical variable always gets its median."""
        fill = np.fmin.reduce(x, axis=0)
        if context.fill == "low":
            from panelsift.kernels.columns import column_moments

            spread = column_moments(x)[1]
            fill = fill - _BELOW * np.where(spread > 0, spread, 1)
        if context.fill == "median":
            medians = column_medians(x)
            fill = np.where(np.isnan(medians), fill, medians)
        elif context.is_clinical.any():
            fill[context.is_clinical] = column_medians(x[:, context.is_clinical])
        step = cls(fill=np.nan_to_num(fill))
        return step, step.apply(x)

    def apply(self, x: Floats) -> Floats:
        return np.where(np.isnan(x), self.fill.astype(x.dtype), x)


def gaps_fall_at_random(measured: Floats) -> bool:
    """Whether the samples show that a missing value is no low one. Reads no label.

    Random gaps strike all features alike, where a detection limit strikes the faint ones.
    """
    missing = np.isnan(measured).mean(axis=0)
    missing = missing[missing < 1]
    if (missing > 0).sum() < _FEWEST_WITNESSES:
        return False
    return bool(missing.var() < 2 * missing.mean() * (1 - missing.mean()) / len(measured))
