"""The SNIP baseline of a spectrum. pybaselines, its oracle in the tests, would take longer than all other steps."""

import numpy as np
from numpy.typing import NDArray

from panelsift.kernels.jit import kernel

Singles = NDArray[np.float32]


@kernel
def clip_peaks(values: Singles, half_window: int) -> Singles:
    """Lower each point to the mean of its two neighbours, at a distance that shrinks to 1."""
    # Each round writes over all that earlier rounds changed, so two buffers can take turns.
    current, following = values.copy(), values.copy()
    for reach in range(min(half_window, (len(values) - 1) // 2), 0, -1):
        _clip(current[: -2 * reach], current[reach:-reach], current[2 * reach :], following[reach:-reach])
        current, following = following, current
    return current


@kernel
def _clip(left: Singles, middle: Singles, right: Singles, clipped: Singles) -> None:
    for point in range(len(clipped)):
        own, mean = middle[point], np.float32(0.5) * (left[point] + right[point])
        clipped[point] = mean if mean < own else own
