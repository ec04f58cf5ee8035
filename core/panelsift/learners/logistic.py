"""Logistic regression with a ridge penalty: our kernel for two-class panels, and otherwise scikit-learn's."""

import warnings
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from panelsift.base.schema import Floats, Ints
from panelsift.base.work import Work
from panelsift.learners.base import PanelClassifier, is_panel
from panelsift.learners.linear import FittedLinear


class Logistic(PanelClassifier):
    name: Literal["logistic"] = "logistic"
    c: float = Field(1.0, ge=1e-6, le=1e6, description="The inverse strength of the penalty")

    def fit(self, x: Floats, y: Ints, n_classes: int, seed: int) -> FittedLinear:
        present = np.bincount(y, minlength=n_classes) > 0
        weights, intercepts = np.zeros((n_classes, x.shape[1])), np.where(present, 0.0, -1e3)
        if present.sum() < 2:
            return FittedLinear(weights=weights, intercepts=intercepts)
        if is_panel(x.shape[1], n_classes):
            [[*weights[1], intercepts[1]]] = self._fit_panels(x, y, np.arange(x.shape[1])[None])
            return FittedLinear(weights=weights, intercepts=intercepts)

        from sklearn import config_context
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            fitted = LogisticRegression(C=self.c, max_iter=1000).fit(x, y)
        # With two classes, scikit-learn keeps only the second one's row.
        rows = fitted.classes_[-len(fitted.coef_) :]
        weights[rows], intercepts[rows] = fitted.coef_, fitted.intercept_
        return FittedLinear(weights=weights, intercepts=intercepts)

    def panel_logits(self, train: Floats, y: Ints, held_out: Floats, panels: Ints, seed: int) -> NDArray[np.float32]:
        *weights, intercepts = self._fit_panels(train, y, panels).T
        terms = (held_out[:, members] * weight for members, weight in zip(panels.T, weights, strict=True))
        return sum(terms, intercepts).astype(np.float32)

    def kernel_work(self, n_samples: int, size: int) -> Work:
        return Work(calls=1, values=n_samples * (70 + 10 * size))

    def _fit_panels(self, x: Floats, y: Ints, panels: Ints) -> Floats:
        from panelsift.kernels.logistic import fit_logistic_panels

        return fit_logistic_panels(np.ascontiguousarray(x.T), y.astype(np.float64), panels, 1 / self.c)

    def work(self, n_samples: int, n_features: int, n_classes: int) -> Work:
        if is_panel(n_features, n_classes):
            return Work(calls=100) + self.kernel_work(n_samples, n_features)
        return Work(calls=3000, values=n_samples * (1 if n_classes == 2 else n_classes) * (700 + 6 * n_features))
