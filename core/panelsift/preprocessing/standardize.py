"""Gives each column a mean of zero and a variance of one among the training samples."""

from typing import Self

import numpy as np

from panelsift.base.schema import Floats, StoredFloats
from panelsift.preprocessing.step import Context, Step

# In standard deviations. An absurd value must not overflow inside a classifier.
_FARTHEST = 1e12


class Standardize(Step):
    mean: StoredFloats
    scale: StoredFloats

    @classmethod
    def fit(cls, x: Floats, context: Context) -> tuple[Self, Floats]:
        from panelsift.kernels.columns import column_moments

        mean, spread = column_moments(np.ascontiguousarray(x))
        if (is_flat := spread == 0).any():  # differences too small to be squared count as none
            spread[is_flat] = np.where((x[:, is_flat] == mean[is_flat]).all(axis=0), 1.0, 1e300)
        step = cls(mean=mean, scale=spread)
        return step, step._scaled(x, out=x)

    def apply(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return self._scaled(x).clip(-_FARTHEST, _FARTHEST)

    def _scaled(self, x: Floats, out: Floats | None = None) -> Floats:
        scaled = np.subtract(x, self.mean.astype(x.dtype), out=out)
        scaled /= self.scale.astype(x.dtype)
        return scaled
