"""Column statistics in one pass, summed in double precision whatever the values' own."""

import numpy as np

from panelsift.base.schema import Floats
from panelsift.kernels.jit import kernel


@kernel
def column_moments(x: Floats) -> tuple[Floats, Floats]:
    """The mean and standard deviation of the values that are present. A constant column's are exact."""
    width = x.shape[1]
    origin, counts, sums, squares = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    for j in range(width):
        for i in range(len(x)):
            if not np.isnan(x[i, j]):
                origin[j] = x[i, j]
                break
    for i in range(len(x)):
        row = x[i]
        for j in range(width):
            offset = row[j] - origin[j]
            is_present = not np.isnan(offset)
            offset = offset if is_present else 0.0
            counts[j] += is_present
            sums[j] += offset
            squares[j] += offset * offset
    for j in range(width):
        mean = sums[j] / max(counts[j], 1.0)
        origin[j] += mean
        squares[j] = np.sqrt(max(squares[j] / max(counts[j], 1.0) - mean * mean, 0.0))
    return origin, squares
