"""Cox's model of each feature in turn, beside the same other terms, on the samples in which the feature has a value.

It is the fit of `stats.time_to_event.CoxFit`, with Efron's ties, in one pass over the samples for each step.
"""

import numpy as np

from panelsift.base.schema import Bools, Floats
from panelsift.kernels.jit import kernel

_MOST_STEPS = 40
# Twice the rise in the log likelihood that the next step promises.
_CONVERGED = 1e-10
# Keeps the weight of a batch without events finite.
_RIDGE = 1e-8


@kernel
def fit_features(features: Floats, terms: Floats, start: Floats, time: Floats, event: Bools, tests: Floats) -> None:
    """Samples are sorted by descending time, and `start` holds the weights of `terms` in the model without a feature.

    A testable feature's row of `tests` gets its weight for one standard deviation, and that weight's standard error.
    """
    width = terms.shape[1] + 1
    x, own_time, own_event = np.empty((len(time), width)), np.empty(len(time)), np.empty(len(time), np.bool_)
    for index in range(len(features)):
        count, n_events, first, total, squares = 0, 0, np.nan, 0.0, 0.0
        for sample in range(len(time)):
            value = features[index, sample]
            if not np.isnan(value):
                first = value if count == 0 else first
                for column in range(width - 1):
                    x[count, column] = terms[sample, column]
                x[count, -1], own_time[count], own_event[count] = value - first, time[sample], event[sample]
                total, squares = total + value - first, squares + (value - first) ** 2
                count, n_events = count + 1, n_events + event[sample]
        if n_events < 2 or count <= width + 1 or squares == 0:
            continue
        mean, spread = total / count, np.sqrt((squares - total**2 / count) / (count - 1))
        for sample in range(count):
            x[sample, -1] = (x[sample, -1] - mean) / spread
        tests[index, 0], tests[index, 1] = _fit(x[:count], own_time, own_event, start)


@kernel
def _fit(x: Floats, time: Floats, event: Bools, start: Floats) -> tuple[float, float]:
    """The last weight and its standard error, by Newton's method. NaN where the likelihood has no maximum in it."""
    width = x.shape[1]
    weights, step = np.zeros(width), np.zeros(width)
    for column in range(width - 1):
        weights[column] = start[column]
    best = -np.inf
    for _ in range(_MOST_STEPS):
        log_likelihood, gradient, information = _derivatives(x, time, event, weights)
        if not log_likelihood >= best - 1e-9 * (1 + abs(best)):
            for column in range(width):
                step[column] /= 2
                weights[column] -= step[column]
            continue
        best = log_likelihood
        step, last_pivot = _solve(information, gradient)
        promised = 0.0
        for column in range(width):
            weights[column] += step[column]
            promised += step[column] * gradient[column]
        if promised < _CONVERGED:
            return (weights[-1], 1 / np.sqrt(last_pivot)) if last_pivot > 1e-4 else (np.nan, np.nan)
    return np.nan, np.nan


@kernel
def _derivatives(x: Floats, time: Floats, event: Bools, weights: Floats) -> tuple[float, Floats, Floats]:
    """The log partial likelihood, its gradient, and the lower triangle of the information matrix."""
    n_samples, width = x.shape
    gradient, information = np.zeros(width), np.zeros((width, width))
    # Sums of the hazard times x, and times its outer product: over all at risk, and over the events at this time.
    firsts, seconds, mean = np.zeros((2, width)), np.zeros((2, width, width)), np.zeros(width)
    log_likelihood, at_risk, tied, n_tied = 0.0, 0.0, 0.0, 0
    for sample in range(n_samples):
        linear = 0.0
        for column in range(width):
            linear += x[sample, column] * weights[column]
        hazard = np.exp(linear)
        at_risk += hazard
        for part in range(1 + event[sample]):
            for row in range(width):
                weighted = hazard * x[sample, row]
                firsts[part, row] += weighted
                for column in range(row + 1):
                    seconds[part, row, column] += weighted * x[sample, column]
        if event[sample]:
            log_likelihood, tied, n_tied = log_likelihood + linear, tied + hazard, n_tied + 1
            for column in range(width):
                gradient[column] += x[sample, column]
        if n_tied == 0 or (sample + 1 < n_samples and time[sample + 1] == time[sample]):
            continue
        jumps, jumps_gone = 0.0, 0.0
        for number in range(n_tied):
            gone = number / n_tied
            jump = 1 / (at_risk - gone * tied)
            log_likelihood, jumps, jumps_gone = log_likelihood + np.log(jump), jumps + jump, jumps_gone + gone * jump
            for row in range(width):
                mean[row] = (firsts[0, row] - gone * firsts[1, row]) * jump
                gradient[row] -= mean[row]
                for column in range(row + 1):
                    information[row, column] -= mean[row] * mean[column]
        for row in range(width):
            firsts[1, row] = 0
            for column in range(row + 1):
                information[row, column] += jumps * seconds[0, row, column] - jumps_gone * seconds[1, row, column]
                seconds[1, row, column] = 0
        tied, n_tied = 0.0, 0
    for column in range(width):
        log_likelihood -= _RIDGE * weights[column] ** 2 / 2
        gradient[column] -= _RIDGE * weights[column]
        information[column, column] += _RIDGE
    return log_likelihood, gradient, information


@kernel
def _solve(lower: Floats, right: Floats) -> tuple[Floats, float]:
    """By elimination, which overwrites the matrix. The last pivot is one over the last entry of its inverse."""
    solution = right.copy()
    for pivot in range(len(right)):
        for row in range(pivot + 1, len(right)):
            ratio = lower[row, pivot] / lower[pivot, pivot]
            solution[row] -= ratio * solution[pivot]
            for column in range(pivot + 1, row + 1):
                lower[row, column] -= ratio * lower[column, pivot]
    for pivot in range(len(right) - 1, -1, -1):
        for row in range(pivot + 1, len(right)):
            solution[pivot] -= lower[row, pivot] * solution[row]
        solution[pivot] /= lower[pivot, pivot]
    return solution, lower[-1, -1]
