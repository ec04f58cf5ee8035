"""The p-value of an overlap, and the adjustment of p-values for testing many features or pathways."""

import numpy as np
from scipy.special import gammaln

from panelsift.base.schema import Floats


def q_values(p_values: Floats) -> Floats:
    """Benjamini-Hochberg q-values. An undefined p-value stays undefined, and is not counted as a test."""
    tested = np.flatnonzero(~np.isnan(p_values))
    descending = tested[np.argsort(-p_values[tested])]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[descending] = np.minimum.accumulate(p_values[descending] * len(tested) / np.arange(len(tested), 0, -1))
    return adjusted


def hypergeometric_tail(overlap: int, size: int, n_drawn: int, n_all: int) -> float:
    """The chance of at least this overlap. Importing scipy.stats would take longer than a whole experiment."""
    if overlap <= max(0, size + n_drawn - n_all):
        return 1.0
    inside = np.arange(overlap, min(size, n_drawn) + 1)
    margins = gammaln(np.array([size, n_all - size, n_drawn, n_all - n_drawn]) + 1).sum() - gammaln(n_all + 1)
    cells = np.array([inside, size - inside, n_drawn - inside, n_all - size - n_drawn + inside])
    return min(1.0, float(np.exp(margins - gammaln(cells + 1).sum(axis=0)).sum()))
