"""Column statistics in one pass, summed in double precision whatever the values' own."""

import numpy as np

from panelsift.base.schema import Floats, Ints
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


@kernel
def least_and_gaps(x: Floats) -> tuple[Floats, Ints]:
    """Each column's lowest value, and how many of its values are missing."""
    least, gaps = np.full(x.shape[1], np.inf, dtype=x.dtype), np.zeros(x.shape[1], dtype=np.int32)
    for i in range(len(x)):
        row = x[i]
        for j in range(len(row)):
            least[j] = row[j] if row[j] < least[j] else least[j]
            gaps[j] += np.isnan(row[j])
    return least.astype(np.float64), gaps.astype(np.int64)


@kernel
def fill_gaps(x: Floats, fill: Floats) -> None:
    for i in range(len(x)):
        row = x[i]
        for j in range(len(row)):
            value, filler = row[j], fill[j]
            row[j] = filler if np.isnan(value) else value
