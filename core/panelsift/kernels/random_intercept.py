"""REML fits of a linear model with one random intercept a subject, and Satterthwaite's test of its last factor.

With `ratio` the subject variance over the residual variance, the weighted Gram matrix of [design, response] is
`within + sum(between[size] / (1 + size * ratio))` over the distinct subject sizes. So after one pass over the samples,
a step of the fit costs one small Cholesky factorisation, however many samples there are.
"""

import numpy as np

from panelsift.base.schema import Floats, Ints
from panelsift.kernels.jit import kernel

# Values of log(1 + largest size * ratio). The likelihood can have two maxima, so Newton starts from the best of these.
_GRID = np.array([0.0, 0.2, 0.5, 1.0, 1.5, 2.2, 3.0, 4.0, 5.5, 7.5, 10.0, 14.0, 19.0, 25.0, 31.0, 38.0])
_BELOW_ZERO = np.array([-14.0, -10.0, -7.0, -5.0, -3.5, -2.2, -1.2, -0.5, 0.0])
# The least residual sum of squares, as a share of the total, so that identical replicates have a finite optimum.
_LEAST_RESIDUAL = 1e-12


@kernel
def fit_features(
    features: Floats,
    design: Floats,
    n_classes: int,
    unit_starts: Ints,
    subject_starts: Ints,
    tests: Floats,
    means: Floats,
) -> None:
    """Fit each row of `features`, whose samples are sorted by subject and then by unit.

    A unit is a run of samples that are averaged into one observation, and `subject_starts` counts in units. The last
    columns of `design` mark the classes. A testable feature's row of `tests` gets F, df1, df2, the subject variance and
    the residual variance, and its row of `means` the class means.
    """
    first_class = design.shape[1] - n_classes
    units = np.zeros((len(unit_starts) - 1, design.shape[1] + 1))
    sizes = np.zeros(len(subject_starts) - 1, np.int64)
    for index in range(len(features)):
        n_units = _gather(features[index], design, unit_starts, subject_starts, units, sizes)
        _fit(units[:n_units], sizes, first_class, tests[index], means[index])


@kernel
def _gather(values: Floats, design: Floats, unit_starts: Ints, subject_starts: Ints, units: Floats, sizes: Ints) -> int:
    """Fill `units` with the mean [design, response] of each unit that was observed, and count them by subject."""
    width = design.shape[1]
    n_units = 0
    for subject in range(len(sizes)):
        before = n_units
        for unit in range(subject_starts[subject], subject_starts[subject + 1]):
            count = 0
            for sample in range(unit_starts[unit], unit_starts[unit + 1]):
                if not np.isnan(values[sample]):
                    count += 1
                    for column in range(width + 1):
                        value = design[sample, column] if column < width else values[sample]
                        mean = units[n_units, column]
                        units[n_units, column] = value if count == 1 else mean + (value - mean) / count
            n_units += count > 0
        sizes[subject] = n_units - before
    return n_units


@kernel
def _fit(units: Floats, sizes: Ints, first_class: int, test: Floats, means: Floats) -> None:
    grams, levels, counts = _gram_matrices(units, sizes)
    total = _weighted(grams, levels, 0.0, 0)
    response = len(total) - 1
    seen = [column for column in range(first_class, response) if total[column, column] > 0]
    if len(seen) < 2 or total[response, response] == 0:
        return
    # The first class that was seen is the reference. Batches that were not seen drop out with it.
    plain = _cholesky(total, seen[0], 1e-9)
    kept = [column for column in range(response) if plain[column, column] > 0]
    df1 = len(seen) - 1
    df_residual = len(units) - len(kept)
    if df_residual < 1 or len(kept) < df1 or kept[len(kept) - df1] != seen[1] or kept[-1] != seen[-1]:
        return

    inside = _cholesky(grams[0], seen[0], 1e-9)
    df_within, classes_within = len(units), 0
    for level in range(1, len(levels)):
        df_within -= int(counts[level])
    for column in kept:
        df_within -= inside[column, column] > 0
        classes_within += column >= first_class and inside[column, column] > 0
    if df_within == df_residual and classes_within < df1:
        return  # nothing shows how much subjects differ, and replicates must not stand in for them
    separable = 0 < df_within < df_residual

    kept.append(response)
    grams, plain = _narrowed(grams, kept), _narrowed(plain.reshape((1, response + 1, response + 1)), kept)[0]
    last = len(kept) - 1
    grams[0, last, last] += _LEAST_RESIDUAL * total[response, response]
    ratio = _best_ratio(grams, levels, counts, df_residual, _GRID) if separable else 0.0
    is_balanced = len(levels) == 2
    if separable and ratio == 0 and is_balanced:
        # A ratio below zero is what makes the test exact: it is then the paired test, or that of the subjects' means.
        ratio = _best_ratio(grams, levels, counts, df_residual, _BELOW_ZERO)
    factor = _cholesky(_weighted(grams, levels, ratio, 0), -1, 0.0)
    residual = factor[last, last] ** 2 / df_residual
    explained = 0.0
    for column in range(last - df1, last):
        explained += factor[last, column] ** 2
    test[0], test[1] = explained / df1 / residual, df1
    if ratio > 0:
        test[2] = _satterthwaite(grams, levels, counts, df_residual, ratio, plain, df1)
    elif not separable:
        test[2] = df_residual
    elif classes_within < df1:  # subjects that happen to differ little are no more subjects for that
        test[2] = df_residual - df_within
    else:
        test[2] = df_within if is_balanced else max(df_within, df_residual - df_within)
    test[3], test[4] = max(ratio, 0.0) * residual if separable else np.nan, residual

    # The last row of the inverse factor is minus the coefficients, over the residual's root sum of squares.
    inverse = _inverse(factor)
    reference = units[0, response]
    for position in range(last - df1):
        reference -= inverse[last, position] * factor[last, last] * total[kept[position], 0] / len(units)
    means[seen[0] - first_class] = reference
    for position in range(last - df1, last):
        means[kept[position] - first_class] = reference - inverse[last, position] * factor[last, last]


@kernel
def _gram_matrices(units: Floats, sizes: Ints) -> tuple[Floats, Floats, Floats]:
    """Lower triangles: that within subjects (level 0), then that between the subjects of each size (its level).

    Also gives the levels, and how many subjects each has. The response is measured from its first value.
    """
    slots = np.zeros(len(units) + 1, np.int64)
    n_levels = 1
    for size in sizes:
        if size > 0 and slots[size] == 0:
            slots[size] = n_levels
            n_levels += 1
    width = units.shape[1]
    grams, levels, counts = np.zeros((n_levels, width, width)), np.zeros(n_levels), np.zeros(n_levels)
    mean, deviation = np.zeros(width), np.zeros(width)
    start = 0
    for size in sizes:
        if size == 0:
            continue
        for column in range(width):
            drift = 0.0
            for unit in range(start + 1, start + size):
                drift += units[unit, column] - units[start, column]
            mean[column] = units[start, column] + drift / size
        for unit in range(start, start + size + 1):
            # One more round than there are units adds the subject's mean itself.
            is_mean = unit == start + size
            for column in range(width):
                deviation[column] = mean[column] if is_mean else units[unit, column] - mean[column]
            if is_mean:
                deviation[-1] -= units[0, -1]
            slot, weight = (slots[size], size) if is_mean else (0, 1)
            for row in range(width):
                if deviation[row] != 0:
                    for column in range(row + 1):
                        grams[slot, row, column] += weight * deviation[row] * deviation[column]
        levels[slots[size]] = size
        counts[slots[size]] += 1
        start += size
    return grams, levels, counts


@kernel
def _best_ratio(grams: Floats, levels: Floats, counts: Floats, df: int, grid: Floats) -> float:
    """Minimise the profiled REML deviance by Newton's method, kept inside a shrinking bracket."""
    largest = 0.0
    for level in levels:
        largest = max(largest, level)
    best, lowest = 0, np.inf
    for point in range(len(grid)):
        ratio = np.expm1(grid[point]) / largest
        factor = _cholesky(_weighted(grams, levels, ratio, 0), -1, 0.0)
        deviance = 2 * df * np.log(factor[-1, -1])
        for column in range(len(factor) - 1):
            deviance += 2 * np.log(factor[column, column])
        for slot in range(1, len(levels)):
            deviance += counts[slot] * np.log1p(levels[slot] * ratio)
        if -np.inf < deviance < lowest:
            best, lowest = point, deviance
        elif deviance > lowest + 50:
            break
    low, position, high = grid[max(best - 1, 0)], grid[best], grid[min(best + 1, len(grid) - 1)]
    for _ in range(60):
        slope, curvature, _inverse_factor, _change = _derivatives(
            grams, levels, counts, df, np.expm1(position) / largest
        )
        stretch = np.exp(position) / largest
        low, high = (low, position) if slope > 0 else (position, high)
        proposal = position - slope / (curvature * stretch + slope)
        if not low <= proposal <= high:
            proposal = (low + high) / 2
        step, position = abs(proposal - position), proposal
        if step < 1e-7:
            break
    return np.expm1(position) / largest


@kernel
def _derivatives(
    grams: Floats, levels: Floats, counts: Floats, df: int, ratio: float
) -> tuple[float, float, Floats, Floats]:
    """The deviance's slope and curvature in `ratio`, the inverse factor, and the Gram matrix's slope whitened by it."""
    inverse = _inverse(_cholesky(_weighted(grams, levels, ratio, 0), -1, 0.0))
    first = _sandwich(inverse, _weighted(grams, levels, ratio, 1))
    second = _sandwich(inverse, _weighted(grams, levels, ratio, 2))
    slope = curvature = 0.0
    for slot in range(1, len(levels)):
        share = levels[slot] / (1 + levels[slot] * ratio)
        slope += counts[slot] * share
        curvature -= counts[slot] * share**2
    for row in range(len(first)):
        weight = df if row == len(first) - 1 else 1
        slope += weight * first[row, row]
        curvature += weight * (second[row, row] - first[row, row] ** 2)
        for column in range(row):
            curvature -= 2 * weight * first[row, column] ** 2
    return slope, curvature, inverse, first


@kernel
def _satterthwaite(
    grams: Floats, levels: Floats, counts: Floats, df: int, ratio: float, plain: Floats, df1: int
) -> float:
    """The denominator's degrees of freedom, from those of the independent parts of the sequential class contrasts."""
    _slope, curvature, inverse, change = _derivatives(grams, levels, counts, df, ratio)
    last = len(inverse) - 1
    # Each contrast is a column of the unweighted factor, as in lmerTest. Whitened, its square is its variance.
    whitened = np.zeros((df1, last + 1))
    for contrast in range(df1):
        pivot = last - df1 + contrast
        for row in range(pivot, last):
            for column in range(pivot, row + 1):
                whitened[contrast, row] += inverse[row, column] * plain[column, pivot] / plain[pivot, pivot]
    _orthogonalise(whitened)
    shrinkage = _sandwich(whitened, change)
    expectation = 0.0
    for contrast in range(df1):
        variance = 0.0
        for value in whitened[contrast]:
            variance += value**2
        part = 1 / (1 / df + (change[last, last] - shrinkage[contrast, contrast] / variance) ** 2 / curvature)
        if df1 == 1:
            return part
        if part <= 2:
            return 2.0
        expectation += part / (part - 2)
    return 2 * expectation / (expectation - df1)


@kernel
def _orthogonalise(rows: Floats) -> None:
    """Rotate the rows onto the eigenvectors of their Gram matrix, by Jacobi's method."""
    for _ in range(30):
        settled = True
        for one in range(len(rows)):
            for other in range(one):
                overlap = difference = size = 0.0
                for column in range(rows.shape[1]):
                    overlap += rows[one, column] * rows[other, column]
                    difference += rows[one, column] ** 2 - rows[other, column] ** 2
                    size += rows[one, column] ** 2 + rows[other, column] ** 2
                if abs(overlap) > 1e-10 * size:
                    settled = False
                    angle = np.arctan2(2 * overlap, difference) / 2
                    cos, sin = np.cos(angle), np.sin(angle)
                    for column in range(rows.shape[1]):
                        a, b = rows[one, column], rows[other, column]
                        rows[one, column], rows[other, column] = cos * a + sin * b, cos * b - sin * a
        if settled:
            return


@kernel
def _weighted(grams: Floats, levels: Floats, ratio: float, order: int) -> Floats:
    """The weighted Gram matrix (order 0), or its first or second derivative in `ratio`."""
    result = np.zeros(grams.shape[1:])
    for slot in range(len(levels)):
        weight = 1 / (1 + levels[slot] * ratio)
        for step in range(order):
            weight *= -(step + 1) * levels[slot] / (1 + levels[slot] * ratio)
        for row in range(len(result)):
            for column in range(row + 1):
                result[row, column] += weight * grams[slot, row, column]
    return result


@kernel
def _cholesky(gram: Floats, skipped: int, tolerance: float) -> Floats:
    """The lower factor. The skipped column, and those that depend on earlier ones, stay zero."""
    factor = np.zeros(gram.shape)
    for column in range(len(gram)):
        for row in range(column, len(gram)):
            rest = gram[row, column]
            for earlier in range(column):
                rest -= factor[row, earlier] * factor[column, earlier]
            if row > column:
                factor[row, column] = rest / factor[column, column]
            elif column != skipped and rest > tolerance:
                factor[row, column] = np.sqrt(rest)
            else:
                break
    return factor


@kernel
def _inverse(factor: Floats) -> Floats:
    inverse = np.zeros(factor.shape)
    for row in range(len(factor)):
        inverse[row, row] = 1 / factor[row, row]
        for column in range(row):
            for between in range(column, row):
                inverse[row, column] -= factor[row, between] * inverse[between, column] * inverse[row, row]
    return inverse


@kernel
def _sandwich(outer: Floats, symmetric: Floats) -> Floats:
    """The lower triangle of outer @ symmetric @ outer.T, from the lower triangle of `symmetric`."""
    result = np.zeros((len(outer), len(outer)))
    for row in range(len(outer)):
        for middle in range(len(symmetric)):
            half = 0.0
            for inner in range(len(symmetric)):
                half += outer[row, inner] * symmetric[max(inner, middle), min(inner, middle)]
            for column in range(row + 1):
                result[row, column] += half * outer[column, middle]
    return result


@kernel
def _narrowed(matrices: Floats, kept: list[int]) -> Floats:
    result = np.zeros((len(matrices), len(kept), len(kept)))
    for slot in range(len(matrices)):
        for row in range(len(kept)):
            for column in range(row + 1):
                result[slot, row, column] = matrices[slot, kept[row], kept[column]]
    return result
