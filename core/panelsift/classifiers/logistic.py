"""scikit-learn's logistic regression with a ridge penalty; multinomial for more than two classes."""

import warnings
from typing import Literal

import numpy as np
from pydantic import Field

from panelsift.classifiers.base import Classifier
from panelsift.classifiers.lda import FittedLinear
from panelsift.schema import Floats, Ints


class Logistic(Classifier):
    name: Literal["logistic"] = "logistic"
    c: float = Field(1.0, ge=1e-6, le=1e6, description="The inverse strength of the penalty")

    def fit(self, x: Floats, y: Ints, n_classes: int, seed: int) -> FittedLinear:
        from sklearn import config_context
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        present = np.bincount(y, minlength=n_classes) > 0
        weights, intercepts = np.zeros((n_classes, x.shape[1])), np.where(present, 0.0, -1e3)
        if present.sum() < 2:
            return FittedLinear(weights=weights, intercepts=intercepts)
        with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            fitted = LogisticRegression(C=self.c, max_iter=1000).fit(x, y)
        # With two classes, scikit-learn keeps only the second one's row.
        rows = fitted.classes_[-len(fitted.coef_) :]
        weights[rows], intercepts[rows] = fitted.coef_, fitted.intercept_
        return FittedLinear(weights=weights, intercepts=intercepts)

    def seconds(self, n_samples: int, n_features: int, n_classes: int) -> float:
        return 3e-3 + n_samples * (1 if n_classes == 2 else n_classes) * (7e-7 + 6e-9 * n_features)
