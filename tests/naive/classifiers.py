"""The paper's classifiers straight from their definitions. Each gives a score a sample and class; the highest wins."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import multivariate_normal


def pooled_precision(x, y, shrinkage=0.0):
    classes = np.unique(y)
    scatter = sum((x[y == c] - x[y == c].mean(axis=0)).T @ (x[y == c] - x[y == c].mean(axis=0)) for c in classes)
    covariance = scatter / (len(y) - len(classes))
    target = np.diag(np.maximum(covariance.diagonal(), 0.02))
    return np.linalg.inv((1 - shrinkage) * covariance + shrinkage * target + 1e-6 * np.eye(x.shape[1]))


def lda(x, y, unseen, shrinkage=0.0):
    means = [x[y == c].mean(axis=0) for c in np.unique(y)]
    return -(cdist(unseen, means, "mahalanobis", VI=pooled_precision(x, y, shrinkage)) ** 2) / 2


def qda(x, y, unseen):
    groups = [x[y == c] for c in np.unique(y)]
    gaussians = [multivariate_normal(g.mean(axis=0), np.cov(g.T) + 0.01 * np.eye(x.shape[1])) for g in groups]
    return np.column_stack([gaussian.logpdf(unseen) for gaussian in gaussians])


def kernel(x, y, unseen, bandwidth=None):
    classes, q = np.unique(y), x.shape[1]
    bandwidth = bandwidth or (4 / ((q + 2) * len(y) / len(classes))) ** (1 / (q + 4))
    exponents = -((cdist(unseen, x, "mahalanobis", VI=pooled_precision(x, y)) / bandwidth) ** 2) / 2
    return np.column_stack([logsumexp(exponents[:, y == c], axis=1) - np.log(np.sum(y == c)) for c in classes])


def knn(x, y, unseen, k=6, metric="mahalanobis"):
    if metric == "correlation":
        distances = 1 - np.abs(1 - cdist(unseen, x, "correlation"))
    else:
        distances = cdist(unseen, x, metric, **({"VI": pooled_precision(x, y)} if metric == "mahalanobis" else {}))
    scores = np.zeros((len(unseen), y.max() + 1))
    for row, own in zip(scores, distances, strict=True):
        voters = y[np.argsort(own, kind="stable")[:k]].tolist()
        most = max(map(voters.count, voters))
        row[next(voter for voter in voters if voters.count(voter) == most)] = 1
    return scores
