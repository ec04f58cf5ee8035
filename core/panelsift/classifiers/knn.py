"""The vote of the k nearest training samples. A tied vote goes to the tied class with the nearest member."""

from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.classifiers.base import Classifier, Fitted, StoredInts, calls_and_scores
from panelsift.classifiers.geometry import covariance_seconds, project, squared_distances
from panelsift.classifiers.lda import pooled_whitening
from panelsift.schema import Floats, Ints, StoredFloats

Metric = Literal["mahalanobis", "euclidean", "correlation"]


class FittedNeighbours(Fitted):
    """Probabilities are shares of k + 1 votes. The last is split by nearness, which breaks ties and grades the score."""

    type: Literal["neighbours"] = "neighbours"
    metric: Metric
    k: int = Field(ge=1)
    projection: StoredFloats | None = Field(description="For `mahalanobis`: distances are from x @ projection")
    points: StoredFloats = Field(description="The training samples as the metric compares them, a column each")
    labels: StoredInts
    n_classes: int

    def probabilities(self, x: Floats) -> Floats:
        if self.metric == "correlation":
            return self.shares(1 - np.abs(project(_unit_rows(x), self.points)))
        x = x if self.projection is None else project(x, self.projection)
        return self.shares(squared_distances(x, self.points)[0])

    def shares(self, distances: Floats) -> Floats:
        from panelsift.kernels.scoring import neighbour_shares

        return neighbour_shares(distances, self.labels, self.n_classes, self.k)


class Knn(Classifier):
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
            points=np.ascontiguousarray(x.T) if projection is None else projection.T @ x.T,
            labels=np.ascontiguousarray(y),
            n_classes=n_classes,
        )

    def held_out(
        self, x: Floats, y: Ints, n_classes: int, seed: int, unseen: Floats, widths: Ints
    ) -> tuple[Ints, Floats]:
        if self.metric == "correlation" or (self.metric == "mahalanobis" and x.shape[1] > len(x)):
            return super().held_out(x, y, n_classes, seed, unseen, widths)
        fitted = self.fit(x, y, n_classes, seed)
        unseen = unseen if fitted.projection is None else unseen @ fitted.projection
        squares = squared_distances(unseen, fitted.points, widths)
        return calls_and_scores(fitted.shares(squares.reshape(-1, len(y))).reshape(len(widths), -1, n_classes))

    def seconds(self, n_samples: int, n_features: int, n_classes: int) -> float:
        whitening = 2 * covariance_seconds(n_samples, n_features) if self.metric == "mahalanobis" else 0
        return 5e-5 + whitening + n_samples**2 / 8 * (4e-9 + 8e-11 * n_features)


def _unit_rows(x: Floats) -> Floats:
    """Centred and of length one, so that inner products are correlations. A flat row correlates with nothing."""
    x = np.ascontiguousarray(x)
    centred = x - x.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.sqrt((centred**2).sum(axis=1, keepdims=True)), 1e-9)
