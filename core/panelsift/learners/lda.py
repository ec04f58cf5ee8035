"""Fisher's linear discriminant: the nearest class mean under the pooled covariance, with equal priors."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from panelsift.base.schema import Floats, Ints
from panelsift.base.work import Work
from panelsift.learners.base import LogOdds, NestingClassifier, PanelScorer, against_the_rest, softmax
from panelsift.learners.geometry import covariance_work, in_span, squared_distances, whitening
from panelsift.learners.linear import FittedLinear

# Keeps a singular covariance invertible, and is far below the unit variance of standardised features.
RIDGE = 1e-6
_STRENGTHS = np.array([0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75])
# Shrinkage aims at each feature's own variance within classes, but at no less than this.
_LEAST_VARIANCE = 0.02


class Lda(NestingClassifier):
    name: Literal["lda"] = "lda"
    shrinkage: Annotated[float, Field(ge=0, le=1)] | Literal["auto"] | None = Field(
        None,
        description="The share by which correlations are shrunk to zero. Default: 0, or `auto` in a panel search",
    )

    has_moments: ClassVar[bool] = True

    def resolved(self, fewest_features: int, fewest_samples: int, *, in_search: bool = False) -> Self:
        return self if self.shrinkage is not None else type(self)(shrinkage="auto" if in_search else 0.0)

    def tuned(self, x: Floats, y: Ints, n_classes: int) -> Self:
        return type(self)(shrinkage=self.shrinkage_for(x, y, n_classes))

    def fit(self, x: Floats, y: Ints, n_classes: int, seed: int) -> FittedLinear:
        shrinkage = self.shrinkage_for(x, y, n_classes)
        spread = _within_spread(x, y, n_classes) if shrinkage else 1.0
        x, basis = in_span(x / spread)
        means, covariance = pooled_moments(x, y, n_classes, shrinkage)
        weights = np.linalg.solve(covariance, means.T).T
        intercepts = -0.5 * (weights * means).sum(axis=1)
        return FittedLinear(weights=(weights if basis is None else weights @ basis.T) / spread, intercepts=intercepts)

    def nests(self, n_samples: int, n_features: int) -> bool:
        return self.shrinkage != "auto" and super().nests(n_samples, n_features)

    def nested_probabilities(self, x: Floats, y: Ints, n_classes: int, unseen: Floats, widths: Ints) -> Floats:
        means, covariance = self.moments(x, y, n_classes)
        projection = whitening(covariance)
        return softmax(-0.5 * squared_distances(unseen @ projection, (means @ projection).T, widths))

    def moments(self, x: Floats, y: Ints, n_classes: int) -> tuple[Floats, Floats]:
        """The class means and the shrunk covariance. Those of some of the columns are a part of those of all."""
        if not (shrinkage := self.shrinkage_for(x, y, n_classes)):
            return pooled_moments(x, y, n_classes)
        spread = _within_spread(x, y, n_classes)
        means, covariance = pooled_moments(x / spread, y, n_classes, shrinkage)
        return means * spread, covariance * np.outer(spread, spread)

    def shrinkage_for(self, x: Floats, y: Ints, n_classes: int) -> float:
        """`auto` takes the strength at which ridge regression of the classes has the least leave-one-out error."""
        if self.shrinkage != "auto":
            return self.shrinkage or 0.0
        targets = np.eye(n_classes)[y]
        targets -= targets.mean(axis=0)
        basis, singular, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
        # Half the penalty that the strength implies: a search overfits more than one regression does.
        penalties = 0.5 * len(y) * _STRENGTHS / (1 - _STRENGTHS)
        retained = singular**2 / (singular**2 + penalties[:, None])
        residuals = targets - basis @ (retained[:, :, None] * (basis.T @ targets))
        leverages = retained @ (basis**2).T + 1 / len(y)
        return float(_STRENGTHS[((residuals / (1 - leverages[:, :, None])) ** 2).sum(axis=(1, 2)).argmin()])

    def work(self, n_samples: int, n_features: int, n_classes: int) -> Work:
        return Work(calls=100) + covariance_work(n_samples, n_features)

    def panel_scorer(self, x: Floats, y: Ints, n_classes: int, seed: int, unseen: Floats) -> PanelScorer:
        """Each class against class 0 is a two-class discriminant under the same covariance."""
        from panelsift.kernels.linear_panels import panel_discriminants

        means, covariance = self.moments(x, y, n_classes)

        def at_once(panels: Ints) -> LogOdds:
            logits = np.zeros((n_classes, len(panels), len(unseen)), dtype=np.float32)
            for code in range(1, n_classes):
                centred = np.ascontiguousarray((unseen - (means[code] + means[0]) / 2).T)
                panel_discriminants(covariance, means[code] - means[0], centred, panels, logits[code])
            return logits[1:] if n_classes == 2 else against_the_rest(logits)

        return at_once

    def panel_work(self, n_samples: int, size: int, n_classes: int) -> Work:
        return Work(values=50, products=size * n_samples) * (1 if n_classes == 2 else n_classes)


def pooled_moments(x: Floats, y: Ints, n_classes: int, shrinkage: float = 0.0) -> tuple[Floats, Floats]:
    """The class means, and the within-class covariance shrunk towards the identity."""
    means = class_means(x, y, n_classes)
    residuals = x - means[y]
    covariance = residuals.T @ residuals * ((1 - shrinkage) / max(len(y) - n_classes, 1))
    covariance.flat[:: len(covariance) + 1] += shrinkage + RIDGE
    return means, covariance


def _within_spread(x: Floats, y: Ints, n_classes: int) -> Floats:
    squares = ((x - class_means(x, y, n_classes)[y]) ** 2).sum(axis=0)
    return np.sqrt(np.maximum(squares / max(len(y) - n_classes, 1), _LEAST_VARIANCE))


def class_means(x: Floats, y: Ints, n_classes: int) -> Floats:
    members = np.eye(n_classes)[y]
    return members.T @ x / np.maximum(members.sum(axis=0), 1)[:, None]


def pooled_whitening(x: Floats, y: Ints, n_classes: int) -> Floats:
    """The matrix W for which Euclidean distances between rows of `x @ W` are Mahalanobis distances."""
    x, basis = in_span(x)
    projection = whitening(pooled_moments(x, y, n_classes)[1])
    return projection if basis is None else basis @ projection
