"""panelsift's classifiers and quantile normalisation, as scikit-learn estimators."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC


class QuantileNormalizer(TransformerMixin, BaseEstimator):
    """For complete values without ties."""

    def fit(self, x, y=None):
        self.reference_ = np.sort(x, axis=1).mean(axis=0)
        return self

    def transform(self, x):
        normalized = np.empty_like(x)
        np.put_along_axis(normalized, x.argsort(axis=1), self.reference_, axis=1)
        return normalized


class PooledWhitening(TransformerMixin, BaseEstimator):
    """Makes Euclidean distance Mahalanobis, which is much faster than scikit-learn's own metric of that name."""

    def fit(self, x, y):
        residuals = np.vstack([x[y == label] - x[y == label].mean(axis=0) for label in np.unique(y)])
        if x.shape[1] > len(x):
            _, lengths, axes = np.linalg.svd(residuals, full_matrices=False)
            self.matrix_ = axes.T / np.sqrt(lengths**2 / len(x) + 1e-6)
        else:
            covariance = residuals.T @ residuals / (len(y) - len(np.unique(y))) + 1e-6 * np.eye(x.shape[1])
            self.matrix_ = np.linalg.inv(np.linalg.cholesky(covariance)).T
        return self

    def transform(self, x):
        return x @ self.matrix_


class KernelDiscriminant(ClassifierMixin, BaseEstimator):
    """scikit-learn has none. This is faster than one `KernelDensity` a class."""

    def fit(self, x, y):
        self.classes_ = np.unique(y)
        self.members_ = [x[y == label] for label in self.classes_]
        self.bandwidth_ = (4 * len(self.classes_) / ((x.shape[1] + 2) * len(y))) ** (1 / (x.shape[1] + 4))
        return self

    def predict(self, x):
        exponents = (cdist(x, members, "sqeuclidean") / (-2 * self.bandwidth_**2) for members in self.members_)
        return self.classes_[np.argmax([logsumexp(each, axis=1) - np.log(each.shape[1]) for each in exponents], axis=0)]


def paper_classifiers(n_classes: int) -> dict[str, BaseEstimator]:
    priors = np.full(n_classes, 1 / n_classes)
    return {
        "qda": QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.01, priors=priors),
        "kernel": make_pipeline(PooledWhitening(), KernelDiscriminant()),
        "knn": make_pipeline(PooledWhitening(), KNeighborsClassifier(6, algorithm="brute")),
        "lda": LinearDiscriminantAnalysis(priors=priors),
        "linear_svm": SVC(kernel="linear"),
    }


def every_classifier(n_classes: int) -> dict[str, tuple[dict[str, str], BaseEstimator]]:
    """panelsift's spec of each, and its counterpart."""
    named = paper_classifiers(n_classes) | {
        "neural_net": MLPClassifier([3], solver="sgd", batch_size=10**6, max_iter=100, n_iter_no_change=100),
        "logistic": LogisticRegression(max_iter=1000),
        "random_forest": RandomForestClassifier(),
    }
    return {name: ({"name": name}, peer) for name, peer in named.items()} | {
        f"knn_{metric}": ({"name": "knn", "metric": metric}, KNeighborsClassifier(6, metric=metric))
        for metric in ("euclidean", "correlation")
    }
