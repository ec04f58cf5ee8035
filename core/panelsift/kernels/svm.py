"""Linear support vector machines, one for each pair of classes, by a primal-dual interior-point method.

The problem is libsvm's: hinge loss and a free intercept. Where its SMO needs thousands of steps on labels that carry
no signal, Mehrotra's predictor-corrector needs about ten on any labels, each a solve in as many unknowns as features.
"""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from panelsift.kernels.jit import kernel
from panelsift.schema import Floats, Ints

# The duality gap at which to stop, as a share of the objective.
TOLERANCE = 1e-5
MOST_STEPS = 100
# Up to this many unknowns, the loops below are faster than a call to BLAS.
SMALL = 40


def _routine(library: str, name: str, n_arguments: int) -> Any:
    """A BLAS or LAPACK routine, linked by name so that the code which calls it can be cached."""
    add_symbol(f"panelsift_{name}", get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(f"panelsift_{name}", types.void(*[types.uintp] * n_arguments))


_dsyrk, _dpotrf = _routine("blas", "dsyrk", 10), _routine("lapack", "dpotrf", 5)
_LETTERS = np.frombuffer(b"UT", dtype=np.uint8)
_ONE_ZERO = np.array([1.0, 0.0])


@kernel
def fit_pairs(x: Floats, y: Ints, n_classes: int, width: int, c: float) -> Floats:
    """For each pair i < j, weights on the first `width` columns and then the intercept. Positive favours j."""
    planes = np.zeros((n_classes * (n_classes - 1) // 2, width + 1))
    rows, signs = np.empty(len(y), dtype=np.int64), np.empty(len(y))
    pair = 0
    for low in range(n_classes):
        for high in range(low + 1, n_classes):
            count = 0
            for row in range(len(y)):
                rows[count], signs[count] = row, 1.0 if y[row] == high else -1.0
                count += (y[row] == low) | (y[row] == high)
            _fit_pair(x, rows[:count], signs[:count], c, planes[pair])
            pair += 1
    return planes


@kernel
def duel(x: Floats, planes: Floats, n_classes: int) -> tuple[Floats, Ints]:
    """Each pair's decision value, and the class that beats every other.

    Where there is none the call is -1, or -2 - k if class k lost every duel.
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
def _fit_pair(x: Floats, rows: Ints, signs: Floats, c: float, plane: Floats) -> None:
    count, width = len(rows), len(plane) - 1
    source, source_rows, size = x, rows, width
    if width > count:
        # The Cholesky factor of the samples' inner products has the same geometry in fewer columns.
        chosen = np.empty((count, width))
        for i in range(count):
            for k in range(width):
                chosen[i, k] = x[rows[i], k]
        source, source_rows, size = np.zeros((count, count)), np.arange(count), count
        _inner_products(chosen, source)
        for i in range(count):
            source[i, i] += 1e-10 * source[i, i] + 1e-10
        _factor(source, count)
    # Padding spares the vector loops their remainders. An empty sample or feature changes no other's solution.
    z = np.zeros(((size + 4) // 4 * 4, (count + 15) // 16 * 16))
    for i in range(count):
        for k in range(size):
            z[k, i] = signs[i] * source[source_rows[i], k]
        z[size, i] = signs[i]
    solution, alpha = _interior_point(z, size, count, c)
    plane[width] = solution[size]
    if width <= count:
        for k in range(width):
            plane[k] = solution[k]
        return
    for i in range(count):
        for k in range(width):
            plane[k] += alpha[i] * signs[i] * x[rows[i], k]


@kernel
def _interior_point(z: Floats, size: int, count: int, c: float) -> tuple[Floats, Floats]:
    """Minimise |w|^2 / 2 + c sum(loss), where z' (w, b) + loss - 1 = slack, and neither loss nor slack is negative.

    `alpha` is the multiplier of the slack, and c - alpha that of the loss.
    """
    n_rows, n = z.shape
    work, unknowns, normal = np.empty((12, n)), np.zeros((2, n_rows)), np.zeros((n_rows, n_rows))
    alpha, slack, loss, weight, target, pull = work[0], work[1], work[2], work[3], work[4], work[5]
    d_alpha, d_slack, d_loss, over_alpha, over_rest, ratio = work[6], work[7], work[8], work[9], work[10], work[11]
    # Positive floats sort as their bits do, and only an integer maximum is vectorised.
    ratio_bits = ratio.view(np.int64)
    solution, change = unknowns[0], unknowns[1]
    for i in range(n):
        alpha[i], slack[i], loss[i] = c / 2, 1.0, 2.0
    infeasible = 1.0
    for _ in range(MOST_STEPS):
        gap = objective = 0.0
        for i in range(n):
            gap += alpha[i] * slack[i] + (c - alpha[i]) * loss[i]
            objective += c * loss[i] if i < count else 0.0
        for k in range(size):
            objective += solution[k] ** 2 / 2
        if gap < TOLERANCE * (objective + 1e-6 * c) and infeasible < TOLERANCE:
            break
        for i in range(n):
            both = 1 / (alpha[i] * (c - alpha[i]))
            over_alpha[i], over_rest[i] = (c - alpha[i]) * both, alpha[i] * both
        for i in range(n):
            weight[i] = 1 / (slack[i] * over_alpha[i] + loss[i] * over_rest[i])
        _weighted_products(z, weight, normal)
        for k in range(size + 1):
            normal[k, k] += 1e-13 * normal[k, k] + (1.0 if k < size else 1e-13)
        _factor(normal, size + 1)
        for i in range(n):
            d_slack[i], d_loss[i] = -slack[i], -loss[i]
        step = 0.0
        for correcting in range(2):
            # On entry, d_slack and d_loss are the changes wanted if alpha stayed as it is.
            for i in range(n):
                target[i] = d_slack[i] - d_loss[i]
                pull[i] = alpha[i] + weight[i] * target[i]
            _newton_step(z, normal, size, solution, pull, change, target)
            for i in range(n):
                d_alpha[i] = weight[i] * target[i]
            for i in range(n):
                d_slack[i] -= slack[i] * over_alpha[i] * d_alpha[i]
            for i in range(n):
                d_loss[i] += loss[i] * over_rest[i] * d_alpha[i]
            for i in range(n):
                dual = max(-d_alpha[i] * over_alpha[i], d_alpha[i] * over_rest[i])
                ratio[i] = max(dual, -min(d_slack[i] * loss[i], d_loss[i] * slack[i]) / (slack[i] * loss[i]))
            largest = 0
            for i in range(n):
                largest = max(largest, ratio_bits[i])
            ratio_bits[0] = largest
            step = min(1.0, 0.995 / ratio[0])
            if correcting:
                break
            reached = 0.0
            for i in range(n):
                moved = alpha[i] + step * d_alpha[i]
                reached += moved * (slack[i] + step * d_slack[i]) + (c - moved) * (loss[i] + step * d_loss[i])
            centre = (reached / gap) ** 3 * gap / (2 * n)
            for i in range(n):
                d_slack[i] = (centre - d_alpha[i] * d_slack[i]) * over_alpha[i] - slack[i]
            for i in range(n):
                d_loss[i] = (centre + d_alpha[i] * d_loss[i]) * over_rest[i] - loss[i]
        if not np.isfinite(change[size] + ratio[0]):
            break  # rounding has taken over, and the last point is as good as can be had
        for k in range(size + 1):
            solution[k] += step * change[k]
        for k in range(3):
            for i in range(n):
                work[k, i] += step * work[6 + k, i]
        infeasible *= 1 - step
    return solution, alpha


@kernel
def _newton_step(
    z: Floats, factor: Floats, size: int, solution: Floats, pull: Floats, change: Floats, target: Floats
) -> None:
    """Solve the normal equations for the `change` in the solution, and take its effect on each margin off `target`."""
    for k in range(0, len(z), 4):
        z0, z1, z2, z3 = z[k], z[k + 1], z[k + 2], z[k + 3]
        s0 = s1 = s2 = s3 = 0.0
        for i in range(len(pull)):
            s0, s1, s2, s3 = s0 + z0[i] * pull[i], s1 + z1[i] * pull[i], s2 + z2[i] * pull[i], s3 + z3[i] * pull[i]
        change[k], change[k + 1], change[k + 2], change[k + 3] = s0, s1, s2, s3
    for k in range(size + 1):
        total = change[k] - (solution[k] if k < size else 0.0)
        for j in range(k):
            total -= factor[k, j] * change[j]
        change[k] = total / factor[k, k]
    for k in range(size, -1, -1):
        change[k] = total = change[k] / factor[k, k]
        for j in range(k):
            change[j] -= factor[k, j] * total
    for k in range(0, len(z), 4):
        z0, z1, z2, z3 = z[k], z[k + 1], z[k + 2], z[k + 3]
        s0, s1, s2, s3 = change[k], change[k + 1], change[k + 2], change[k + 3]
        for i in range(len(target)):
            target[i] -= z0[i] * s0 + z1[i] * s1 + z2[i] * s2 + z3[i] * s3


@kernel
def _weighted_products(z: Floats, weight: Floats, out: Floats) -> None:
    """The lower triangle of z diag(weight) z', in blocks whose sixteen sums stay in registers."""
    if len(z) > SMALL:
        scaled, root = np.empty(z.shape), np.empty(len(weight))
        for i in range(len(weight)):
            root[i] = np.sqrt(weight[i])
        for k in range(len(z)):
            for i in range(len(weight)):
                scaled[k, i] = z[k, i] * root[i]
        _inner_products(scaled, out)
        return
    for k in range(0, len(z), 4):
        for j in range(0, k + 1, 4):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = 0.0
            za, zb, zc, zd, z0, z1, z2, z3 = z[k], z[k + 1], z[k + 2], z[k + 3], z[j], z[j + 1], z[j + 2], z[j + 3]
            for i in range(len(weight)):
                a, b, c, d = za[i] * weight[i], zb[i] * weight[i], zc[i] * weight[i], zd[i] * weight[i]
                a0, a1, a2, a3 = a0 + a * z0[i], a1 + a * z1[i], a2 + a * z2[i], a3 + a * z3[i]
                b0, b1, b2, b3 = b0 + b * z0[i], b1 + b * z1[i], b2 + b * z2[i], b3 + b * z3[i]
                c0, c1, c2, c3 = c0 + c * z0[i], c1 + c * z1[i], c2 + c * z2[i], c3 + c * z3[i]
                d0, d1, d2, d3 = d0 + d * z0[i], d1 + d * z1[i], d2 + d * z2[i], d3 + d * z3[i]
            out[k, j], out[k, j + 1], out[k, j + 2], out[k, j + 3] = a0, a1, a2, a3
            out[k + 1, j], out[k + 1, j + 1], out[k + 1, j + 2], out[k + 1, j + 3] = b0, b1, b2, b3
            out[k + 2, j], out[k + 2, j + 1], out[k + 2, j + 2], out[k + 2, j + 3] = c0, c1, c2, c3
            out[k + 3, j], out[k + 3, j + 1], out[k + 3, j + 2], out[k + 3, j + 3] = d0, d1, d2, d3


@kernel
def _inner_products(rows: Floats, out: Floats) -> None:
    """The lower triangle of rows rows'."""
    sizes = np.empty(2, dtype=np.int32)
    sizes[0], sizes[1] = rows.shape
    upper, one, n = _LETTERS.ctypes.data, _ONE_ZERO.ctypes.data, sizes.ctypes.data
    _dsyrk(upper, upper + 1, n, n + 4, one, rows.ctypes.data, n + 4, one + 8, out.ctypes.data, n)
    sizes[0] = 0  # keeps the array alive during the call


@kernel
def _factor(matrix: Floats, size: int) -> None:
    """Replace the lower triangle of the leading block by its Cholesky factor."""
    if size > SMALL:
        sizes = np.empty(3, dtype=np.int32)
        sizes[0], sizes[1] = size, len(matrix)
        n = sizes.ctypes.data
        _dpotrf(_LETTERS.ctypes.data, n, matrix.ctypes.data, n + 4, n + 8)
        if sizes[2]:
            matrix[0, 0] = np.nan
        return
    for k in range(size):
        for i in range(k, size):
            total = matrix[i, k]
            for j in range(k):
                total -= matrix[i, j] * matrix[k, j]
            matrix[i, k] = np.sqrt(total) if i == k else total / matrix[k, k]
