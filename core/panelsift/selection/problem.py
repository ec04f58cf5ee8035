"""A fold's features and target with the covariates regressed out, and a row for each independent unit."""

from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np
from scipy.special import fdtrc

from panelsift.base.groups import codes
from panelsift.base.schema import Floats, Ints
from panelsift.models.recipe import Fold
from panelsift.preprocessing.training import TrainingSet
from panelsift.stats.mixed_model import compare_classes

_BLOCK = 1 << 18
# A table of more values than this is read from memory, and one pass then costs much the same for several features.
_MOST_CACHED, _READ_AHEAD = 4_000_000, 16


@dataclass(frozen=True, eq=False)
class Design:
    """A unit is a subject's samples with one outcome. Replicates are averaged, so that they count once."""

    # Each unit's first training sample, and each training sample's unit.
    first: Ints
    unit_of: Ints
    # A row a training sample.
    covariates: Floats
    # Orthonormal, a row a unit: spans the intercept and the covariates.
    basis: Floats

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.first) - self.basis.shape[1]

    def residuals(self, values: Floats) -> Floats:
        """From a row a training sample to a row a unit."""
        means = _unit_means(values, self.unit_of, len(self.first))
        basis = self.basis.astype(means.dtype)
        return means - basis @ (basis.T @ means)


@dataclass(frozen=True, eq=False)
class Features:
    """Every column of `TrainingSet.everything`, standardised again. `spread` is what each was divided by."""

    # In single precision.
    x: Floats
    spread: Floats
    _rows: dict[int, Floats] = field(default_factory=dict)

    def correlations(self, features: list[int], promise: Floats) -> Floats:
        """A row for each of these with all. Features of high `promise` are the likeliest to be asked for next."""
        if new := [feature for feature in features if feature not in self._rows]:
            if self.x.size > _MOST_CACHED:
                likely = highest(promise, len(self._rows) + _READ_AHEAD)
                new += [feature for feature in likely if feature not in self._rows and feature not in new][:_READ_AHEAD]
            self._rows.update(zip(new, self.x.take(new, axis=1).T @ self.x / len(self.x), strict=True))
        return np.array([self._rows[feature] for feature in features], dtype=np.float64)


class Target(NamedTuple):
    # Standardised.
    columns: Floats
    # Uncorrelated columns of unit variance that span the same.
    whitened: Floats


class Screen(NamedTuple):
    # One entry a column of `TrainingSet.everything`.
    p_values: Floats
    # Positions among those columns, strongest first.
    order: Ints


def design_of(training: TrainingSet) -> Design:
    covariates = training.preprocessor.study.covariates
    _, first, unit_of = np.unique(training.preprocessor.units[1][training.rows], return_index=True, return_inverse=True)
    if len(first) == len(unit_of):
        first = unit_of = np.arange(len(first))
    values = training.scaled(covariates).x if len(covariates) else np.empty((len(unit_of), 0))
    known = np.column_stack([np.ones(len(first)), _unit_means(values, unit_of, len(first))])
    return Design(first, unit_of, values, span(known))


def features_of(training: TrainingSet) -> Features:
    design, x = training.once(design_of), training.everything.x
    if len(design.first) == len(x) and not design.covariates.size:
        return Features(x.astype(np.float32, copy=False), np.ones(x.shape[1]))
    means = _unit_means(x, design.unit_of, len(design.first))
    basis, left = design.basis.astype(x.dtype), np.empty(means.shape, np.float32)
    explained, squares, height = basis.T @ means, np.zeros(x.shape[1]), max(16, _BLOCK // x.shape[1])
    for rows in (slice(start, start + height) for start in range(0, len(left), height)):
        np.subtract(means[rows], basis[rows] @ explained, out=left[rows], casting="same_kind")
        squares += np.einsum("np,np->p", left[rows], left[rows])
    spread = np.sqrt(squares / len(left))
    # What is left of a covariate itself is rounding error, which must not be magnified.
    left *= np.where(spread > 1e-3, 1 / spread.clip(1e-3), 0).astype(np.float32)
    return Features(cast(Floats, left), np.where(spread > 1e-3, spread, 1))


def target_of(fold: Fold) -> Target:
    design = fold.training.once(design_of)
    left = design.residuals(fold.outcome.target(design.covariates))
    return Target(left / np.maximum(left.std(axis=0), 1e-150), span(left) * np.sqrt(len(left)))


def correlations_of(fold: Fold) -> Floats:
    """A row a feature, and a column for each of the whitened target's."""
    x = fold.training.once(features_of).x
    return (fold.once(target_of).whitened.T.astype(x.dtype) @ x / len(x)).T.astype(np.float64)


def screen_of(fold: Fold) -> Screen:
    """Each feature's F test against the target. For classes with replicates, that of the mixed model."""
    design, outcome = fold.training.once(design_of), fold.outcome
    if fold.classes and len(design.first) < len(design.unit_of) and not design.covariates.size:
        subjects = codes(fold.study.subjects[fold.training.rows].tolist())
        x = fold.training.everything.x.astype(np.float64, copy=False)
        tests = compare_classes(x, outcome.strata, len(outcome.levels), subjects)
        f, p_values = tests.f, tests.p_value
    else:
        correlations = fold.once(correlations_of)
        explained, df1 = (correlations**2).sum(axis=1), correlations.shape[1]
        df2 = max(design.degrees_of_freedom - df1, 1)
        f = np.where(explained > 0, explained / np.maximum(1 - explained, 1e-12) * df2 / df1, np.nan)
        p_values = fdtrc(df1, df2, f)
    # Rounding lets identical features tie, and then their names decide.
    strength = np.nan_to_num(f).astype(np.float32)
    evidence = np.log(np.nan_to_num(p_values, nan=1.0) + 1e-300).astype(np.float32)
    return Screen(p_values, np.lexsort((-strength, evidence)))


def highest(values: Floats, count: int) -> list[int]:
    """The positions of the highest values, in falling order. The earlier of two equals comes first."""
    places = (
        np.flatnonzero(values >= np.partition(values, -count)[-count])
        if count < len(values)
        else np.arange(len(values))
    )
    return places[np.argsort(-values[places], kind="stable")[:count]].tolist()


def span(columns: Floats) -> Floats:
    """An orthonormal basis, which keeps the sign of a single column."""
    if columns.shape[1] == 1 and (length := np.linalg.norm(columns)):
        return columns / length
    vectors, sizes, turn = np.linalg.svd(columns, full_matrices=False)
    return (vectors * np.where(turn[:, 0] < 0, -1, 1))[:, sizes >= 1e-7 * sizes[0]]


def _unit_means(values: Floats, unit_of: Ints, n_units: int) -> Floats:
    if n_units == len(values):
        return values
    from panelsift.kernels.selection import group_means

    return group_means(np.ascontiguousarray(values), unit_of, n_units)
