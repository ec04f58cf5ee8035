"""One file a method. A new one joins the two unions below."""

from typing import Annotated

from pydantic import Field

from panelsift.learners.base import Classifier, Fitted
from panelsift.learners.cox import FittedCox
from panelsift.learners.kernel_density import FittedDensity, KernelDensity
from panelsift.learners.knn import FittedNeighbours, Knn
from panelsift.learners.lda import Lda
from panelsift.learners.linear import FittedLinear, FittedNumber
from panelsift.learners.linear_svm import FittedPairwise, LinearSvm
from panelsift.learners.logistic import Logistic
from panelsift.learners.neural_net import FittedNetwork, NeuralNet
from panelsift.learners.qda import FittedQuadratic, Qda
from panelsift.learners.random_forest import FittedForest, RandomForest

AnyClassifier = Annotated[
    Lda | Qda | KernelDensity | Knn | LinearSvm | NeuralNet | Logistic | RandomForest, Field(discriminator="name")
]
AnyFitted = Annotated[
    FittedLinear
    | FittedQuadratic
    | FittedDensity
    | FittedNeighbours
    | FittedPairwise
    | FittedNetwork
    | FittedForest
    | FittedCox
    | FittedNumber,
    Field(discriminator="type"),
]

__all__ = ["AnyClassifier", "AnyFitted", "Classifier", "Fitted"]
