"""The vote of the k nearest training samples. A tied vote goes to the tied class with the nearest member."""

from typing import Literal, Self

import numpy as np
from pydantic import Field

from panelsift.base.errors import InputError
from panelsift.base.schema import Floats, Ints, StoredFloats, StoredInts
from panelsift.base.work import Work
from panelsift.learners.base import FittedClassifier, NestingClassifier
from panelsift.learners.geometry import covariance_work, distance_blocks, project, row_blocks
from panelsift.learners.lda import pooled_whitening

Metric = Literal["mahalanobis", "euclidean", "correlation"]


class FittedNeighbours(FittedClassifier):
    """Probabilities are shares of k + 1 votes. The last is split by nearness, to break ties and grade the score."""

    type: Literal["neighbours"] = "neighbours"
    metric: Metric
    k: int = Field(ge=1)
    projection: StoredFloats | None = Field(description="For `mahalanobis`: distances are from x @ projection")
    points: StoredFloats = Field(description="The training samples as the metric compares them, a column each")
    labels: StoredInts
    n_classes: int

    def probabilities(self, x: Floats) -> Floats:
        if self.metric == "correlation":
            blocks = row_blocks(_unit_rows(x), len(self.labels))
            return np.concatenate([self.shares(1 - np.abs(project(block, self.points))) for block in blocks])
        x = x if self.projection is None else project(x, self.projection)
        return self.nested_probabilities(x, np.array([x.shape[1]]), rowwise=True)[0]

    def nested_probabilities(self, projected: Floats, widths: Ints, *, rowwise: bool = False) -> Floats:
        blocks = distance_blocks(projected, self.points, widths, rowwise=rowwise)
        return np.concatenate([self.shares(distances) for distances in blocks], axis=1)

    def shares(self, distances: Floats) -> Floats:
        from panelsift.kernels.scoring import neighbour_shares

        shares = neighbour_shares(distances.reshape(-1, len(self.labels)), self.labels, self.n_classes, self.k)
        return shares.reshape(*distances.shape[:-1], self.n_classes)


class Knn(NestingClassifier):
    name: Literal["knn"] = "knn"
    k: int = Field(6, ge=1, le=1000)
    metric: Metric = Field("mahalanobis", description="`correlation` is 1 - |r| across a sample's features")

    def fit(self, x: Floats, y: Ints, n_classes: int, seed: int) -> FittedNeighbours:
        projection = pooled_whitening(x, y, n_classes) if self.metric == "mahalanobis" else None
        if self.metric == "correlation":
            x = _unit_rows(x)
        return FittedNeighbours(
            metric=self.metric,
            k=min(self.k, len(y)),
            projection=projection,
            points=x.T.copy() if projection is None else projection.T @ x.T,
            labels=np.ascontiguousarray(y),
            n_classes=n_classes,
        )

    def nests(self, n_samples: int, n_features: int) -> bool:
        return self.metric == "euclidean" or (self.metric == "mahalanobis" and n_features <= n_samples)

    def nested_probabilities(self, x: Floats, y: Ints, n_classes: int, unseen: Floats, widths: Ints) -> Floats:
        fitted = self.fit(x, y, n_classes, 0)
        unseen = unseen if fitted.projection is None else unseen @ fitted.projection
        return fitted.nested_probabilities(unseen, widths)

    def work(self, n_samples: int, n_features: int, n_classes: int) -> Work:
        pairs = n_samples**2 / 8
        search = Work(100, 4 * pairs, 2 * pairs * n_features)
        return search + covariance_work(n_samples, n_features) * 2 if self.metric == "mahalanobis" else search

    def resolved(self, fewest_features: int, fewest_samples: int, *, in_search: bool = False) -> Self:
        if self.k >= fewest_samples:
            raise InputError(f"knn has k = {self.k}, and a training set has only {fewest_samples} samples. Lower k.")
        if self.metric == "correlation" and fewest_features < 3:
            raise InputError("knn's correlation metric needs at least 3 features. Ask for more, or use another metric.")
        return self


def _unit_rows(x: Floats) -> Floats:
    """Centred and of length one, so that inner products are correlations. A flat row correlates with nothing."""
    x = np.ascontiguousarray(x)
    centred = x - x.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.sqrt((centred**2).sum(axis=1, keepdims=True)), 1e-9)
