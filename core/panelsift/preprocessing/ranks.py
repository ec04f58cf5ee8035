"""Puts each standardised feature on the scale of its training ranks, so that outliers lose their pull."""

from typing import Self

import numpy as np

from panelsift.base.schema import Floats, Ints, StoredFloats
from panelsift.preprocessing.step import Context, Step

_N_KNOTS = 21


class RankScale(Step):
    """A row a feature: `knots` map onto `levels`, linearly in between and with a slope of one beyond the ends.

    The slope keeps the samples of a shifted cohort in order, where plain ranks would make them all tie.
    """

    knots: StoredFloats
    levels: StoredFloats

    @classmethod
    def fit(cls, x: Floats, context: Context) -> tuple[Self, Floats]:
        """The training samples come out with a mean of zero and a variance of one."""
        ascending = np.sort(x.T, axis=1)
        lower, share = np.divmod(np.arange(_N_KNOTS) * (len(x) - 1), _N_KNOTS - 1)
        gaps = ascending[:, np.minimum(lower + 1, len(x) - 1)] - ascending[:, lower]
        knots = ascending[:, lower] + gaps * share / (_N_KNOTS - 1)
        # Equal knots, as imputation makes, share their mean rank.
        ranks = _places_of_first_equals(knots) - _places_of_first_equals(knots[:, ::-1])[:, ::-1]
        mapped = cls(knots=knots, levels=ranks).apply(x).T
        mean, spread = mapped.mean(axis=1, keepdims=True), mapped.std(axis=1, keepdims=True)
        spread[spread == 0] = 1
        return cls(knots=knots, levels=(ranks - mean) / spread), ((mapped - mean) / spread).T

    def apply(self, x: Floats) -> Floats:
        from panelsift.kernels.interpolation import interpolate_rows

        return interpolate_rows(*map(np.ascontiguousarray, (x.T, self.knots, self.levels))).T


def _places_of_first_equals(ordered: Floats) -> Ints:
    """For each entry of a sorted row, how many other values come before it."""
    return np.maximum.accumulate((np.diff(ordered, prepend=np.nan) != 0) * np.arange(ordered.shape[1]), axis=1)
