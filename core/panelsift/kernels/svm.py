"""Linear support vector machines, one for each pair of classes, by a primal-dual interior-point method.

The problem is libsvm's: hinge loss and a free intercept. Where its SMO needs thousands of steps on labels that carry
no signal, Mehrotra's predictor-corrector needs about ten on any labels, each a solve in as many unknowns as features.
Block indices are unsigned, which spares numba its check for negative ones.
"""

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from panelsift.base.schema import Floats, Ints
from panelsift.kernels.jit import kernel, machine_kernel

# The duality gap at which to stop, as a share of the objective.
TOLERANCE = 1e-4
MOST_STEPS = 100
# In this many, the primal and dual variables each go as far as they can. Equal steps are slower, but surer.
BOLD_STEPS = 15
# Up to this many values, a problem stays in the cache and the loops below are faster than BLAS.
SMALL = 32_768

# Linked by name, so that the code which calls it can be cached.
add_symbol("panelsift_dsyrk", get_cython_function_address("scipy.linalg.cython_blas", "dsyrk"))
_dsyrk = types.ExternalFunction("panelsift_dsyrk", types.void(*[types.uintp] * 10))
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
def _fit_pair(x: Floats, rows: Ints, signs: Floats, c: float, plane: Floats) -> None:
    count, width = len(rows), len(plane) - 1
    size = min(count, width)
    # Padding spares the vector loops their remainders. An empty sample or feature changes no other's solution.
    z = np.zeros(((size + 4) // 4 * 4, (count + 7) // 8 * 8))
    source = x
    if width > count:
        # The Cholesky factor of the samples' inner products has the same geometry in fewer columns.
        chosen, source = np.zeros((len(z), width)), np.zeros((len(z), len(z)))
        for i in range(count):
            for k in range(width):
                chosen[i, k] = x[rows[i], k]
        _inner_products(chosen, source)
        for i in range(len(z)):
            source[i, i] += 1e-10 * source[i, i] + 1e-10
        _factor(source)
        for i in range(count):
            for k in range(i + 1):
                z[k, i] = signs[i] * (source[i, k] if k < i else 1 / source[i, i])
    else:
        for i in range(count):
            row, sign = np.uint32(rows[i]), signs[i]
            for k in range(width):
                z[k, i] = sign * x[row, k]
    for i in range(count):
        z[size, i] = signs[i]
    solution = _interior_point(z, size, count, c)
    plane[width], solution[size] = solution[size], 0.0
    if width > count:
        _substitute_back(source, solution)
        for i in range(count):
            for k in range(width):
                plane[k] += solution[i] * x[rows[i], k]
    else:
        for k in range(width):
            plane[k] = solution[k]


@kernel
def _interior_point(z: Floats, size: int, count: int, c: float) -> Floats:
    """Minimise |w|^2 / 2 + c sum(loss), where z' (w, b) + loss - 1 = slack, and neither loss nor slack is negative.

    `alpha` is the multiplier of the slack, and c - alpha that of the loss.
    """
    n_rows, n = z.shape
    work, unknowns, normal = np.empty((11, n)), np.zeros((3, n_rows)), np.zeros((n_rows, n_rows))
    alpha, slack, loss, d_alpha, d_slack, d_loss = work[0], work[1], work[2], work[3], work[4], work[5]
    weight, over_alpha, over_rest, over_both, pull = work[6], work[7], work[8], work[9], work[10]
    scaled = np.empty((4 if z.size <= SMALL else n_rows, n))
    # Positive floats sort as their bits do, and only an integer maximum is vectorised.
    ratio = np.empty((2, n), dtype=np.float32)
    ratio_bits = ratio.view(np.int32)
    # The residual is how far w is from z alpha, and the signed sum of alpha from zero.
    solution, change, residual = unknowns[0], unknowns[1], unknowns[2]
    # The further apart the class means are, the fewer samples will hold up the margin.
    apart = 0.0
    for k in range(n_rows):
        total = 0.0
        for i in range(n):
            total += z[k, i]
        residual[k] = -total
        apart += (2 * total / max(count, 1)) ** 2
    start = c / min(2 + apart, 12)
    for k in range(n_rows):
        residual[k] *= start
    for i in range(n):
        alpha[i], slack[i], loss[i] = start, 1.0, 2.0
    for number in range(MOST_STEPS):
        gap = objective = 0.0
        for i in range(n):
            gap += alpha[i] * slack[i] + (c - alpha[i]) * loss[i]
            objective += c * loss[i] if i < count else 0.0
        doubt = gap + abs(residual[size]) * (1 + abs(solution[size]))
        for k in range(size):
            objective += solution[k] ** 2 / 2
            doubt += residual[k] ** 2 / 2
        if doubt < TOLERANCE * (objective + 1e-9):
            break
        for i in range(n):
            # One division serves four reciprocals.
            rest = c - alpha[i]
            dual, primal, mixed = alpha[i] * rest, slack[i] * loss[i], slack[i] * rest + loss[i] * alpha[i]
            inverse = 1 / (dual * primal * mixed)
            over_dual = inverse * primal * mixed
            over_alpha[i], over_rest[i] = rest * over_dual, alpha[i] * over_dual
            over_both[i], weight[i] = inverse * dual * mixed, inverse * dual * dual * primal
        if z.size <= SMALL:
            _weighted_products(z, weight, scaled, normal)
        else:
            for i in range(n):
                pull[i] = np.sqrt(weight[i])
            for k in range(n_rows):
                for i in range(n):
                    scaled[k, i] = z[k, i] * pull[i]
            _inner_products(scaled, normal)
        for k in range(n_rows):
            normal[k, k] += 1e-13 * normal[k, k] + (1e-13 if k == size else 1.0)
        _factor(normal)
        for i in range(n):
            d_slack[i], d_loss[i] = -slack[i], -loss[i]
        step = dual_step = 0.0
        for correcting in range(2):
            # On entry, d_slack and d_loss are the changes wanted if alpha stayed as it is.
            for i in range(n):
                d_alpha[i] = d_slack[i] - d_loss[i]
                pull[i] = alpha[i] + weight[i] * d_alpha[i]
            _substitute_forward(z, pull, normal, size, solution, change)
            _substitute_back(normal, change)
            _subtract_margins(z, change, d_alpha)
            for i in range(n):
                d_alpha[i] = da = weight[i] * d_alpha[i]
                falling, rising = -da * over_alpha[i], da * over_rest[i]
                d_slack[i] = ds = d_slack[i] + slack[i] * falling
                d_loss[i] = dl = d_loss[i] + loss[i] * rising
                ratio[0, i] = -min(ds * loss[i], dl * slack[i]) * over_both[i]
                ratio[1, i] = max(falling, rising)
            largest = dual_largest = np.int32(0)
            for i in range(n):
                largest, dual_largest = max(largest, ratio_bits[0, i]), max(dual_largest, ratio_bits[1, i])
            ratio_bits[0, 0], ratio_bits[1, 0] = largest, dual_largest
            step, dual_step = min(1.0, 0.99 / ratio[0, 0]), min(1.0, 0.99 / ratio[1, 0])
            if number >= BOLD_STEPS:
                step = dual_step = min(step, dual_step)
            if correcting:
                break
            reached = 0.0
            for i in range(n):
                moved = alpha[i] + dual_step * d_alpha[i]
                reached += moved * (slack[i] + step * d_slack[i]) + (c - moved) * (loss[i] + step * d_loss[i])
            centre = (reached / gap) ** 3 * gap / (2 * n)
            for i in range(n):
                d_slack[i] = (centre - d_alpha[i] * d_slack[i]) * over_alpha[i] - slack[i]
                d_loss[i] = (centre + d_alpha[i] * d_loss[i]) * over_rest[i] - loss[i]
        if not np.isfinite(change[0] + ratio[0, 0] + ratio[1, 0]):
            break  # rounding has taken over, and the last point is as good as can be had
        for k in range(size + 1):
            solution[k] += step * change[k]
            residual[k] += (step - dual_step) * change[k] * (k < size) - dual_step * residual[k]
        for i in range(n):
            alpha[i] += dual_step * d_alpha[i]
            slack[i] += step * d_slack[i]
            loss[i] += step * d_loss[i]
    return solution


@kernel
def _substitute_forward(z: Floats, pull: Floats, factor: Floats, size: int, solution: Floats, change: Floats) -> None:
    """Solve factor change = z pull - w."""
    for block in range(len(z) // 4):
        k = np.uint32(4 * block)
        a = b = c = d = 0.0
        for i in range(len(pull)):
            p = pull[i]
            a, b, c, d = a + z[k, i] * p, b + z[k + 1, i] * p, c + z[k + 2, i] * p, d + z[k + 3, i] * p
        for j in range(k):
            p = change[j]
            a, b, c, d = (
                a - factor[k, j] * p,
                b - factor[k + 1, j] * p,
                c - factor[k + 2, j] * p,
                d - factor[k + 3, j] * p,
            )
        change[k], change[k + 1], change[k + 2], change[k + 3] = a, b, c, d
        for row in range(4):
            total = change[k + row] - (0.0 if k + row == size else solution[k + row])
            for j in range(row):
                total -= factor[k + row, k + j] * change[k + j]
            change[k + row] = total * factor[k + row, k + row]


@kernel
def _subtract_margins(z: Floats, change: Floats, target: Floats) -> None:
    for block in range(len(z) // 4):
        k = np.uint32(4 * block)
        a, b, c, d = change[k], change[k + 1], change[k + 2], change[k + 3]
        for i in range(len(target)):
            target[i] -= z[k, i] * a + z[k + 1, i] * b + z[k + 2, i] * c + z[k + 3, i] * d


@kernel
def _substitute_back(factor: Floats, v: Floats) -> None:
    """Replace v by the solution of factor' x = v."""
    for block in range(len(v) // 4):
        k = np.uint32(len(v) - 4 - 4 * block)
        d = v[k + 3] * factor[k + 3, k + 3]
        c = (v[k + 2] - factor[k + 3, k + 2] * d) * factor[k + 2, k + 2]
        b = (v[k + 1] - factor[k + 3, k + 1] * d - factor[k + 2, k + 1] * c) * factor[k + 1, k + 1]
        a = (v[k] - factor[k + 3, k] * d - factor[k + 2, k] * c - factor[k + 1, k] * b) * factor[k, k]
        v[k], v[k + 1], v[k + 2], v[k + 3] = a, b, c, d
        for j in range(k):
            v[j] -= factor[k, j] * a + factor[k + 1, j] * b + factor[k + 2, j] * c + factor[k + 3, j] * d


@kernel
def _weighted_products(z: Floats, weight: Floats, scaled: Floats, out: Floats) -> None:
    """The lower triangle of z diag(weight) z', in blocks whose eight sums stay in registers."""
    for block in range(len(z) // 4):
        k = np.uint32(4 * block)
        for i in range(len(weight)):
            p = weight[i]
            scaled[0, i], scaled[1, i] = z[k, i] * p, z[k + 1, i] * p
            scaled[2, i], scaled[3, i] = z[k + 2, i] * p, z[k + 3, i] * p
        for half in range(2 * block + 2):
            j = np.uint32(2 * half)
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = 0.0
            for i in range(len(weight)):
                p, q, a, b, c, d = z[j, i], z[j + 1, i], scaled[0, i], scaled[1, i], scaled[2, i], scaled[3, i]
                a0, b0, c0, d0 = a0 + a * p, b0 + b * p, c0 + c * p, d0 + d * p
                a1, b1, c1, d1 = a1 + a * q, b1 + b * q, c1 + c * q, d1 + d * q
            out[k, j], out[k + 1, j], out[k + 2, j], out[k + 3, j] = a0, b0, c0, d0
            out[k, j + 1], out[k + 1, j + 1], out[k + 2, j + 1], out[k + 3, j + 1] = a1, b1, c1, d1


@machine_kernel
def _inner_products(rows: Floats, out: Floats) -> None:
    """The lower triangle of rows rows'."""
    sizes = np.empty(2, dtype=np.int32)
    sizes[0], sizes[1] = rows.shape
    upper, one, n = _LETTERS.ctypes.data, _ONE_ZERO.ctypes.data, sizes.ctypes.data
    _dsyrk(upper, upper + 1, n, n + 4, one, rows.ctypes.data, n + 4, one + 8, out.ctypes.data, n)
    sizes[0] = 0  # keeps the array alive during the call


@kernel
def _factor(m: Floats) -> None:
    """Replace the lower triangle by its Cholesky factor, with reciprocals on the diagonal. Four columns at a time."""
    for block in range(len(m) // 4):
        k = np.uint32(4 * block)
        for half in range(2 * block, len(m) // 2):
            i = np.uint32(2 * half)
            a0, b0, c0, d0 = m[i, k], m[i, k + 1], m[i, k + 2], m[i, k + 3]
            a1, b1, c1, d1 = m[i + 1, k], m[i + 1, k + 1], m[i + 1, k + 2], m[i + 1, k + 3]
            for j in range(k):
                p, q, a, b, c, d = m[i, j], m[i + 1, j], m[k, j], m[k + 1, j], m[k + 2, j], m[k + 3, j]
                a0, b0, c0, d0 = a0 - a * p, b0 - b * p, c0 - c * p, d0 - d * p
                a1, b1, c1, d1 = a1 - a * q, b1 - b * q, c1 - c * q, d1 - d * q
            m[i, k], m[i, k + 1], m[i, k + 2], m[i, k + 3] = a0, b0, c0, d0
            m[i + 1, k], m[i + 1, k + 1], m[i + 1, k + 2], m[i + 1, k + 3] = a1, b1, c1, d1
        r0 = 1 / np.sqrt(m[k, k])
        l10, l20, l30 = m[k + 1, k] * r0, m[k + 2, k] * r0, m[k + 3, k] * r0
        r1 = 1 / np.sqrt(m[k + 1, k + 1] - l10 * l10)
        l21, l31 = (m[k + 2, k + 1] - l20 * l10) * r1, (m[k + 3, k + 1] - l30 * l10) * r1
        r2 = 1 / np.sqrt(m[k + 2, k + 2] - l20 * l20 - l21 * l21)
        l32 = (m[k + 3, k + 2] - l30 * l20 - l31 * l21) * r2
        r3 = 1 / np.sqrt(m[k + 3, k + 3] - l30 * l30 - l31 * l31 - l32 * l32)
        for row in range(4 * block, len(m)):
            i = np.uint32(row)
            m[i, k] = a = m[i, k] * r0
            m[i, k + 1] = b = (m[i, k + 1] - a * l10) * r1
            m[i, k + 2] = c = (m[i, k + 2] - a * l20 - b * l21) * r2
            m[i, k + 3] = (m[i, k + 3] - a * l30 - b * l31 - c * l32) * r3
        m[k, k], m[k + 1, k + 1], m[k + 2, k + 2], m[k + 3, k + 3] = r0, r1, r2, r3
