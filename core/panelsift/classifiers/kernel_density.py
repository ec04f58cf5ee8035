"""The nonparametric discriminant: a Gaussian kernel density for each class, under the pooled covariance."""

from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.classifiers.base import Classifier, Fitted, StoredInts, calls_and_scores
from panelsift.classifiers.geometry import covariance_seconds, project, squared_distances
from panelsift.classifiers.lda import pooled_whitening
from panelsift.schema import Floats, Ints, StoredFloats


class FittedDensity(Fitted):
    """A class's probability is in proportion to the mean over its points of exp(-(distance / bandwidth)^2 / 2)."""

    type: Literal["density"] = "density"
    projection: StoredFloats = Field(description="Distances are Euclidean, from x @ projection")
    points: StoredFloats = Field(description="The projected training samples, a column each")
    labels: StoredInts
    n_classes: int
    bandwidth: float

    def probabilities(self, x: Floats) -> Floats:
        return self.shares(squared_distances(project(x, self.projection), self.points)[0] / self.bandwidth**2)

    def shares(self, squares: Floats) -> Floats:
        """From squared distances in units of the bandwidth, a row a sample. Overwrites them."""
        squares -= squares.min(axis=1, keepdims=True)
        squares *= -0.5
        heights = np.exp(np.maximum(squares, -600, out=squares), out=squares)  # subnormal numbers are slow
        sizes = np.bincount(self.labels, minlength=self.n_classes)
        densities = project(heights, np.eye(self.n_classes)[self.labels]) / np.maximum(sizes, 1)
        return densities / densities.sum(axis=1, keepdims=True)


class KernelDensity(Classifier):
    name: Literal["kernel"] = "kernel"
    bandwidth: float | None = Field(
        None, ge=1e-6, le=1e6, description="null: (4 / ((q + 2) m))^(1 / (q + 4)) for q features and mean class size m"
    )

    def fit(self, x: Floats, y: Ints, n_classes: int, seed: int) -> FittedDensity:
        projection = pooled_whitening(x, y, n_classes)
        bandwidth = self._bandwidth(x.shape[1], len(y) / n_classes)
        return FittedDensity(
            projection=projection, points=projection.T @ x.T, labels=y, n_classes=n_classes, bandwidth=bandwidth
        )

    def held_out(
        self, x: Floats, y: Ints, n_classes: int, seed: int, unseen: Floats, widths: Ints
    ) -> tuple[Ints, Floats]:
        if x.shape[1] > len(x):
            return super().held_out(x, y, n_classes, seed, unseen, widths)
        fitted = self.fit(x, y, n_classes, seed)
        squares = squared_distances(unseen @ fitted.projection, fitted.points, widths)
        squares *= np.array([self._bandwidth(width, len(y) / n_classes) ** -2 for width in widths])[:, None, None]
        return calls_and_scores(fitted.shares(squares.reshape(-1, len(y))).reshape(len(widths), -1, n_classes))

    def seconds(self, n_samples: int, n_features: int, n_classes: int) -> float:
        pairs = n_samples**2 / 8
        return 6e-5 + 2 * covariance_seconds(n_samples, n_features) + pairs * (8e-9 + 8e-11 * n_features)

    def _bandwidth(self, width: int, class_size: float) -> float:
        return self.bandwidth or (4 / ((width + 2) * class_size)) ** (1 / (width + 4))
