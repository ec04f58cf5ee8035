"""Ranks features and standardises the chosen ones, reading the training rows in place."""

import numpy as np

from panelsift.base.schema import Bools, Floats, Ints
from panelsift.kernels.jit import kernel


@kernel
def ranking_keys(values: Floats, rows: Ints, y: Ints, n_classes: int, eligible: Bools) -> Ints:
    """Keys that sort the eligible columns by falling F and then by position, which their lower 32 bits hold.

    `y` has an entry for every row of `values`, negative for one that takes no part.
    """
    width = values.shape[1]
    members, counts = np.empty((n_classes, len(rows) + 3), dtype=np.int64), np.zeros(n_classes, dtype=np.int64)
    first = rows[0]
    for row in rows:
        if y[row] >= 0:
            members[y[row], counts[y[row]]] = first = row
            counts[y[row]] += 1
    # Measured from one of the rows, a constant column is exactly zero, and that row pads a group of four for nothing.
    origin, work = values[first], np.zeros((4, width))
    sums, total, squares, between = work[0], work[1], work[2], work[3]
    n = 0
    for code in range(n_classes):
        count = counts[code]
        n += count
        members[code, count : count + 3] = first
        for i in range(0, count, 4):
            ra, rb = values[members[code, i]], values[members[code, i + 1]]
            rc, rd = values[members[code, i + 2]], values[members[code, i + 3]]
            for j in range(width):
                a, b, c, d = ra[j] - origin[j], rb[j] - origin[j], rc[j] - origin[j], rd[j] - origin[j]
                sums[j] += a + b + c + d
                squares[j] += a * a + b * b + c * c + d * d
        for j in range(width):
            between[j] += sums[j] ** 2 / max(count, 1)
            total[j] += sums[j]
            sums[j] = 0
    # F rises with the share of variance that lies between classes. In single precision, identical columns tie.
    shares = np.zeros(width, dtype=np.float32)
    for j in range(width):
        if squares[j] > 0:
            shares[j] = 1e-30 + max(between[j] - total[j] ** 2 / n, 0.0) / (squares[j] - total[j] ** 2 / n)
    bits, keys, n_eligible = shares.view(np.int32), np.empty(width, dtype=np.int64), 0
    for j in range(width):
        keys[n_eligible] = (-np.int64(bits[j]) << 32) + j
        n_eligible += eligible[j]
    return keys[:n_eligible]


@kernel
def standardized(values: Floats, columns: Ints, width: int, training: Ints, held_out: Ints) -> tuple[Floats, Floats]:
    """Both sets of rows on the training rows' mean and standard deviation. Zeros fill the columns up to `width`."""
    n = len(training)
    x, work = np.zeros((n + len(held_out), width)), np.zeros((2, width))
    mean, scale, origin = work[0], work[1], values[training[0]]
    for i in range(len(x)):
        row = values[training[i] if i < n else held_out[i - n]]
        for j in range(len(columns)):
            column = np.uint64(columns[j])
            x[i, j] = row[column] - origin[column]
    for i in range(n):
        for j in range(width):
            mean[j] += x[i, j]
            scale[j] += x[i, j] ** 2
    for j in range(width):
        mean[j] /= n
        scale[j] = 1 / np.sqrt(scale[j] / n - mean[j] ** 2) if scale[j] > 0 else 1.0
    for i in range(len(x)):
        for j in range(width):
            x[i, j] = (x[i, j] - mean[j]) * scale[j]
    return x[:n], x[n:]


@kernel
def group_means(values: Floats, groups: Ints, n_groups: int) -> Floats:
    """The mean row of each group. A running mean keeps a constant exact."""
    means, counts = np.empty((n_groups, values.shape[1])), np.zeros(n_groups)
    for i in range(len(values)):
        counts[groups[i]] += 1
        mean, row, count = means[groups[i]], values[i], counts[groups[i]]
        for j in range(len(row)):
            mean[j] = row[j] if count == 1 else mean[j] + (row[j] - mean[j]) / count
    return means


@kernel
def mark_frequent(seen: Bools, rows: Ints, needed: float, places: Ints, marks: Bools) -> None:
    """Set `marks[places[j]]` for each column j that is true in at least `needed` of these rows."""
    counts = np.zeros(seen.shape[1], dtype=np.int32)
    for row in rows:
        flags = seen[row]
        for j in range(len(counts)):
            counts[j] += flags[j]
    for j in range(len(counts)):
        marks[places[j]] |= counts[j] >= needed
