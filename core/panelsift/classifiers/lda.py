"""Fisher's linear discriminant: the nearest class mean under the pooled covariance, with equal priors."""

from typing import Literal

import numpy as np
from pydantic import Field
from scipy.special import softmax

from panelsift.classifiers.base import Classifier, Fitted
from panelsift.schema import Floats, Ints, StoredFloats

# Keeps a singular covariance invertible, and is far below the unit variance of standardised features.
RIDGE = 1e-6


class FittedLinear(Fitted):
    """Probabilities are the softmax of `weights @ x + intercepts`."""

    type: Literal["linear"] = "linear"
    weights: StoredFloats
    intercepts: StoredFloats

    def probabilities(self, x: Floats) -> Floats:
        return softmax((np.ascontiguousarray(x)[:, None, :] * self.weights).sum(axis=2) + self.intercepts, axis=1)


class Lda(Classifier):
    name: Literal["lda"] = "lda"
    shrinkage: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Weight of the identity in the covariance. Default: 0, except in a panel search",
    )

    def fit(self, x: Floats, y: Ints, n_classes: int, seed: int) -> FittedLinear:
        means, covariance = pooled_moments(x, y, n_classes, self.shrinkage or 0.0)
        weights = np.linalg.solve(covariance, means.T).T
        return FittedLinear(weights=weights, intercepts=-0.5 * (weights * means).sum(axis=1))

    def seconds(self, n_samples: int, n_features: int, n_classes: int) -> float:
        return 1e-4 + 1e-10 * n_samples * n_features**2


def pooled_moments(x: Floats, y: Ints, n_classes: int, shrinkage: float = 0.0) -> tuple[Floats, Floats]:
    """The class means, and the within-class covariance shrunk towards the identity."""
    members = np.eye(n_classes)[y]
    means = members.T @ x / np.maximum(members.sum(axis=0), 1)[:, None]
    residuals = x - means[y]
    covariance = residuals.T @ residuals * ((1 - shrinkage) / max(len(y) - n_classes, 1))
    covariance[np.diag_indices_from(covariance)] += shrinkage + RIDGE
    return means, covariance
