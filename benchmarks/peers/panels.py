"""Other ways to a panel. Each takes standardised training values and their outcome, and gives the columns."""

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression, enet_path, lars_path


def prepared(values, known):
    """The known and the unseen samples, after the usual presence filter, median imputation and standardising."""
    values = values[:, np.isfinite(values[known]).mean(axis=0) >= 0.1]
    ascending, columns = np.sort(values[known], axis=0), np.arange(values.shape[1])
    counts = np.isfinite(ascending).sum(axis=0)
    values = np.where(
        np.isnan(values), (ascending[(counts - 1) // 2, columns] + ascending[counts // 2, columns]) / 2, values
    )
    values = values[:, np.ptp(values[known], axis=0) > 1e-9]
    values = (values - values[known].mean(axis=0)) / values[known].std(axis=0)
    return values[known], values[~known]


def first_with(path, size):
    """The largest weights where a path, a column a penalty, first has that many."""
    counts = np.count_nonzero(path, axis=0)
    step = np.argmax(counts >= min(size, counts.max()))
    return np.argsort(-np.abs(path[:, step]))[: min(size, counts[step])]


def lasso_path(x, y):
    return lars_path(x, y - y.mean(), method="lasso", max_iter=25)[2]


def elastic_net(x, y, size):
    """Half lasso and half ridge, down the path until it has enough features."""
    x, y, weights = np.asfortranarray(x), (y - y.mean()) / y.std(), np.zeros(x.shape[1])
    for penalty in 2 * np.abs(y @ x).max() / len(x) * 0.95 ** np.arange(1, 90):
        path = enet_path(x, y, l1_ratio=0.5, alphas=[penalty], coef_init=weights, precompute=False, check_input=False)[
            1
        ]
        if np.count_nonzero(weights := path[:, 0].copy()) >= size:
            break
    return first_with(path, size)


def best_subset(x, y, size):
    import abess

    return np.flatnonzero(abess.LogisticRegression(support_size=[size]).fit(x, y).coef_)


def mrmr(x, y, size):
    """Adds the feature with the highest F over its mean absolute correlation with those that are in."""
    explained = ((y - y.mean()) @ x / y.std() / len(x)) ** 2
    relevance, redundancy, panel = explained / (1 - explained), 0.0, [explained.argmax()]
    while len(panel) < size:
        redundancy += np.abs(x[:, panel[-1]] @ x / len(x)).clip(0.001)
        relevance[panel] = -1
        panel.append((relevance / redundancy).argmax())
    return panel


def for_classes(x, y, unseen):
    """Each peer's scores of the unseen samples, from a logistic regression on its panel."""
    path = lasso_path(x, y)
    panels = {
        "Lasso": first_with(path, 5),
        "Elastic net": elastic_net(x, y, 5),
        "abess": best_subset(x, y, 5),
        "mRMR": mrmr(x, y, 5),
        "Lasso, ten": first_with(path, 10),
    }
    return {
        name: LogisticRegression().fit(x[:, own], y).decision_function(unseen[:, own]) for name, own in panels.items()
    }


def for_number(x, y, unseen):
    panel = first_with(lasso_path(x, y), 5)
    return {"Lasso": LinearRegression().fit(x[:, panel], y).predict(unseen[:, panel])}


def for_survival(x, y, unseen):
    from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis

    for reach in (0.5, 0.2, 0.05):
        path = CoxnetSurvivalAnalysis(l1_ratio=1.0, n_alphas=40, alpha_min_ratio=reach).fit(x, y).coef_
        if len(panel := first_with(path, 5)) == 5:
            break
    return {"Lasso": CoxPHSurvivalAnalysis(alpha=1e-3).fit(x[:, panel], y).predict(unseen[:, panel])}
