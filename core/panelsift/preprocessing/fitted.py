"""The whole chain: normalise and transform, filter by presence, impute, standardise."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from panelsift.base.schema import Bools, Floats, Ints
from panelsift.preprocessing.ranks import RankScale
from panelsift.preprocessing.spec import Preprocessing, looks_linear
from panelsift.preprocessing.transforms import Normalization, Profiles, Transform, medians_of_sorted

# In standard deviations. An absurd value must not overflow inside a classifier.
_FARTHEST = 1e12


@dataclass(frozen=True, eq=False)
class FittedPreprocessing:
    """Turns rows with the training samples' columns into complete, standardised values of the `kept` columns."""

    transform: Transform
    normalize: Normalization
    logged: bool
    reference: Floats
    # The last columns may be clinical variables, which are neither transformed nor normalised.
    n_clinical: int
    kept: Ints
    # One entry a kept column.
    fill: Floats
    mean: Floats
    scale: Floats
    ranks: RankScale | None = None

    def measure(self, values: Floats) -> Floats:
        """The kept columns, transformed and normalised, with missing values still NaN."""
        n_measured = values.shape[1] - self.n_clinical
        is_measured = self.kept < n_measured
        profiles = Profiles(values[:, :n_measured], self.transform, self.normalize)
        measured = profiles.normalized(self.reference, self.logged, self.kept[is_measured])
        if is_measured.all():
            return measured
        result = values[:, self.kept]
        result[:, is_measured] = measured
        return result

    def standardize(self, measured: Floats) -> Floats:
        with np.errstate(over="ignore"):
            x = (np.where(np.isnan(measured), self.fill, measured) - self.mean) / self.scale
        x.clip(-_FARTHEST, _FARTHEST, out=x)
        return x if self.ranks is None else self.ranks.apply(x)

    def apply(self, values: Floats) -> Floats:
        return self.standardize(self.measure(values))

    def narrowed(self, positions: Ints) -> Self:
        """The same steps, giving only these positions of `kept`, in this order."""
        return replace(
            self,
            kept=self.kept[positions],
            fill=self.fill[positions],
            mean=self.mean[positions],
            scale=self.scale[positions],
            ranks=self.ranks and self.ranks.narrowed(positions),
        )


def fit_preprocessing(
    spec: Preprocessing,
    training: Floats,
    *,
    logged: bool = False,
    n_clinical: int = 0,
    always_keep: Ints | None = None,
    only: Ints | None = None,
    ranked: bool = False,
) -> tuple[FittedPreprocessing, Floats]:
    """Fit a resolved spec. Also gives `measure(training)`, which costs nothing more.

    `logged` says that the values are logarithms already, so that median normalisation subtracts. Columns in
    `always_keep` pass the presence filter whatever they hold; `only` takes the filter's place.
    """
    if spec.transform == "auto" or spec.impute == "auto":
        raise ValueError("Call resolve_preprocessing first.")
    n_measured = training.shape[1] - n_clinical
    is_clinical = np.arange(training.shape[1]) >= n_measured
    kept = present_columns(spec, training) if only is None else only
    if always_keep is not None:
        kept = np.union1d(kept, always_keep)

    logged = shifts_levels(spec, training[:, :n_measured], logged)
    reference = Profiles(training[:, :n_measured], spec.transform, spec.normalize).reference()
    unset = np.empty(0)
    steps = FittedPreprocessing(
        spec.transform, spec.normalize, logged, reference, n_clinical, kept, unset, unset, unset
    )
    measured = steps.measure(training)

    fill = fill_values(measured, np.full(len(kept), spec.impute == "minimum") & ~is_clinical[kept])
    complete = np.where(np.isnan(measured), fill, measured)
    mean, scale = complete.mean(axis=0), complete.std(axis=0)
    # A constant column becomes exactly zero, not rounding error magnified.
    constant = np.ptp(complete, axis=0) == 0
    mean[constant], scale[constant] = complete[0, constant], 1.0
    scale[scale == 0] = 1e300  # so does one whose differences are too small to be squared
    ranks = RankScale.fit((complete - mean) / scale) if ranked else None
    return replace(steps, fill=fill, mean=mean, scale=scale, ranks=ranks), measured


def shifts_levels(spec: Preprocessing, values: Floats, logged: bool) -> bool:
    """Whether normalisation meets logarithms, and so must subtract."""
    subtracts = spec.transform == "none" and spec.normalize in ("median", "quantile")
    return subtracts and (logged or not looks_linear(values))


def detected(spec: Preprocessing, values: Floats) -> Bools:
    lowest = {"log2": 0.0, "log1p": -1.0}.get(spec.transform, -np.inf)
    return (values > lowest) & (values != 0) & (values < np.inf)


def detections_needed(spec: Preprocessing, n_training: Ints | int) -> Floats:
    """What the presence filter asks of a feature."""
    return np.maximum(1, spec.min_present * np.asarray(n_training) - 1e-9)


def present_columns(spec: Preprocessing, training: Floats) -> Ints:
    return np.flatnonzero(detected(spec, training).sum(axis=0) >= detections_needed(spec, len(training)))


def fill_values(measured: Floats, by_minimum: Bools) -> Floats:
    ascending = np.sort(measured.T, axis=1)
    return np.nan_to_num(np.where(by_minimum, ascending[:, 0], medians_of_sorted(ascending)))
