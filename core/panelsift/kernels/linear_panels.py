"""Linear discriminants for many panels. Panels are walked depth first, so that they share their Cholesky rows."""

import numpy as np
from numpy.typing import NDArray

from panelsift.base.schema import Bools, Floats, Ints
from panelsift.kernels.jit import kernel


@kernel
def walk_separations(covariance: Floats, difference: Floats, first: Ints, out: Floats) -> None:
    """Fill `out` with the squared Mahalanobis distance of each panel from `first` on, in lexicographic order.

    Each level eliminates one member from every later candidate, so that a leaf costs one division.
    """
    n, last = len(difference), len(first) - 1
    panel = first.copy()
    factor = np.empty((last + 1, n))
    variance = np.empty((last + 1, n))
    gap = np.empty((last + 1, n))
    distance = np.zeros(last + 1)
    for candidate in range(n):
        variance[0, candidate] = covariance[candidate, candidate]
        gap[0, candidate] = difference[candidate]
    changed, done = 0, 0
    while True:
        for level in range(changed, last):
            member = panel[level]
            inverse = 1 / np.sqrt(variance[level, member])
            step = gap[level, member] * inverse
            distance[level + 1] = distance[level] + step * step
            # Unsigned indices spare numba its test for negative ones, which would stop vectorisation.
            later = range(np.uint64(member + 1), np.uint64(n))
            for candidate in later:
                factor[level, candidate] = covariance[member, candidate]
            for above in range(level):
                weight = factor[above, member]
                for candidate in later:
                    factor[level, candidate] -= weight * factor[above, candidate]
            for candidate in later:
                entry = factor[level, candidate] * inverse
                factor[level, candidate] = entry
                variance[level + 1, candidate] = variance[level, candidate] - entry * entry
                gap[level + 1, candidate] = gap[level, candidate] - entry * step
        count = min(n - panel[last], len(out) - done)
        for leaf in range(np.uint64(count)):
            final = np.uint64(panel[last]) + leaf
            out[np.uint64(done) + leaf] = distance[last] + gap[last, final] ** 2 / variance[last, final]
        done += count
        if done == len(out):
            return
        changed = last - 1
        while panel[changed] == n - 1 - (last - changed):
            changed -= 1
        panel[changed] += 1
        for level in range(changed + 1, last + 1):
            panel[level] = panel[level - 1] + 1


@kernel
def panel_discriminants(
    covariance: Floats, difference: Floats, centred: Floats, panels: Ints, out: NDArray[np.float32]
) -> None:
    """out[panel, sample] = centred[panel, sample]' inverse(covariance[panel]) difference[panel].

    `centred` has a row a candidate. Work on the members that a panel shares with the one before it is kept.
    """
    size, n_samples = panels.shape[1], centred.shape[1]
    factor = np.empty((size, size))
    inverse = np.empty(size)
    step = np.empty(size)
    whitened = np.empty((size, n_samples))
    logit = np.zeros((size + 1, n_samples))
    for row in range(len(panels)):
        shared = 0
        while row and shared < size and panels[row, shared] == panels[row - 1, shared]:
            shared += 1
        for level in range(shared, size):
            member = panels[row, level]
            variance, gap = covariance[member, member], difference[member]
            for sample in range(n_samples):
                whitened[level, sample] = centred[member, sample]
            for above in range(level):
                entry = covariance[member, panels[row, above]]
                for earlier in range(above):
                    entry -= factor[level, earlier] * factor[above, earlier]
                entry *= inverse[above]
                factor[level, above] = entry
                variance -= entry * entry
                gap -= entry * step[above]
                for sample in range(n_samples):
                    whitened[level, sample] -= entry * whitened[above, sample]
            scale = 1 / np.sqrt(variance)
            weight = gap * scale
            inverse[level], step[level] = scale, weight
            for sample in range(n_samples):
                value = whitened[level, sample] * scale
                whitened[level, sample] = value
                logit[level + 1, sample] = logit[level, sample] + weight * value
        for sample in range(n_samples):
            out[row, sample] = logit[size, sample]


@kernel
def merits_with_each(rows: Floats, links: Floats, panel: Ints, eligible: Bools) -> Floats:
    """link' covariance^-1 link of `panel` with each feature added in turn, and -inf where that is not allowed.

    `rows` are the members' rows of a covariance with a diagonal of ones, and are overwritten. `links` are rows too.
    """
    width = len(eligible)
    left, variance, known = links.copy(), np.ones(width), 0.0
    for level in range(len(panel)):
        member, row = panel[level], rows[level]
        for above in range(level):
            earlier, weight = rows[above], rows[above, member]
            for j in range(width):
                row[j] -= weight * earlier[j]
        inverse = 1 / np.sqrt(max(variance[member], 1e-4))
        for j in range(width):
            row[j] *= inverse
            variance[j] -= row[j] * row[j]
        for target in range(len(left)):
            link, step = left[target], left[target, member] * inverse
            known += step * step
            for j in range(width):
                link[j] -= step * row[j]
    merits = np.zeros(width)
    for target in range(len(left)):
        for j in range(width):
            merits[j] += left[target, j] ** 2
    for j in range(width):
        merits[j] = known + merits[j] / max(variance[j], 1e-4) if eligible[j] else -np.inf
    for member in panel:
        merits[member] = -np.inf
    return merits
