"""One file a method. A new one joins the two unions below."""

from typing import Annotated

from pydantic import Field

from panelsift.classifiers.base import INCONCLUSIVE, Classifier, Fitted
from panelsift.classifiers.kernel_density import FittedDensity, KernelDensity
from panelsift.classifiers.knn import FittedNeighbours, Knn
from panelsift.classifiers.lda import FittedLinear, Lda
from panelsift.classifiers.linear_svm import FittedPairwise, LinearSvm
from panelsift.classifiers.logistic import Logistic
from panelsift.classifiers.neural_net import FittedNetwork, NeuralNet
from panelsift.classifiers.qda import FittedQuadratic, Qda
from panelsift.classifiers.random_forest import FittedForest, RandomForest

AnyClassifier = Annotated[
    Lda | Qda | KernelDensity | Knn | LinearSvm | NeuralNet | Logistic | RandomForest, Field(discriminator="name")
]
AnyFitted = Annotated[
    FittedLinear | FittedQuadratic | FittedDensity | FittedNeighbours | FittedPairwise | FittedNetwork | FittedForest,
    Field(discriminator="type"),
]

__all__ = ["INCONCLUSIVE", "AnyClassifier", "AnyFitted", "Classifier", "Fitted"]
