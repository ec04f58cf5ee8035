"""Projections and distances that the classifiers share."""

import numpy as np

from panelsift.schema import Floats, Ints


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
    """The rows in blocks small enough that their distances stay in the cache."""
    size = max(32, 65_536 // outputs_a_row)
    return [x[start : start + size] for start in range(0, max(len(x), 1), size)]


def covariance_seconds(n_samples: int, n_features: int) -> float:
    """Roughly what it costs to form and invert a covariance."""
    side = min(n_samples, n_features)
    return n_samples * n_features * (3e-9 + side * (1.5e-10 if n_features > n_samples else 3e-11)) + 4e-11 * side**3


def _accumulate(x: Floats, table: Floats, widths: Ints, squared_distance: bool) -> Floats:
    from panelsift.kernels.scoring import accumulate

    if x.shape[1] != len(table):
        raise ValueError(f"The classifier takes {len(table)} features, not {x.shape[1]}.")
    return accumulate(np.ascontiguousarray(x), np.ascontiguousarray(table), widths, squared_distance)
