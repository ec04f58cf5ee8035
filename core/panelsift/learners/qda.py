"""The quadratic discriminant: a Gaussian for each class, with equal priors."""

from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.base.schema import Floats, Ints, StoredFloats
from panelsift.base.work import Work
from panelsift.learners.base import FittedClassifier, NestingClassifier, softmax
from panelsift.learners.geometry import covariance_work, in_span, project, whitening


class FittedQuadratic(FittedClassifier):
    """Class k's logit is sum(log(diag(W))) - |(x - means[k]) @ W|^2 / 2, where W is `whitenings[k]`."""

    type: Literal["quadratic"] = "quadratic"
    basis: StoredFloats | None = Field(description="Where present, x is first replaced by x @ basis")
    means: StoredFloats
    whitenings: StoredFloats

    def probabilities(self, x: Floats) -> Floats:
        x = x if self.basis is None else project(x, self.basis)
        white = np.array([project(x - mean, matrix) for mean, matrix in zip(self.means, self.whitenings, strict=True)])
        return softmax(np.ascontiguousarray(self.running_logits(white)[:, :, -1].T))

    def running_logits(self, white: Floats) -> Floats:
        """By class, sample and number of leading features."""
        return (np.log(self.whitenings.diagonal(axis1=1, axis2=2))[:, None] - 0.5 * white**2).cumsum(axis=2)


class Qda(NestingClassifier):
    name: Literal["qda"] = "qda"
    ridge: float = Field(0.01, ge=1e-6, le=1e6, description="Added to the diagonal of each class's covariance")

    def fit(self, x: Floats, y: Ints, n_classes: int, seed: int) -> FittedQuadratic:
        x, basis = in_span(x)
        width = x.shape[1]
        means, whitenings = np.empty((n_classes, width)), np.empty((n_classes, width, width))
        for code in range(n_classes):
            members = x[y == code]
            means[code] = members.sum(axis=0) / max(len(members), 1)
            members -= means[code]
            covariance = members.T @ members / max(len(members) - 1, 1)
            covariance.flat[:: width + 1] += self.ridge
            whitenings[code] = whitening(covariance)
        return FittedQuadratic(basis=basis, means=means, whitenings=whitenings)

    def nested_probabilities(self, x: Floats, y: Ints, n_classes: int, unseen: Floats, widths: Ints) -> Floats:
        fitted = self.fit(x, y, n_classes, 0)
        logits = fitted.running_logits((unseen - fitted.means[:, None]) @ fitted.whitenings)
        return softmax(logits[:, :, widths - 1].T)

    def work(self, n_samples: int, n_features: int, n_classes: int) -> Work:
        per_class = Work(calls=20, products=min(n_samples, n_features) ** 3)
        return Work(calls=80) + covariance_work(n_samples, n_features) + per_class * n_classes
