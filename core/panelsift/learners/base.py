"""What every learner offers. Inputs are standardised and complete; classes are codes from 0."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from panelsift.base.errors import InputError
from panelsift.base.schema import Floats, Ints, Schema
from panelsift.base.work import Work
from panelsift.outcomes import INCONCLUSIVE, Predicted

LARGEST_PANEL = 10
# Keeps a probability of zero from dominating a recalibration.
_LEAST_PROBABILITY = 1e-3

# Indexed by class, panel and sample: the log odds of the class against the rest. Of two classes, only the positive.
LogOdds = NDArray[np.float32]
PanelScorer = Callable[[Ints], LogOdds]


class Fitted(Schema):
    """A trained learner. Its fields, as JSON, are all that is needed to score a sample."""

    @abstractmethod
    def predict(self, x: Floats) -> Predicted:
        """No row depends on another, to the last digit."""

    @abstractmethod
    def linear_scores(self, x: Floats) -> Floats:
        """What a recalibration starts from. For classes, the log odds of each against the first."""


class FittedClassifier(Fitted):
    @abstractmethod
    def probabilities(self, x: Floats) -> Floats:
        """A row a sample and a column a class; rows sum to one."""

    def predict(self, x: Floats) -> Predicted:
        probabilities = self.probabilities(x)
        return Predicted(probabilities, probabilities.argmax(axis=1))

    def linear_scores(self, x: Floats) -> Floats:
        return log_odds_of(self.probabilities(x))

    def log_odds_at(self, probability: float) -> Floats:
        """The linear score of a sample with this probability of the second of two classes."""
        return log_odds_of(np.array([[1 - probability, probability]]))


class Classifier(Schema):
    """A method and its parameters, as a spec names them. Only `fit` and `work` are needed; the rest have defaults."""

    name: str
    # Whether it has `moments`, by which panels can be ranked without being fitted.
    has_moments: ClassVar[bool] = False

    @abstractmethod
    def fit(self, x: Floats, y: Ints, n_classes: int, seed: int) -> FittedClassifier:
        """Never fails on constant or collinear columns, nor on more columns than samples."""

    @abstractmethod
    def work(self, n_samples: int, n_features: int, n_classes: int) -> Work:
        """Roughly that of one fit and its predictions."""

    def resolved(self, fewest_features: int, fewest_samples: int, *, in_search: bool = False) -> Self:
        """With its defaults filled in. Refuses settings under which it could learn nothing."""
        return self

    def tuned(self, x: Floats, y: Ints, n_classes: int) -> Self:
        """With what it would tune in each fit fixed once, so that all panels of a search share it."""
        return self

    def moments(self, x: Floats, y: Ints, n_classes: int) -> tuple[Floats, Floats]:
        raise InputError(f"{self.name} has no covariance to rank panels by.", field="rank_by")

    def held_out(
        self, x: Floats, y: Ints, n_classes: int, seed: int, unseen: Floats, widths: Ints
    ) -> tuple[Ints, Floats]:
        """Fit on the first columns, as many as each of the ascending `widths`, and classify the unseen samples.

        Gives the calls and a score that rises with class 1, each with a row a width. A negative call is
        inconclusive; see `ruling_out`.
        """
        shares = [self.fit(x[:, :width], y, n_classes, seed).probabilities(unseen[:, :width]) for width in widths]
        return _calls_and_scores(np.array(shares))

    def held_out_work(self, n_samples: int, widths: list[int], n_classes: int) -> Work:
        return sum((self.work(n_samples, width, n_classes) for width in widths), Work())

    def panel_scorer(self, x: Floats, y: Ints, n_classes: int, seed: int, unseen: Floats) -> PanelScorer:
        """A function that fits each panel, a row of columns, and scores the unseen samples."""

        def one_by_one(panels: Ints) -> LogOdds:
            shares = [self.fit(x[:, panel], y, n_classes, seed).probabilities(unseen[:, panel]) for panel in panels]
            return against_the_rest(np.log(np.maximum(shares, 1e-300)).transpose(2, 0, 1))

        return one_by_one

    def panel_work(self, n_samples: int, size: int, n_classes: int) -> Work:
        """That of one panel among many in a call of `panel_scorer`."""
        return self.work(n_samples, size, n_classes)


class PanelClassifier(Classifier):
    """A method with a kernel that fits thousands of two-class panels in one call."""

    @abstractmethod
    def panel_logits(self, train: Floats, y: Ints, held_out: Floats, panels: Ints, seed: int) -> NDArray[np.float32]:
        """The logit of class 1, a row a held-out sample and a column a panel, from the model that `fit` gives."""

    @abstractmethod
    def kernel_work(self, n_samples: int, size: int) -> Work: ...

    def panel_scorer(self, x: Floats, y: Ints, n_classes: int, seed: int, unseen: Floats) -> PanelScorer:
        one_by_one = super().panel_scorer(x, y, n_classes, seed, unseen)

        def at_once(panels: Ints) -> LogOdds:
            if not is_panel(panels.shape[1], n_classes):
                return one_by_one(panels)
            return self.panel_logits(x, y, unseen, panels, seed).T[None]

        return at_once

    def panel_work(self, n_samples: int, size: int, n_classes: int) -> Work:
        return self.kernel_work(n_samples, size) if is_panel(size, n_classes) else self.work(n_samples, size, n_classes)


class NestingClassifier(Classifier):
    """A method whose fit to some columns also holds its fits to the first so many of them."""

    def nests(self, n_samples: int, n_features: int) -> bool:
        return n_features <= n_samples

    @abstractmethod
    def nested_probabilities(self, x: Floats, y: Ints, n_classes: int, unseen: Floats, widths: Ints) -> Floats:
        """By width, unseen sample and class, from one fit."""

    def held_out(
        self, x: Floats, y: Ints, n_classes: int, seed: int, unseen: Floats, widths: Ints
    ) -> tuple[Ints, Floats]:
        if self.nests(*x.shape):
            return _calls_and_scores(self.nested_probabilities(x, y, n_classes, unseen, widths))
        return super().held_out(x, y, n_classes, seed, unseen, widths)

    def held_out_work(self, n_samples: int, widths: list[int], n_classes: int) -> Work:
        if self.nests(n_samples, widths[-1]):
            return self.work(n_samples, widths[-1], n_classes) * (0.9 + 0.1 * len(widths))
        return super().held_out_work(n_samples, widths, n_classes)


def ruling_out(classes: Ints) -> Ints:
    """The inconclusive call that still rules a class out. Applied to such a call, it gives that class."""
    return INCONCLUSIVE - 1 - classes


def log_odds_of(probabilities: Floats) -> Floats:
    logs = np.log(probabilities + _LEAST_PROBABILITY)
    return logs[:, 1:] - logs[:, :1]


def against_the_rest(logits: NDArray[np.floating]) -> LogOdds:
    """From logits by class, panel and sample."""
    if len(logits) == 2:
        return (logits[1:] - logits[:1]).astype(np.float32)
    shifted = logits - logits.max(axis=0)
    weights = np.exp(shifted)
    # Sums from both ends leave a class out without the cancellation of a subtraction.
    rest = np.full_like(weights, 1e-37)
    for code in range(1, len(logits)):
        rest[code] = rest[code - 1] + weights[code - 1]
    after = np.zeros_like(weights[0])
    for code in reversed(range(len(logits) - 1)):
        after += weights[code + 1]
        rest[code] += after
    return (shifted - np.log(rest)).astype(np.float32, copy=False)


def _calls_and_scores(probabilities: Floats) -> tuple[Ints, Floats]:
    # Odds still tell samples apart where a probability has been rounded to 1.
    return probabilities.argmax(axis=-1), probabilities[..., 1] / (probabilities[..., 0] + 1e-300)


def softmax(logits: Floats) -> Floats:
    """Along the last axis."""
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def is_panel(n_features: int, n_classes: int) -> bool:
    """Whether a panel kernel can fit this shape."""
    return n_classes == 2 and 1 <= n_features <= LARGEST_PANEL
