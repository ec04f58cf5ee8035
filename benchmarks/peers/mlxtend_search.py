"""mlxtend's exhaustive search with LDA and 5 folds on every core. Prints the wall seconds for 5 of 32, from a slice."""

import time
from math import comb

import numpy as np
from mlxtend.feature_selection import ExhaustiveFeatureSelector
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

SLICE_CANDIDATES = 13


def seconds(n_candidates: int) -> float:
    labels = np.arange(80) % 2
    values = np.random.default_rng(0).normal(size=(80, n_candidates)) + 0.6 * labels[:, None]
    selector = ExhaustiveFeatureSelector(
        LinearDiscriminantAnalysis(), 5, 5, print_progress=False, scoring="roc_auc", cv=5, n_jobs=-1
    )
    began = time.perf_counter()
    selector.fit(values, labels)
    return time.perf_counter() - began


if __name__ == "__main__":
    seconds(8)  # starts the process pool
    print(seconds(SLICE_CANDIDATES) * comb(32, 5) / comb(SLICE_CANDIDATES, 5))
