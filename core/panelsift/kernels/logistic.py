"""Two-class logistic regression on a few features, by Newton's method, for many panels."""

import numpy as np

from panelsift.base.schema import Floats, Ints
from panelsift.kernels.jit import kernel

_MOST_STEPS = 100
# Twice the fall in the loss that the next step promises.
_CONVERGED = 1e-10


@kernel
def fit_logistic_panels(columns: Floats, y: Floats, panels: Ints, penalty: float) -> Floats:
    """A row of weights for each panel, with the intercept last. `columns` has a row a candidate.

    Minimises the summed log loss plus `penalty` / 2 times the squared weights, as scikit-learn does.
    """
    size, n_samples = panels.shape[1], len(y)
    weights = np.zeros((len(panels), size + 1))
    x = np.ones((size + 1, n_samples))
    errors, curvature = np.empty(n_samples), np.empty(n_samples)
    hessian, gradient, step = np.empty((size + 1, size + 1)), np.empty(size + 1), np.empty(size + 1)
    for row in range(len(panels)):
        for member in range(size):
            for sample in range(n_samples):
                x[member, sample] = columns[panels[row, member], sample]
        w = weights[row]
        loss = _evaluate(x, y, w, penalty, errors, curvature)
        for _ in range(_MOST_STEPS):
            for first in range(size + 1):
                total = penalty * w[first] if first < size else 0.0
                for sample in range(n_samples):
                    total += errors[sample] * x[first, sample]
                gradient[first] = step[first] = total
                for second in range(first + 1):
                    total = 0.0
                    for sample in range(n_samples):
                        total += curvature[sample] * x[first, sample] * x[second, sample]
                    hessian[first, second] = total
                hessian[first, first] += penalty if first < size else 1e-12
            _solve(hessian, step)
            promised = 0.0
            for member in range(size + 1):
                promised += gradient[member] * step[member]
                w[member] -= step[member]
            if promised < _CONVERGED:
                break
            # A full step can overshoot where the classes are nearly separable, so halve it until the loss falls.
            before, loss = loss, _evaluate(x, y, w, penalty, errors, curvature)
            while loss > before and promised >= _CONVERGED:
                promised /= 2
                for member in range(size + 1):
                    step[member] /= 2
                    w[member] += step[member]
                loss = _evaluate(x, y, w, penalty, errors, curvature)
    return weights


@kernel
def _evaluate(x: Floats, y: Floats, w: Floats, penalty: float, errors: Floats, curvature: Floats) -> float:
    """The loss. Also fills in its first and second derivative in each sample's logit."""
    loss = 0.0
    for member in range(len(w) - 1):
        loss += 0.5 * penalty * w[member] ** 2
    product = 1.0
    for sample in range(len(y)):
        logit = 0.0
        for member in range(len(w)):
            logit += w[member] * x[member, sample]
        small = np.exp(-abs(logit))
        likelier = 1 / (1 + small)
        errors[sample] = (likelier if logit > 0 else small * likelier) - y[sample]
        curvature[sample] = small * likelier * likelier
        loss += max(logit, 0.0) - y[sample] * logit
        # One logarithm serves hundreds of samples.
        product *= 1 + small
        if product > 1e200:
            loss, product = loss + np.log(product), 1.0
    return loss + np.log(product)


@kernel
def _solve(lower: Floats, vector: Floats) -> None:
    """Solve in place, given the lower triangle of a positive definite matrix, which becomes its Cholesky factor."""
    for row in range(len(vector)):
        for column in range(row + 1):
            for earlier in range(column):
                lower[row, column] -= lower[row, earlier] * lower[column, earlier]
            if column < row:
                lower[row, column] /= lower[column, column]
                vector[row] -= lower[row, column] * vector[column]
        lower[row, row] = np.sqrt(max(lower[row, row], 1e-12))
        vector[row] /= lower[row, row]
    for row in range(len(vector) - 1, -1, -1):
        for later in range(row + 1, len(vector)):
            vector[row] -= lower[later, row] * vector[later]
        vector[row] /= lower[row, row]
