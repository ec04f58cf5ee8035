"""Projections and distances that the classifiers share."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from panelsift.base.schema import Floats, Ints
from panelsift.base.work import Work

# From this many features a width, a matrix product is the faster way to distances.
_WORTH_BLAS = 32


def in_span(x: Floats) -> tuple[Floats, Floats | None]:
    """With more columns than rows: coordinates on an orthonormal basis of the rows, and that basis as columns.

    What a new sample has outside that span is equally far from every class, so nothing is lost by dropping it, and
    no matrix of features by features is needed.
    """
    if x.shape[1] <= len(x):
        return x, None
    squares, directions = np.linalg.eigh(x @ x.T)
    real = squares >= 1e-11 * squares[-1]
    lengths = np.sqrt(np.maximum(squares[real], 1e-100))
    return directions[:, real] * lengths, x.T @ (directions[:, real] / lengths)


def whitening(covariance: Floats) -> Floats:
    """The upper triangular W for which `x @ W` has unit covariance. Its leading block serves the first columns."""
    from scipy.linalg.lapack import dpotrf, dtrtri

    return dtrtri(dpotrf(covariance.T, lower=True)[0], lower=True, overwrite_c=True)[0].T


def project(x: Floats, matrix: Floats) -> Floats:
    """`x @ matrix`, with each row's digits independent of the other rows."""
    return _accumulate(x, matrix, np.array([len(matrix)]), False)[0]


def squared_distances(x: Floats, points: Floats, widths: Ints) -> Floats:
    """From each row of x to each column of `points`: a matrix for each number of leading features."""
    return _accumulate(x, points, widths, True)


def row_blocks(x: Floats, outputs_a_row: int) -> list[Floats]:
    """The rows in blocks, so that the distances of many samples to many are never held at once."""
    size = max(32, min(x.shape[1], 256), 65_536 // outputs_a_row)
    return [x[start : start + size] for start in range(0, max(len(x), 1), size)]


def distance_blocks(x: Floats, points: Floats, widths: Ints, *, rowwise: bool) -> Iterator[Floats]:
    """`squared_distances` for each of the `row_blocks`. Unless `rowwise`, a row's last digits may depend on others."""
    blocks = row_blocks(x, len(widths) * points.shape[1])
    if rowwise or widths[-1] < _WORTH_BLAS * len(widths):
        yield from (squared_distances(rows, points, widths) for rows in blocks)
        return
    stretches = [slice(*ends) for ends in pairwise([0, *widths])]
    lengths = [np.einsum("qn,qn->n", points[stretch], points[stretch]) for stretch in stretches]
    for rows in blocks:
        squares = np.empty((len(widths), len(rows), points.shape[1]))
        for level, (stretch, length) in enumerate(zip(stretches, lengths, strict=True)):
            np.matmul(-2 * rows[:, stretch], points[stretch], out=squares[level])
            squares[level] += squares[level - 1] + length if level else length
            squares[level] += (rows[:, stretch] ** 2).sum(axis=1, keepdims=True)
        yield squares


def covariance_work(n_samples: int, n_features: int) -> Work:
    """That of forming and inverting a covariance."""
    side, n_values = min(n_samples, n_features), n_samples * n_features
    return Work(values=6 * n_values, products=n_values * side * (4 if n_features > n_samples else 1) + side**3)


def _accumulate(x: Floats, table: Floats, widths: Ints, squared_distance: bool) -> Floats:
    from panelsift.kernels.scoring import accumulate

    if x.shape[1] != len(table):
        raise ValueError(f"The classifier takes {len(table)} features, not {x.shape[1]}.")
    return accumulate(np.ascontiguousarray(x), np.ascontiguousarray(table), widths, squared_distance)
