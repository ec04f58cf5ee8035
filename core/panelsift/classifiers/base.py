"""What every classifier offers. Inputs are standardised and complete; classes are codes from 0."""

from abc import abstractmethod
from typing import ClassVar

from panelsift.schema import Floats, Ints, Schema

INCONCLUSIVE = -1


class Fitted(Schema):
    """A trained classifier. Its fields, as JSON, are all that is needed to score a sample."""

    # False where the fields do not hold the whole classifier, so that it cannot be locked as a model.
    storable: ClassVar[bool] = True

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
