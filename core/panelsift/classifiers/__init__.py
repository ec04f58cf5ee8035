"""One file a method. A new one joins the two unions below."""

from panelsift.classifiers.base import INCONCLUSIVE, Classifier, Fitted
from panelsift.classifiers.lda import FittedLinear, Lda

AnyClassifier = Lda
AnyFitted = FittedLinear

__all__ = ["INCONCLUSIVE", "AnyClassifier", "AnyFitted", "Classifier", "Fitted"]
