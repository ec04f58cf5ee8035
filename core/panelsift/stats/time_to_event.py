"""Cox's model (1972) with Efron's ties (1977), and the Kaplan-Meier curve (1958)."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from panelsift.base.schema import Bools, Floats

_MOST_STEPS = 50
# Twice the rise in the log likelihood that the next step promises.
_CONVERGED = 1e-10


class Curve(NamedTuple):
    """At each distinct time."""

    times: Floats
    survival: Floats
    at_risk: Floats
    events: Floats

    def at(self, times: Floats | float) -> Floats:
        return np.r_[1.0, self.survival][np.searchsorted(self.times, times, side="right")]

    def before(self, times: Floats) -> Floats:
        return np.r_[1.0, self.survival][np.searchsorted(self.times, times)]


def kaplan_meier(time: Floats, event: Bools, *, of_censoring: bool = False) -> Curve:
    """With `of_censoring`, the chance of still being followed. At a tied time, events come first."""
    times, which = np.unique(time, return_inverse=True)
    leaving, events = np.bincount(which).astype(np.float64), np.bincount(which, event).astype(np.float64)
    at_risk = leaving[::-1].cumsum()[::-1]
    if of_censoring:
        at_risk, events = np.maximum(at_risk - events, 1), leaving - events
    return Curve(times, np.cumprod(1 - events / at_risk), at_risk, events)


class _Terms(NamedTuple):
    log_likelihood: float
    # One entry an event: the jump in the baseline hazard, and the mean of x among those at risk.
    jumps: Floats
    means: Floats
    # One entry a sample: the events expected of it.
    expected: Floats


class CoxFit:
    """Maximises the partial likelihood less `penalty` / 2 times the squared weights, by Newton's method."""

    def __init__(self, x: Floats, time: Floats, event: Bools, penalty: float = 1e-9) -> None:
        self._order = np.lexsort((~event, time))
        self._x, self._time, self._event = x[self._order].astype(np.float64), time[self._order], event[self._order]
        self._events = np.flatnonzero(self._event)
        times = self._time[self._events]
        # Events sort ahead of the censored, so each run of tied events starts its risk set.
        self._run_start = np.searchsorted(self._time, times)
        self._n_tied = np.searchsorted(times, times, side="right") - np.searchsorted(times, times)
        self._share_gone = (self._events - self._run_start) / self._n_tied
        self._n_passed = np.searchsorted(times, self._time, side="right")
        self._ridge = penalty * np.eye(x.shape[1])
        self.weights = np.zeros(x.shape[1])
        self._terms = self._terms_at(self.weights)
        for _ in range(_MOST_STEPS):
            gradient = self.martingale_residuals[self._order] @ self._x - self._ridge @ self.weights
            step = np.linalg.solve(self.information, gradient)
            while gradient @ step > _CONVERGED:
                if (tried := self._terms_at(self.weights + step)).log_likelihood >= self._terms.log_likelihood:
                    break
                step /= 2
            else:
                break
            self.weights, self._terms = self.weights + step, tried

    @property
    def information(self) -> Floats:
        return self._information(self._terms.expected, 1.0) + self._ridge

    @property
    def martingale_residuals(self) -> Floats:
        residuals = np.empty(len(self._x))
        residuals[self._order] = self._event - self._terms.expected
        return residuals

    def baseline_hazard(self) -> tuple[Floats, Floats]:
        """The distinct times of events, and the cumulative hazard at each for x = 0."""
        times = self._time[self._events]
        is_last = np.diff(times, append=np.inf) > 0
        return times[is_last], self._terms.jumps.cumsum()[is_last]

    def proportionality(self) -> tuple[Floats, float]:
        """p-values for a weight that drifts with time, singly and jointly (Grambsch and Therneau 1994)."""
        curve, times = kaplan_meier(self._time, self._event), self._time[self._events]
        clock = 1 - curve.before(times)
        clock -= clock.mean()
        score = clock @ (self._x[self._events] - self._terms.means)
        hazards = np.exp(self._x @ self.weights)
        cross, own = (self._information(hazards * self._exposure(self._terms.jumps * c), c) for c in (clock, clock**2))
        variance = own - cross @ np.linalg.solve(self.information, cross) + 1e-12 * np.eye(len(score))
        return chdtrc(1, score**2 / variance.diagonal()), chdtrc(len(score), score @ np.linalg.solve(variance, score))

    def _information(self, expected: Floats, by_event: Floats | float) -> Floats:
        return (self._x.T * expected) @ self._x - (self._terms.means.T * by_event) @ self._terms.means

    def _terms_at(self, weights: Floats) -> _Terms:
        linear = np.clip(self._x @ weights, -300, 300)
        hazards = np.exp(linear)
        terms = np.zeros((len(hazards) + 1, len(weights) + 1))
        terms[:-1, 0], terms[:-1, 1:] = hazards, hazards[:, None] * self._x
        later, gone = terms[::-1].cumsum(axis=0)[::-1], self._share_gone[:, None]
        sums = (1 - gone) * later[self._run_start] + gone * later[self._run_start + self._n_tied]
        jumps = 1 / sums[:, 0]
        log_likelihood = linear[self._events].sum() + np.log(jumps).sum() - weights @ self._ridge @ weights / 2
        return _Terms(log_likelihood, jumps, sums[:, 1:] * jumps[:, None], hazards * self._exposure(jumps))

    def _exposure(self, jumps: Floats) -> Floats:
        """The jumps that each sample was at risk of. One of several tied events meets only a part of their jumps."""
        exposure = np.concatenate([[0], jumps.cumsum()])[self._n_passed]
        exposure[self._events] -= np.bincount(self._run_start, jumps * self._share_gone)[self._run_start]
        return exposure
