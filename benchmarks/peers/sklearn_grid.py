"""The prostate paper's Table 1 as a scikit-learn pipeline a cell: FILE [SPLITS_TO_RUN].

Prints the wall seconds that 100 splits would take on every core.
"""

import sys
import time

import pandas as pd
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn_classifiers import paper_classifiers


def main(path: str, n_run: str = "100") -> None:
    spectra = pd.read_csv(path)
    intensities = spectra.loc[:, spectra.columns.str.startswith("mz_")]
    # The filter is applied once, which is less work than panelsift's in every training set.
    x = intensities.loc[:, intensities.ne(0).mean() >= 0.1].to_numpy()
    y = pd.factorize(spectra["class4"])[0]
    pipeline = Pipeline([("rank", SelectKBest()), ("scale", StandardScaler()), ("classify", SVC())])
    grid = {"classify": list(paper_classifiers(4).values()), "rank__k": [10, 15, 20, 25, 30, 35, 50, 70]}
    for n_splits in (2, int(n_run)):  # the first round starts the processes
        resampling = StratifiedShuffleSplit(n_splits, test_size=32, random_state=0)
        start = time.perf_counter()
        GridSearchCV(pipeline, grid, cv=resampling, refit=False, error_score="raise", n_jobs=-1).fit(x, y)
    print((time.perf_counter() - start) * 100 / n_splits)


if __name__ == "__main__":
    main(*sys.argv[1:])
