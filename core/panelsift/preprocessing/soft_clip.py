"""Flattens each marker's extremes, so that a few outliers cannot carry a panel."""

from typing import Literal, Self

import numpy as np
from pydantic import Field

from panelsift.base.schema import Floats, StoredFloats
from panelsift.preprocessing.standardize import Standardize
from panelsift.preprocessing.step import Context, Step, column_medians

# In standard deviations.
_WIDTH = 1.5


class SoftClip(Step):
    """(tanh((x - centre) / width) - mean) / scale"""

    type: Literal["soft_clip"] = "soft_clip"
    centre: StoredFloats
    width: StoredFloats = Field(description="0 for a clinical variable, which is left as it is")
    mean: StoredFloats
    scale: StoredFloats

    @classmethod
    def fit(cls, x: Floats, context: Context) -> tuple[Self, Floats]:
        centre, width = column_medians(x), np.where(context.is_clinical, 0.0, _WIDTH)
        scaling, scaled = Standardize.fit(_clipped(x, centre, width), context)
        return cls(centre=centre, width=width, mean=scaling.mean, scale=scaling.scale), scaled

    def apply(self, x: Floats) -> Floats:
        return Standardize(mean=self.mean, scale=self.scale).apply(_clipped(x.copy(), self.centre, self.width))


def _clipped(x: Floats, centre: Floats, width: Floats) -> Floats:
    """In place."""
    clinical = x[:, width == 0]
    x -= centre.astype(x.dtype)
    x /= np.where(width > 0, width, 1).astype(x.dtype)
    np.tanh(x, out=x)
    x[:, width == 0] = clinical
    return x
