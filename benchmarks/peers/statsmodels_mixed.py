"""statsmodels' MixedLM, one protein at a time, on every core. Prints the wall seconds that all proteins would take."""

import os
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from statsmodels.regression.mixed_linear_model import MixedLM
from threadpoolctl import threadpool_limits


def fit_protein(values, y, subjects):
    seen = ~np.isnan(values)
    with warnings.catch_warnings(action="ignore"):
        design = np.column_stack([np.ones(len(y)), y])[seen]
        return MixedLM(values[seen], design, subjects[seen]).fit(reml=True).pvalues[1]


def main(path, n_fitted):
    study = np.load(path)
    proteins, y, subjects = np.log2(study["values"].T), study["y"], study["subjects"]
    count = int(n_fitted)
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        list(pool.map(fit_protein, proteins[: os.cpu_count()], [y] * count, [subjects] * count))
        began = time.perf_counter()
        list(pool.map(fit_protein, proteins[:count], [y] * count, [subjects] * count, chunksize=5))
        print((time.perf_counter() - began) * len(proteins) / count)


if __name__ == "__main__":
    main(*sys.argv[1:])
