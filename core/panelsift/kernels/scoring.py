"""Scores samples one by one. BLAS rounds a row differently by its place in the batch; these loops never do."""

import numpy as np

from panelsift.base.schema import Floats, Ints
from panelsift.kernels.jit import kernel

# A tile of this many features by this many outputs stays in the cache while every sample passes.
FEATURE_TILE, OUTPUT_TILE = 64, 512


@kernel
def accumulate(x: Floats, table: Floats, widths: Ints, squared_distance: bool) -> Floats:
    """`x @ table`, or the squared distances to the table's columns, over the first features: a matrix a width."""
    out = np.zeros((len(widths), len(x), table.shape[1]))
    done = 0
    for level in range(len(widths)):
        if level:
            previous, current = out[level - 1].ravel(), out[level].ravel()
            for j in range(len(current)):
                current[j] = previous[j]
        for first in range(done, widths[level], FEATURE_TILE):
            last = min(first + FEATURE_TILE, widths[level])
            for start in range(0, table.shape[1], OUTPUT_TILE):
                tile = slice(start, start + OUTPUT_TILE)
                for row in range(len(x)):
                    sums = out[level, row, tile]
                    for k in range(first, last - 3, 4):
                        a, b, c, d = x[row, k], x[row, k + 1], x[row, k + 2], x[row, k + 3]
                        ta, tb, tc, td = table[k, tile], table[k + 1, tile], table[k + 2, tile], table[k + 3, tile]
                        if squared_distance:
                            for j in range(len(sums)):
                                sums[j] += (a - ta[j]) ** 2 + (b - tb[j]) ** 2 + (c - tc[j]) ** 2 + (d - td[j]) ** 2
                        else:
                            for j in range(len(sums)):
                                sums[j] += a * ta[j] + b * tb[j] + c * tc[j] + d * td[j]
                    for k in range(last - (last - first) % 4, last):
                        a, ta = x[row, k], table[k, tile]
                        for j in range(len(sums)):
                            sums[j] += (a - ta[j]) ** 2 if squared_distance else a * ta[j]
        done = widths[level]
    return out


@kernel
def neighbour_shares(distances: Floats, labels: Ints, n_classes: int, k: int) -> Floats:
    """The votes of the k nearest, and one more that is shared in inverse proportion to each class's least distance."""
    shares = np.zeros((len(distances), n_classes))
    nearest, voters, closest = np.empty(k), np.zeros(k, dtype=np.int64), np.empty(n_classes)
    for row in range(len(distances)):
        nearest[:], closest[:], reach = np.inf, 1e300, np.inf
        for point in range(len(labels)):
            distance = distances[row, point]
            if distance >= reach:
                continue
            closest[labels[point]] = min(closest[labels[point]], distance)
            if distance < nearest[k - 1]:
                place = k - 1
                while place and distance < nearest[place - 1]:
                    nearest[place], voters[place] = nearest[place - 1], voters[place - 1]
                    place -= 1
                nearest[place], voters[place] = distance, labels[point]
            reach = nearest[k - 1]
            for code in range(n_classes):
                reach = max(reach, closest[code])
        total = 0.0
        for code in range(n_classes):
            closest[code] = 1 / (max(closest[code], 0.0) + 1e-9)
            total += closest[code]
        for code in range(n_classes):
            shares[row, code] = closest[code] / total / (k + 1)
        for place in range(k):
            shares[row, voters[place]] += 1 / (k + 1)
    return shares


@kernel
def pairwise_decisions(x: Floats, planes: Floats, n_classes: int) -> tuple[Floats, Ints]:
    """Each pair's decision value, and the class that beats every other.

    Where there is none the call is -1, or -2 - k if class k lost to every other.
    """
    width = planes.shape[1] - 1
    values, calls = np.empty((len(x), len(planes))), np.empty(len(x), dtype=np.int64)
    wins = np.empty(n_classes, dtype=np.int64)
    for row in range(len(x)):
        wins[:] = 0
        pair = 0
        for low in range(n_classes):
            for high in range(low + 1, n_classes):
                value = planes[pair, width]
                for k in range(width):
                    value += planes[pair, k] * x[row, k]
                values[row, pair] = value
                wins[high if value > 0 else low] += 1
                pair += 1
        calls[row] = -1
        for code in range(n_classes):
            if wins[code] == n_classes - 1:
                calls[row] = code
            elif wins[code] == 0 and calls[row] < 0:
                calls[row] = -2 - code
    return values, calls


@kernel
def forest_shares(x: Floats, roots: Ints, feature: Ints, threshold: Floats, children: Ints, leaves: Floats) -> Floats:
    """The mean over trees of the class shares in the leaf that each sample reaches."""
    shares = np.zeros((len(x), leaves.shape[1]))
    for root in roots:
        for row in range(len(x)):
            node = root
            while node >= 0:
                # The trees were grown on single-precision values.
                node = children[node, 0 if np.float32(x[row, feature[node]]) <= threshold[node] else 1]
            for code in range(leaves.shape[1]):
                shares[row, code] += leaves[-1 - node, code] / len(roots)
    return shares
