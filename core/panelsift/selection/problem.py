"""A fold's features and target with the covariates regressed out, and a row for each independent unit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from panelsift.base.groups import codes
from panelsift.base.schema import Floats, Ints
from panelsift.models.recipe import Fold
from panelsift.preprocessing.training import TrainingSet
from panelsift.stats.mixed_model import compare_classes

_BLOCK = 1 << 18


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


class Features(NamedTuple):
    """Every column of `TrainingSet.everything`, standardised again. `spread` is what each was divided by."""

    x: Floats
    spread: Floats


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
        return Features(x, np.ones(x.shape[1]))
    left, spread = np.empty((len(design.first), x.shape[1]), x.dtype), np.empty(x.shape[1])
    width = max(64, _BLOCK // len(x))
    for block in (slice(start, start + width) for start in range(0, x.shape[1], width)):
        residuals = design.residuals(x[:, block])
        sizes = np.sqrt(np.einsum("np,np->p", residuals, residuals) / len(left))
        # What is left of a covariate itself is rounding error, which must not be magnified.
        left[:, block], spread[block] = (
            residuals / np.where(sizes > 1e-4, sizes, np.inf),
            np.where(sizes > 1e-4, sizes, 1),
        )
    return Features(left, spread)


def target_of(fold: Fold) -> Target:
    design = fold.training.once(design_of)
    left = design.residuals(fold.outcome.target(design.covariates))
    return Target(left / np.maximum(left.std(axis=0), 1e-150), span(left) * np.sqrt(len(left)))


def screen_of(fold: Fold) -> Screen:
    """Each feature's F test against the target. For classes with replicates, that of the mixed model."""
    design, outcome = fold.training.once(design_of), fold.outcome
    if fold.classes and len(design.first) < len(design.unit_of) and not design.covariates.size:
        subjects = codes(fold.study.subjects[fold.training.rows].tolist())
        x = fold.training.everything.x.astype(np.float64, copy=False)
        tests = compare_classes(x, outcome.strata, len(outcome.levels), subjects)
        f, p_values = tests.f, tests.p_value
    else:
        x, target = fold.training.once(features_of).x, fold.once(target_of).whitened
        explained = ((target.T.astype(x.dtype) @ x / len(x)).astype(np.float64) ** 2).sum(axis=0)
        df1 = target.shape[1]
        df2 = max(design.degrees_of_freedom - df1, 1)
        f = np.where(explained > 0, explained / np.maximum(1 - explained, 1e-12) * df2 / df1, np.nan)
        p_values = fdtrc(df1, df2, f)
    # Rounding lets identical features tie, and then their names decide.
    strength = np.nan_to_num(f).astype(np.float32)
    evidence = np.log(np.nan_to_num(p_values, nan=1.0) + 1e-300).astype(np.float32)
    return Screen(p_values, np.lexsort((-strength, evidence)))


def span(columns: Floats) -> Floats:
    """An orthonormal basis, which keeps the sign of a single column."""
    vectors, sizes, turn = np.linalg.svd(columns, full_matrices=False)
    return (vectors * np.where(turn[:, 0] < 0, -1, 1))[:, sizes >= 1e-7 * sizes[0]]


def _unit_means(values: Floats, unit_of: Ints, n_units: int) -> Floats:
    if n_units == len(values):
        return values
    from panelsift.kernels.selection import group_means

    return group_means(np.ascontiguousarray(values), unit_of, n_units)
