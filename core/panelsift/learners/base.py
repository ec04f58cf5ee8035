"""What every classifier offers. Inputs are standardised and complete; classes are codes from 0."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from panelsift.base.schema import Floats, Ints, Schema

INCONCLUSIVE = -1
LARGEST_PANEL = 10


class Fitted(Schema):
    """A trained classifier. Its fields, as JSON, are all that is needed to score a sample."""

    @abstractmethod
    def probabilities(self, x: Floats) -> Floats:
        """A row a sample and a column a class; rows sum to one. No row depends on another, to the last digit."""

    def predict(self, x: Floats) -> Ints:
        """Class codes, or INCONCLUSIVE."""
        return self.probabilities(x).argmax(axis=1)


class Classifier(Schema):
    """A method and its parameters, as a spec names them."""

    name: str

    @abstractmethod
    def fit(self, x: Floats, y: Ints, n_classes: int, seed: int) -> Fitted:
        """Never fails on constant or collinear columns, nor on more columns than samples."""

    @abstractmethod
    def seconds(self, n_samples: int, n_features: int, n_classes: int) -> float:
        """Roughly what one fit and its predictions cost on one core. Sizes shards and `estimated_seconds`."""

    def held_out(
        self, x: Floats, y: Ints, n_classes: int, seed: int, unseen: Floats, widths: Ints
    ) -> tuple[Ints, Floats]:
        """Fit on the first columns, as many as each of the ascending `widths`, and classify the unseen samples.

        Gives the calls and a score that rises with class 1, each with a row a width. A negative call is
        inconclusive, and -2 - k also rules out class k.
        """
        shares = [self.fit(x[:, :width], y, n_classes, seed).probabilities(unseen[:, :width]) for width in widths]
        return _calls_and_scores(np.array(shares))

    def held_out_seconds(self, n_samples: int, widths: list[int], n_classes: int) -> float:
        return sum(self.seconds(n_samples, width, n_classes) for width in widths)


class PanelClassifier(Classifier):
    """A method with a kernel that fits thousands of two-class panels in one call."""

    @abstractmethod
    def panel_logits(self, train: Floats, y: Ints, held_out: Floats, panels: Ints, seed: int) -> NDArray[np.float32]:
        """The logit of class 1, a row a held-out sample and a column a panel, from the model that `fit` gives."""

    @abstractmethod
    def panel_seconds(self, n_samples: int, size: int) -> float:
        """Roughly what one panel's fit costs on one core, among many in a call of `panel_logits`."""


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

    def held_out_seconds(self, n_samples: int, widths: list[int], n_classes: int) -> float:
        if self.nests(n_samples, widths[-1]):
            return self.seconds(n_samples, widths[-1], n_classes) * (0.9 + 0.1 * len(widths))
        return super().held_out_seconds(n_samples, widths, n_classes)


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
