"""Models whose prediction follows from a weighted sum of the inputs."""

from typing import Literal, Self

import numpy as np
from scipy.special import logit

from panelsift.base.schema import Floats, StoredFloats
from panelsift.learners.base import Fitted, FittedClassifier, softmax
from panelsift.outcomes import INCONCLUSIVE, Predicted

# With more inputs, each sum is a dot product of its own, which needs no array of all the terms.
_MOST_SUMMED = 256


class Weighted(Fitted):
    # A row an output and a column an input.
    weights: StoredFloats
    intercepts: StoredFloats

    def sums(self, x: Floats) -> Floats:
        if x.dtype == np.float32:  # a large study's every feature, which no locked model meets
            return x @ self.weights.T.astype(np.float32) + self.intercepts
        if x.shape[1] > _MOST_SUMMED:
            return np.vecdot(np.ascontiguousarray(x)[:, None, :], np.ascontiguousarray(self.weights)) + self.intercepts
        # The order in memory decides the order of the sum, and so its last digit.
        return np.multiply(x[:, None, :], self.weights, order="C").sum(axis=2) + self.intercepts

    def linear_scores(self, x: Floats) -> Floats:
        return self.sums(x)

    def after(self, matrix: Floats) -> Self:
        """The model of x that predicts what this one does of `x @ matrix`."""
        return self.model_copy(update={"weights": self.weights @ matrix.T})

    def shifted(self, by: Floats) -> Self:
        return self.model_copy(update={"intercepts": self.intercepts + by})


class FittedLinear(Weighted, FittedClassifier):
    """Probabilities are the softmax of `weights @ x + intercepts`."""

    type: Literal["linear"] = "linear"

    def probabilities(self, x: Floats) -> Floats:
        return softmax(self.sums(x))

    def linear_scores(self, x: Floats) -> Floats:
        sums = self.sums(x)
        return sums[:, 1:] - sums[:, :1]

    def log_odds_at(self, probability: float) -> Floats:
        return logit(np.clip([[probability]], 1e-300, 1 - 1e-16))


class FittedNumber(Weighted):
    """The prediction is `weights @ x + intercepts`."""

    type: Literal["number"] = "number"

    def predict(self, x: Floats) -> Predicted:
        return Predicted(self.sums(x), np.full(len(x), INCONCLUSIVE))
