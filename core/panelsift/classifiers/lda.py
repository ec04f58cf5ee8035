"""Fisher's linear discriminant: the nearest class mean under the pooled covariance, with equal priors."""

from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.classifiers.base import Fitted, NestingClassifier, softmax
from panelsift.classifiers.geometry import covariance_seconds, in_span, squared_distances, whitening
from panelsift.schema import Floats, Ints, StoredFloats

# Keeps a singular covariance invertible, and is far below the unit variance of standardised features.
RIDGE = 1e-6


class FittedLinear(Fitted):
    """Probabilities are the softmax of `weights @ x + intercepts`."""

    type: Literal["linear"] = "linear"
    weights: StoredFloats
    intercepts: StoredFloats

    def probabilities(self, x: Floats) -> Floats:
        return softmax((np.ascontiguousarray(x)[:, None, :] * self.weights).sum(axis=2) + self.intercepts)


class Lda(NestingClassifier):
    name: Literal["lda"] = "lda"
    shrinkage: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Weight of the identity in the covariance. Default: 0, except in a panel search",
    )

    def fit(self, x: Floats, y: Ints, n_classes: int, seed: int) -> FittedLinear:
        x, basis = in_span(x)
        means, covariance = pooled_moments(x, y, n_classes, self.shrinkage or 0.0)
        weights = np.linalg.solve(covariance, means.T).T
        intercepts = -0.5 * (weights * means).sum(axis=1)
        return FittedLinear(weights=weights if basis is None else weights @ basis.T, intercepts=intercepts)

    def nested_probabilities(self, x: Floats, y: Ints, n_classes: int, unseen: Floats, widths: Ints) -> Floats:
        means, covariance = pooled_moments(x, y, n_classes, self.shrinkage or 0.0)
        projection = whitening(covariance)
        return softmax(-0.5 * squared_distances(unseen @ projection, (means @ projection).T, widths))

    def seconds(self, n_samples: int, n_features: int, n_classes: int) -> float:
        return 5e-5 + covariance_seconds(n_samples, n_features)


def pooled_moments(x: Floats, y: Ints, n_classes: int, shrinkage: float = 0.0) -> tuple[Floats, Floats]:
    """The class means, and the within-class covariance shrunk towards the identity."""
    members = np.eye(n_classes)[y]
    means = members.T @ x / np.maximum(members.sum(axis=0), 1)[:, None]
    residuals = x - means[y]
    covariance = residuals.T @ residuals * ((1 - shrinkage) / max(len(y) - n_classes, 1))
    covariance[np.diag_indices_from(covariance)] += shrinkage + RIDGE
    return means, covariance


def pooled_whitening(x: Floats, y: Ints, n_classes: int) -> Floats:
    """The matrix W for which Euclidean distances between rows of `x @ W` are Mahalanobis distances."""
    x, basis = in_span(x)
    projection = whitening(pooled_moments(x, y, n_classes)[1])
    return projection if basis is None else basis @ projection
