"""The scripts that an analyst would write in place of a default search: SAMPLES FEATURES OUTCOME FOLDS FOLDS_TO_RUN.

For classes, each fold fits a lasso of five features, the top five by F and a ridge on every feature. For survival, it
fits a Cox lasso of five and a ridge Cox model. Prints the wall seconds that all the folds would take on every core.
"""

import sys
import time

import numpy as np
from sklearn.feature_selection import f_classif
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV, lars_path
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def simulate(n_samples, n_features, seed=0):
    """Both sides' data: logarithms with ten shared factors and 3 percent of gaps, who is ill, and survival."""
    rng = np.random.default_rng(seed)
    ill = rng.permutation(n_samples) < n_samples / 3
    factors = rng.standard_normal((n_samples, 10), np.float32) @ rng.standard_normal((10, n_features), np.float32)
    values = rng.standard_normal((n_samples, n_features), np.float32) + factors / 4
    values[ill, :20] += 0.5
    lifetime, follow_up = rng.exponential(np.exp(-0.3 * values[:, :5].sum(axis=1))), rng.exponential(1.5, n_samples)
    values[rng.random(values.shape, np.float32) < 0.03] = np.nan
    return values.astype(np.float64).round(3), ill, np.minimum(lifetime, follow_up), lifetime < follow_up


def first_five(path):
    return path[:, np.argmax(np.count_nonzero(path, axis=0) >= 5)] != 0


def classes(x, y, unseen, truth):
    lasso = first_five(lars_path(x, y - y.mean(), method="lasso", max_iter=20)[2])
    for panel in (lasso, np.argsort(f_classif(x, y)[0])[-5:]):
        roc_auc_score(truth, LogisticRegression().fit(x[:, panel], y).decision_function(unseen[:, panel]))
    roc_auc_score(truth, RidgeCV(max(x.shape) * np.logspace(-2, 1, 7)).fit(x, y).predict(unseen))


def survival(x, y, unseen, truth):
    from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis

    panel = first_five(CoxnetSurvivalAnalysis(l1_ratio=1.0, n_alphas=30, alpha_min_ratio=0.3).fit(x, y).coef_)
    CoxPHSurvivalAnalysis().fit(x[:, panel], y).score(unseen[:, panel], truth)
    # Coordinate descent with a trace of lasso is far faster than `CoxPHSurvivalAnalysis` on a wide table.
    CoxnetSurvivalAnalysis(l1_ratio=1e-4, alphas=[x.shape[1] / len(x)]).fit(x, y).score(unseen, truth)


def main(n_samples, n_features, outcome, n_folds, n_run):
    values, ill, times, events = simulate(int(n_samples), int(n_features))
    fit, y, strata = classes, ill, ill
    if outcome == "survival":
        fit, y, strata = survival, np.rec.fromarrays([events, times]), events
    folds = list(RepeatedStratifiedKFold(n_repeats=int(n_folds) // 5, random_state=0).split(values, strata))
    fit(np.nan_to_num(values[:100, :200]), y[:100], np.nan_to_num(values[:100, :200]), y[:100])  # to warm up
    began = time.perf_counter()
    for train, test in folds[: int(n_run)]:
        steps = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
        fit(steps.fit_transform(values[train]), y[train], steps.transform(values[test]), y[test])
    print((time.perf_counter() - began) * len(folds) / int(n_run))


if __name__ == "__main__":
    main(*sys.argv[1:])
