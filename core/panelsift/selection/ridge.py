"""Ridge regression on every feature, and what it would predict of each unit without that unit."""

from typing import NamedTuple

import numpy as np

from panelsift.base.schema import Floats
from panelsift.base.work import Work
from panelsift.models.recipe import Fold
from panelsift.preprocessing.training import TrainingSet
from panelsift.selection.problem import design_of, features_of, target_of

# As multiples of the table's longer side.
_PENALTIES = np.logspace(-2, 1, 7)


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
    x = training.once(features_of).x.astype(np.float32, copy=False)
    is_wide = x.shape[1] >= len(x)
    values, vectors = np.linalg.eigh(x @ x.T if is_wide else x.T @ x)
    real = np.flatnonzero(values >= 1e-5 * values[-1])[::-1]
    values, vectors = values[real].clip(1e-9), vectors[:, real]
    return Spectrum(values, vectors if is_wide else x @ (vectors / np.sqrt(values)))


def ridge_of(fold: Fold) -> Ridge:
    """With the penalty that has the least leave-one-out error."""
    x, (values, vectors) = fold.training.once(features_of).x, fold.training.once(spectrum_of)
    target = fold.once(target_of).whitened.astype(np.float32)
    penalties = (max(x.shape) * _PENALTIES[:, None]).astype(np.float32)
    retained, projected = values / (values + penalties), vectors.T @ target
    leverages = (retained @ (vectors**2).T + (fold.training.once(design_of).basis ** 2).sum(axis=1))[:, :, None]
    residuals = target - vectors @ (retained[:, :, None] * projected)
    errors = residuals / (1 - leverages).clip(1e-4)
    best = (errors**2).sum(axis=(1, 2)).argmin()
    dual = vectors @ (projected / (values + penalties[best])[:, None])
    flattery = errors[best] - residuals[best]
    # On noise, left-out values lean away from the target, which must not turn a model round.
    most = 0.98 * np.vdot(target - residuals[best], target) / max(np.vdot(flattery, target), 1e-30)
    return Ridge((x.T @ dual.astype(x.dtype)).astype(np.float64), min(1.0, most) * flattery)


def ridge_work(n_samples: int, n_features: int) -> Work:
    short, long = sorted((n_samples, n_features))
    return Work(calls=150, values=40 * short**2 + 2 * short * long, products=short**2 * (long / 3 + 2 * short))
