"""One-way analysis of variance for every feature at once."""

import numpy as np

from panelsift.schema import Floats, Ints


def f_statistics(values: Floats, y: Ints, n_classes: int) -> Floats:
    """F for each column of complete values: 0 for a constant one, and very large for one that separates perfectly."""
    centred = values - values.mean(axis=0)
    members = np.eye(n_classes)[y]
    counts = members.sum(axis=0)
    # einsum adds in the same order for every column, so that identical features tie exactly.
    sums = np.einsum("nk,np->kp", members, centred)
    between = (sums**2 / np.maximum(counts, 1)[:, None]).sum(axis=0)
    total = np.einsum("np,np->p", centred, centred)
    within = np.maximum(total - between, 1e-12 * total)
    ratio = np.divide(between, within, out=np.zeros_like(total), where=np.ptp(values, axis=0) > 0)
    return ratio * (len(y) - n_classes) / (n_classes - 1)


def q_values(p_values: Floats) -> Floats:
    """Benjamini-Hochberg q-values. An undefined p-value stays undefined, and is not counted as a test."""
    tested = np.flatnonzero(~np.isnan(p_values))
    descending = tested[np.argsort(-p_values[tested])]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[descending] = np.minimum.accumulate(p_values[descending] * len(tested) / np.arange(len(tested), 0, -1))
    return adjusted
