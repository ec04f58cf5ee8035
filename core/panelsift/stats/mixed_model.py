"""Tests every feature for a link to classes or a number, with a random intercept for each subject.

The fit is REML with Satterthwaite's degrees of freedom, as in lme4 with lmerTest, except where the subject variance is
estimated at zero: the test then keeps the degrees of freedom that the design gives it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from panelsift.base.groups import subject_cells
from panelsift.base.schema import Floats, Ints

# The least residual sum of squares, as a share of the total, so that perfect separation gives a finite F.
_LEAST_RESIDUAL = 1e-12
_N_STATISTICS = 5


@dataclass(frozen=True, eq=False)
class FeatureTests:
    """One entry a feature, NaN where it cannot be tested."""

    f: Floats
    df1: Floats
    df2: Floats
    # NaN also where no subject was observed twice.
    subject_variance: Floats
    residual_variance: Floats
    # A row a class: the model's estimates, or plain means where there is no test.
    means: Floats

    @cached_property
    def p_value(self) -> Floats:
        return fdtrc(self.df1, self.df2, self.f)


def compare_classes(
    values: Floats,
    y: Ints,
    n_classes: int,
    subjects: Ints,
    batches: Ints | None = None,
    covariates: Floats | None = None,
) -> FeatureTests:
    """Test each column of `values`, which may hold NaN. Batches, coded from 0, and covariates are fixed effects.

    Where a subject has samples in several classes, its samples of one class are averaged first: they share more than
    the subject's intercept, and counting each would inflate the evidence.
    """
    subjects = np.unique(subjects, return_inverse=True)[1]
    cells = subject_cells(y, subjects)[1]
    adjustments = adjustment_terms(len(y), batches, covariates)
    # Measured from its largest value, a constant feature is exactly zero.
    origin = np.fmax.reduce(values, axis=0)
    values = values - origin

    with np.errstate(divide="ignore", invalid="ignore"):
        statistics, means = _without_subjects(values, y, n_classes)
        unsolved = np.full(values.shape[1], adjustments.size > 0 or subjects.max() + 1 < len(y))
        if unsolved.all() and not adjustments.size and _is_balanced(y, subjects, cells):
            statistics = _balanced(values, y, n_classes, subjects, cells, means)
            unsolved = np.isnan(values.sum(axis=0))
    if unsolved.any():
        design = np.column_stack([np.ones(len(y)), adjustments, np.eye(n_classes)[y]])
        statistics[:, unsolved], means[:, unsolved] = _by_reml(
            values[:, unsolved], design, subjects, cells, means[:, unsolved]
        )
    f, df1, df2, subject_variance, residual_variance = statistics
    return FeatureTests(f, df1, df2, subject_variance, residual_variance, means + origin)


def regress_on_number(
    values: Floats, number: Floats, subjects: Ints, batches: Ints | None = None, covariates: Floats | None = None
) -> tuple[FeatureTests, Floats]:
    """As `compare_classes`, for each feature's slope on a number, which is also returned. `means` is empty."""
    subjects = np.unique(subjects, return_inverse=True)[1]
    cells = subject_cells(np.unique(number, return_inverse=True)[1], subjects)[1]
    # To the kernel these are two classes: the mean of the number, and one standard deviation above it.
    ones, scaled = np.ones(len(number)), (number - number.mean()) / number.std()
    design = np.column_stack([ones, adjustment_terms(len(number), batches, covariates), ones, scaled])
    statistics, ends = _by_reml(values, design, subjects, cells, np.full((2, values.shape[1]), np.nan))
    f, df1, df2, subject_variance, residual_variance = statistics
    return FeatureTests(f, df1, df2, subject_variance, residual_variance, ends[:0]), (ends[1] - ends[0]) / number.std()


def adjustment_terms(n_samples: int, batches: Ints | None, covariates: Floats | None) -> Floats:
    """A column for each batch but the first, and each covariate, standardised."""
    terms = [np.empty((n_samples, 0))]
    if batches is not None:
        terms.append((batches[:, None] == np.arange(1, batches.max() + 1)).astype(np.float64))
    if covariates is not None:
        varying = covariates[:, np.ptp(covariates, axis=0) > 0]
        terms.append((varying - varying.mean(axis=0)) / varying.std(axis=0))
    return np.hstack(terms)


def _without_subjects(values: Floats, y: Ints, n_classes: int) -> tuple[Floats, Floats]:
    """Plain one-way analysis of variance, on the values that are present."""
    counts, sums = np.zeros((2, n_classes, values.shape[1]))
    squares = np.zeros(values.shape[1])
    for code in range(n_classes):
        members = values[y == code]
        counts[code], sums[code] = len(members), members.sum(axis=0)
        if np.isnan(sums[code]).any():
            missing = np.isnan(members)
            members[missing] = 0
            counts[code], sums[code] = len(members) - missing.sum(axis=0), members.sum(axis=0)
        squares += np.einsum("np,np->p", members, members)
    means, count = sums / counts, counts.sum(axis=0)
    between = np.nansum(counts * (means - sums.sum(axis=0) / count) ** 2, axis=0)
    total = squares - sums.sum(axis=0) ** 2 / count
    df1 = (counts > 0).sum(axis=0) - 1
    df2 = count - df1 - 1
    residual = np.maximum(total - between, _LEAST_RESIDUAL * total) / df2
    statistics = np.array([between / df1 / residual, df1, df2, np.full(len(df1), np.nan), residual])
    return np.where((df1 > 0) & (df2 > 0) & (total > 0), statistics, np.nan), means


def _is_balanced(y: Ints, subjects: Ints, cells: Ints) -> bool:
    """Whether all cells are the same size, and each subject is in one class or each is in all."""
    n_subjects, n_cells = subjects.max() + 1, cells.max() + 1
    return bool(np.ptp(np.bincount(cells)) == 0 and n_cells in (n_subjects, n_subjects * len(np.unique(y))))


def _balanced(values: Floats, y: Ints, n_classes: int, subjects: Ints, cells: Ints, means: Floats) -> Floats:
    """REML's answer for complete columns, from the mean squares between and within subjects."""
    n_subjects, n_features = subjects.max() + 1, values.shape[1]
    paired = cells.max() >= n_subjects
    by_subject = values[np.argsort(cells, kind="stable")]
    class_sizes = np.bincount(y, minlength=n_classes)
    present = class_sizes > 0
    if paired:
        by_subject = by_subject.reshape(cells.max() + 1, -1, n_features).mean(axis=1)
        class_sizes = present * n_subjects
    n_units, df1 = len(by_subject), present.sum() - 1
    size = n_units // n_subjects
    subject_means = by_subject.reshape(n_subjects, size, n_features).mean(axis=1)
    grand_mean = subject_means.mean(axis=0)
    total = np.einsum("np,np->p", by_subject, by_subject) - n_units * grand_mean**2
    of_classes = (class_sizes[present, None] * (means[present] - grand_mean) ** 2).sum(axis=0)
    of_subjects = size * np.einsum("np,np->p", subject_means, subject_means) - n_units * grand_mean**2
    df_subjects = n_subjects - 1
    if not paired:
        of_subjects, df_subjects = of_subjects - of_classes, df_subjects - df1
    df_within = n_units - 1 - df1 - df_subjects
    if min(df1, df_subjects, df_within) < 1:
        return np.full((_N_STATISTICS, n_features), np.nan)

    of_residuals = np.maximum(total - of_classes - of_subjects, _LEAST_RESIDUAL * total)
    between, within = np.maximum(of_subjects, _LEAST_RESIDUAL * total) / df_subjects, of_residuals / df_within
    # The mean squares are never pooled, even where subjects differ less than their replicates: that would count
    # each replicate as a subject whenever a few subjects happen to be alike.
    error, df2 = (within, df_within) if paired else (between, df_subjects)
    degrees = np.full((2, n_features), [[df1], [df2]])
    statistics = np.array([of_classes / df1 / error, *degrees, np.maximum(between - within, 0) / size, within])
    return np.where(total > 0, statistics, np.nan)


def _by_reml(values: Floats, design: Floats, subjects: Ints, cells: Ints, plain_means: Floats) -> tuple[Floats, Floats]:
    from panelsift.kernels.random_intercept import fit_features

    order = np.argsort(cells, kind="stable")
    units = cells[order] if cells.max() > subjects.max() else np.arange(len(cells))
    unit_starts = _run_starts(units)
    subject_starts = _run_starts(subjects[order][unit_starts[:-1]])
    statistics = np.full((values.shape[1], _N_STATISTICS), np.nan)
    means = np.array(plain_means.T, order="C")
    features = np.array(values[order].T, order="C")
    fit_features(features, design[order], len(plain_means), unit_starts, subject_starts, statistics, means)
    return statistics.T, means.T


def _run_starts(ascending: Ints) -> Ints:
    """Where each run of equal codes starts, and where the last one ends."""
    return np.flatnonzero(np.diff(ascending, prepend=-1, append=-1))
