"""The nonparametric discriminant: a Gaussian kernel density for each class, under the pooled covariance."""

from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.base.schema import Floats, Ints, StoredFloats, StoredInts
from panelsift.base.work import Work
from panelsift.learners.base import FittedClassifier, NestingClassifier
from panelsift.learners.geometry import covariance_work, distance_blocks, project
from panelsift.learners.lda import pooled_whitening


class FittedDensity(FittedClassifier):
    """A class's probability is in proportion to the mean over its points of exp(-(distance / bandwidth)^2 / 2)."""

    type: Literal["density"] = "density"
    projection: StoredFloats = Field(description="Distances are Euclidean, from x @ projection")
    points: StoredFloats = Field(description="The projected training samples, a column each")
    labels: StoredInts
    n_classes: int
    bandwidth: float

    def probabilities(self, x: Floats) -> Floats:
        projected, widths = project(x, self.projection), np.array([len(self.points)])
        return self.nested_probabilities(projected, widths, [self.bandwidth], rowwise=True)[0]

    def nested_probabilities(
        self, projected: Floats, widths: Ints, bandwidths: list[float], *, rowwise: bool = False
    ) -> Floats:
        members = np.equal.outer(np.arange(self.n_classes), self.labels)
        weights = members / np.maximum(members.sum(axis=1, keepdims=True), 1)
        blocks = []
        for heights in distance_blocks(projected, self.points, widths, rowwise=rowwise):
            heights -= heights.min(axis=2, keepdims=True)
            heights *= -0.5 / np.square(bandwidths)[:, None, None]
            # The floors keep out subnormal numbers, which are slow.
            if rowwise:
                blocks.append(np.einsum("wmn,kn->wmk", np.exp(np.maximum(heights, -600)), weights))
            else:
                blocks.append(np.exp(np.maximum(heights, -75, dtype=np.float32)) @ weights.T.astype(np.float32))
        densities = np.concatenate(blocks, axis=1, dtype=np.float64)
        return densities / densities.sum(axis=2, keepdims=True)


class KernelDensity(NestingClassifier):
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

    def nested_probabilities(self, x: Floats, y: Ints, n_classes: int, unseen: Floats, widths: Ints) -> Floats:
        fitted = self.fit(x, y, n_classes, 0)
        bandwidths = [self._bandwidth(width, len(y) / n_classes) for width in widths.tolist()]
        return fitted.nested_probabilities(unseen @ fitted.projection, widths, bandwidths)

    def work(self, n_samples: int, n_features: int, n_classes: int) -> Work:
        pairs = n_samples**2 / 8
        return Work(150, 8 * pairs, 2 * pairs * n_features) + covariance_work(n_samples, n_features) * 2

    def _bandwidth(self, width: int, class_size: float) -> float:
        return self.bandwidth or (4 / ((width + 2) * class_size)) ** (1 / (width + 4))
