"""Intervals for shares."""

import numpy as np
from scipy.special import ndtri

Interval = tuple[float, float]
# How many standard errors an interval reaches below and above its estimate.
Reach = tuple[float, float]
Z95 = float(ndtri(0.975))


def wilson_interval(share: float, n: float, reach: Reach = (Z95, Z95)) -> Interval:
    """Every true share from which `share` of `n` lies within reach (Wilson 1927)."""
    pull = np.square(reach) / n
    low, high = (share + pull / 2 + [-1, 1] * np.sqrt(pull * (share * (1 - share) + pull / 4))) / (1 + pull)
    return float(max(0.0, min(share, low))), float(min(1.0, max(share, high)))


def share_of(part: float, rest: float) -> float | None:
    return part / (part + rest) if part + rest else None
