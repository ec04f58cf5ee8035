"""The plain regression of each outcome, which turns a few scores and covariates into a calibrated prediction."""

from collections.abc import Callable
from typing import Any

import numpy as np

from panelsift.base.schema import Floats
from panelsift.base.work import Work
from panelsift.learners.cox import fit_cox
from panelsift.learners.lda import Lda
from panelsift.learners.linear import FittedLinear, FittedNumber, Weighted
from panelsift.learners.logistic import Logistic
from panelsift.outcomes import Classes, Outcome
from panelsift.outcomes.continuous import Continuous


def _fit_classes(x: Floats, outcome: Classes) -> FittedLinear:
    """Logistic regression; for more classes, the discriminant with their shares as priors, which needs no iteration."""
    n_classes = len(outcome.levels)
    if n_classes == 2:
        return Logistic().fit(x, outcome.strata, 2, 0)
    priors = np.log(np.bincount(outcome.strata, minlength=n_classes) + 1e-3)
    return Lda(shrinkage=0.02).fit(x, outcome.strata, n_classes, 0).shifted(priors)


def _fit_number(x: Floats, outcome: Continuous) -> FittedNumber:
    """Least squares with a ridge penalty of 1."""
    weights = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ outcome.target())
    return FittedNumber(weights=weights.T, intercepts=outcome.values.mean() - x.mean(axis=0) @ weights)


_REGRESSIONS: dict[str, Callable[[Floats, Any], Weighted]] = {
    "classes": _fit_classes,
    "continuous": _fit_number,
    "survival": fit_cox,
}


def regress(x: Floats, outcome: Outcome) -> Weighted:
    """The columns are standardised for the fit, so that its penalty does not depend on their units."""
    mean, spread = x.mean(axis=0, dtype=np.float64), x.std(axis=0, dtype=np.float64)
    spread[spread < 1e-12] = np.inf
    fitted = _REGRESSIONS[outcome.type]((x - mean) / spread, outcome).after(np.diag(1 / spread))
    return fitted.shifted(-fitted.weights @ mean)


def regression_work(n_samples: int, n_features: int) -> Work:
    return Work(calls=200, values=n_samples * (80 + 15 * n_features))
