"""Ridge regression on every feature, and what it would predict of each unit without that unit."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from panelsift.base.schema import Floats
from panelsift.base.work import Work
from panelsift.models.recipe import Fold
from panelsift.preprocessing.training import TrainingSet
from panelsift.selection.problem import correlations_of, design_of, features_of, target_of

# With more units than this, a full decomposition costs too much.
MOST_DECOMPOSED = 500
# As multiples of the table's longer side.
_PENALTIES = np.logspace(-2, 1, 7)
# The iteration stops when the ridge's equations hold to this share of their right side.
_TOLERANCE = 1e-3


class Spectrum(NamedTuple):
    """The eigenvalues of x x', largest first, and their vectors as columns."""

    values: Floats
    vectors: Floats


class Ridge(NamedTuple):
    # A row a feature, and a column for each of the whitened target's.
    weights: Floats
    # A row a unit: by how much each fitted value exceeds the left-out one.
    flattery: Floats


def spectrum_of(training: TrainingSet) -> Spectrum:
    x = training.once(features_of).x
    is_wide = x.shape[1] >= len(x)
    values, vectors = eigh(x @ x.T if is_wide else x.T @ x, driver="evd", overwrite_a=True, check_finite=False)
    real = np.flatnonzero(values >= 1e-5 * values[-1])[::-1]
    values, vectors = values[real].clip(1e-9), vectors[:, real]
    return Spectrum(values, vectors if is_wide else x @ (vectors / np.sqrt(values)))


def ridge_of(fold: Fold) -> Ridge:
    """With the penalty that has the least leave-one-out error."""
    x, target = fold.training.once(features_of).x, fold.once(target_of).whitened
    solve = _by_decomposition if len(x) <= MOST_DECOMPOSED else _by_iteration
    weights, residuals, errors = solve(fold, max(x.shape) * _PENALTIES)
    flattery = errors - residuals
    # On noise, left-out values lean away from the target, which must not turn a model round.
    most = 0.98 * np.vdot(target - residuals, target) / max(np.vdot(flattery, target), 1e-30)
    return Ridge(weights.astype(np.float64), min(1.0, most) * flattery)


def _by_decomposition(fold: Fold, penalties: Floats) -> tuple[Floats, Floats, Floats]:
    """The best penalty's weights, residuals and leave-one-out errors."""
    x, (values, vectors) = fold.training.once(features_of).x, fold.training.once(spectrum_of)
    target = fold.once(target_of).whitened.astype(x.dtype)
    shifted = values + penalties[:, None].astype(x.dtype)
    retained, projected = values / shifted, vectors.T @ target
    leverages = (retained @ (vectors**2).T + (fold.training.once(design_of).basis ** 2).sum(axis=1))[:, :, None]
    residuals = target - vectors @ (retained[:, :, None] * projected)
    errors = residuals / (1 - leverages).clip(1e-4)
    best = (errors**2).sum(axis=(1, 2)).argmin()
    return x.T @ (vectors @ (projected / shifted[best][:, None])), residuals[best], errors[best]


def _by_iteration(fold: Fold, penalties: Floats) -> tuple[Floats, Floats, Floats]:
    """The same by block Lanczos, whose directions serve every penalty.

    The mean leverage stands in for each unit's own (generalised cross-validation). It is read from the ridge's fit to
    one more target, of random signs.
    """
    from panelsift.kernels.products import there_and_back

    x, design, target = fold.training.once(features_of).x, fold.training.once(design_of), fold.once(target_of).whitened
    n, signs = len(x), np.random.default_rng(0).choice([-1.0, 1.0], len(x))
    signs -= design.basis @ (design.basis.T @ signs)
    signs *= np.sqrt(design.degrees_of_freedom / (signs @ signs))
    right = np.vstack([n * fold.once(correlations_of).T, signs.astype(x.dtype) @ x]).astype(np.float64)
    # Directions are rows, and `products` are theirs with x'x.
    directions, products, scores = np.empty((0, x.shape[1])), np.empty((0, x.shape[1])), np.empty((0, n), x.dtype)
    projected, weights, best, leverages = np.empty((0, 0)), np.empty((0, len(right))), 0, np.zeros(len(penalties))
    sizes, left = np.linalg.norm(right, axis=1).clip(1e-30), right
    while (unsolved := np.linalg.norm(left, axis=1) > _TOLERANCE * sizes).any() and len(directions) < min(x.shape):
        # What the equations leave over points to the next directions.
        block = left[unsolved] / sizes[unsolved, None]
        _, lengths, block = np.linalg.svd(block - block @ directions.T @ directions, full_matrices=False)
        if not len(block := block[lengths > 0.1 * _TOLERANCE]):
            break
        there, back = there_and_back(x, np.ascontiguousarray(block, dtype=x.dtype))
        directions, products, scores = map(np.vstack, ((directions, block), (products, back), (scores, there)))
        projected = np.pad(projected, (0, len(block)))
        projected[-len(block) :] = back @ directions.T
        values, vectors = np.linalg.eigh(projected)
        along, shifted = vectors.T @ (directions @ right.T), values + penalties[:, None]
        leverages = (design.basis.shape[1] + (along[:, -1] ** 2 / shifted).sum(axis=1)) / n
        explained = (shifted + penalties[:, None]) / shifted**2 @ (along[:, :-1] ** 2).sum(axis=1)
        best = int(((target.size - explained) / (1 - leverages).clip(1e-4) ** 2).argmin())
        weights = vectors @ (along / shifted[best][:, None])
        left = right - weights.T @ products - penalties[best] * (weights.T @ directions)
    residuals = target - scores.T @ weights[:, :-1]
    return directions.T @ weights[:, :-1], residuals, residuals / max(1 - leverages[best], 1e-4)


def spectrum_work(n_samples: int, n_features: int) -> Work:
    short, long = sorted((n_samples, n_features))
    return Work(calls=100, values=40 * short**2, products=short**2 * (long / 3 + short)) * (
        n_samples <= MOST_DECOMPOSED
    )


def ridge_work(n_samples: int, n_features: int, n_targets: int) -> Work:
    """Without the spectrum. An iteration is taken to need 15 steps."""
    if n_samples <= MOST_DECOMPOSED:
        return Work(calls=100, products=n_samples * (4 * n_features + 10 * n_samples) * n_targets)
    return (
        Work(calls=150, values=50 * n_features * n_targets, products=n_samples * n_features * (4 + 3 * n_targets)) * 15
    )
