"""The adjustment of p-values for testing many features or pathways."""

import numpy as np

from panelsift.base.schema import Floats


def q_values(p_values: Floats) -> Floats:
    """Benjamini-Hochberg q-values. An undefined p-value stays undefined, and is not counted as a test."""
    tested = np.flatnonzero(~np.isnan(p_values))
    descending = tested[np.argsort(-p_values[tested])]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[descending] = np.minimum.accumulate(p_values[descending] * len(tested) / np.arange(len(tested), 0, -1))
    return adjusted
