"""The prostate paper's permutation test in scikit-learn: FILE [PERMUTATIONS_TO_RUN].

Prints the wall seconds that 1000 permutations would take on every core.
"""

import sys
import time

import pandas as pd
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.model_selection import StratifiedShuffleSplit, permutation_test_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


def main(path: str, n_run: str = "150") -> None:
    spectra = pd.read_csv(path)
    intensities = spectra.loc[:, spectra.columns.str.startswith("mz_")]
    # The filter is applied once, which is less work than panelsift's in every training set.
    x = intensities.loc[:, intensities.ne(0).mean() >= 0.1].to_numpy()
    y = spectra["class4"].astype("category").cat.codes.to_numpy(dtype=int)
    steps = [("rank", SelectKBest(f_classif, k=15)), ("scale", StandardScaler()), ("svm", SVC(C=1, kernel="linear"))]
    resampling = StratifiedShuffleSplit(n_splits=10, test_size=32, random_state=0)
    for permutations in (8, int(n_run)):  # the first round starts the processes
        start = time.perf_counter()
        permutation_test_score(Pipeline(steps), x, y, cv=resampling, n_permutations=permutations, n_jobs=-1)
    print((time.perf_counter() - start) * 1000 / permutations)


if __name__ == "__main__":
    main(*sys.argv[1:])
