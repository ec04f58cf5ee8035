"""A linear support vector machine for every pair of classes. The class that beats all the others wins."""

from itertools import combinations
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.special import expit, log_expit

from panelsift.base.schema import Floats, Ints, StoredFloats
from panelsift.base.work import Work
from panelsift.learners.base import Classifier, FittedClassifier, ruling_out, softmax
from panelsift.outcomes import INCONCLUSIVE, Predicted


class FittedPairwise(FittedClassifier):
    """A class's probability is in proportion to its chance in its worst pair, expit(slope * decision value).

    Where the call is inconclusive, a class that lost to every other is ruled out: its probability is zero.
    """

    type: Literal["pairwise"] = "pairwise"
    n_classes: int
    planes: StoredFloats = Field(description="For each pair i < j, the weights and the intercept. Positive favours j")
    slopes: StoredFloats

    def probabilities(self, x: Floats) -> Floats:
        values, calls = self._decide(x)
        worst = np.zeros((len(x), self.n_classes))
        for pair, logits in zip(combinations(range(self.n_classes), 2), (values * self.slopes).T, strict=True):
            for code, own in zip(pair, (-logits, logits), strict=True):
                np.minimum(worst[:, code], log_expit(own), out=worst[:, code])
        narrowed = np.flatnonzero(calls < INCONCLUSIVE)
        worst[narrowed, ruling_out(calls[narrowed])] = -np.inf
        return softmax(worst)

    def predict(self, x: Floats) -> Predicted:
        return Predicted(self.probabilities(x), np.maximum(self._decide(x)[1], INCONCLUSIVE))

    def _decide(self, x: Floats) -> tuple[Floats, Ints]:
        from panelsift.kernels.scoring import pairwise_decisions

        return pairwise_decisions(np.ascontiguousarray(x), self.planes, self.n_classes)


class LinearSvm(Classifier):
    name: Literal["linear_svm"] = "linear_svm"
    c: float = Field(1.0, ge=1e-6, le=1e6, description="The weight of the hinge loss against the margin")

    def fit(self, x: Floats, y: Ints, n_classes: int, seed: int) -> FittedPairwise:
        from panelsift.kernels.scoring import pairwise_decisions
        from panelsift.kernels.svm import fit_pairs

        x, y = np.ascontiguousarray(x), np.ascontiguousarray(y, dtype=np.int64)
        planes = fit_pairs(x, y, n_classes, x.shape[1], self.c)
        pairs = zip(combinations(range(n_classes), 2), pairwise_decisions(x, planes, n_classes)[0].T, strict=True)
        slopes = [_platt_slope(-values[y == low], values[y == high]) for (low, high), values in pairs]
        return FittedPairwise(n_classes=n_classes, planes=planes, slopes=np.array(slopes))

    def held_out(
        self, x: Floats, y: Ints, n_classes: int, seed: int, unseen: Floats, widths: Ints
    ) -> tuple[Ints, Floats]:
        from panelsift.kernels.scoring import pairwise_decisions
        from panelsift.kernels.svm import fit_pairs

        calls, scores = np.empty((len(widths), len(unseen)), dtype=np.int64), np.empty((len(widths), len(unseen)))
        for level, width in enumerate(widths.tolist()):
            values, calls[level] = pairwise_decisions(unseen, fit_pairs(x, y, n_classes, width, self.c), n_classes)
            scores[level] = values[:, 0]
        return calls, scores

    def work(self, n_samples: int, n_features: int, n_classes: int) -> Work:
        count = 2 * n_samples / n_classes
        side = min(count, n_features) + 1
        one_pair = Work(5, count * (70 + 4 * side), count * side * (7 * side + n_features))
        return Work(calls=20) + one_pair * (n_classes * (n_classes - 1) / 2)


def _platt_slope(*sides: Floats) -> float:
    """Platt's scaling of two classes' margins, without an intercept, so that the likelier class is the one called."""
    margins = np.concatenate(sides)
    wanted = sum(float(side.sum()) * (len(side) + 1) / (len(side) + 2) for side in sides)
    slope = 0.0
    # The likelihood is flatter at every larger slope, so Newton's steps from zero never overshoot.
    for _ in range(20):
        chances = expit(slope * margins)
        step = (wanted - chances @ margins) / ((chances - chances**2) @ margins**2 + 1e-9)
        slope += step
        if step < 0.01 * abs(slope):
            break
    return max(slope, 1e-3)
