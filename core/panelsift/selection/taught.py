"""The default recipe's view of a fold: each feature's link to the target, and the features' covariance.

A feature's covariance with the target is noisy, and a search would chase that noise, so it is rebuilt from two steadier
parts. The shared part is what the feature owes to patterns that run through many features, as the leading principal
components and a ridge on every feature see them. The own part is what is left, and is kept only as far as it stands
out from those of the other features. A panel's merit is link' covariance^-1 link, and covariance^-1 link are its
weights.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import qr, svd

from panelsift.base.groups import scattered
from panelsift.base.schema import Bools, Floats, Ints
from panelsift.base.work import Work
from panelsift.models.recipe import Fold
from panelsift.preprocessing.training import TrainingSet
from panelsift.selection.problem import Features, correlations_of, features_of, highest, target_of
from panelsift.selection.query import Query
from panelsift.selection.ridge import MOST_DECOMPOSED, spectrum_of, spectrum_work

_COMPONENTS = 32
_OWN_WEIGHT = 0.9
# How far the shared part is doubted where the components hardly follow the target.
_DOUBT = 0.3
_FACTOR_SHARE = 0.5
# With no signal at all. It falls as the strongest links grow.
_DIAGONAL_SHARE = 0.6
# The teacher's, as a multiple of the number of features.
_PENALTY = 0.5
# Past this many units the raw covariances are steady, and the rebuilding fades out.
_FADE_UNITS = 300
# So many units are enough to find a large study's components.
_COMPONENT_UNITS = 2000


@dataclass(frozen=True, eq=False)
class Taught:
    """Features are positions among the columns that passed the fold's filter."""

    features: Features
    # A row for each column of the whitened target, and a column a feature.
    links: Floats
    # The part of the covariance that the leading components give is `loadings.T @ loadings`.
    loadings: Floats
    # The weight of the features' own sample covariance.
    sample_share: float
    _rows: dict[int, Floats] = field(default_factory=dict)
    # The two starts of a search, and the searches of other sizes, meet the same panels.
    _merits: dict[Hashable, Floats] = field(default_factory=dict)

    def moments(self, features: Ints) -> tuple[Floats, Floats]:
        """Their links, a row each, and their covariance, on the scale that preprocessing left them on."""
        x, loadings = (values.take(features, axis=1).astype(np.float64) for values in (self.features.x, self.loadings))
        covariance, spread = (
            self.sample_share * (x.T @ x) / len(x) + loadings.T @ loadings,
            self.features.spread[features],
        )
        np.fill_diagonal(covariance, 1)
        return self.links.T[features] * spread[:, None], covariance * np.outer(spread, spread)

    def merits(self, panel: list[int], eligible: Bools, before: Floats | None = None) -> Floats:
        """That of `panel` with each eligible feature added in turn. Those of the step `before` only save time."""
        from panelsift.kernels.linear_panels import merits_with_each

        if new := [feature for feature in panel if feature not in self._rows]:
            sample = self.features.correlations(new, (self.links**2).sum(axis=0) if before is None else before)
            rows = self.sample_share * sample + self.loadings[:, new].T @ self.loadings
            rows[np.arange(len(new)), new] = 1
            self._rows.update(zip(new, rows, strict=True))
        if (key := (*sorted(panel), eligible.tobytes())) not in self._merits:
            members = np.array(sorted(panel), dtype=np.int64)
            rows = np.array([self._rows[feature] for feature in members]).reshape(-1, len(eligible))
            self._merits[key] = merits_with_each(rows, self.links, members, eligible)
        return self._merits[key]

    def shortlist(self, size: int, required: list[int], eligible: Bools, count: int) -> list[int]:
        """The winners of a search by swaps from two starts, and then the best substitutes for the better one's."""
        found, free = [], size - len(required)
        for first in highest(self.merits(required, eligible), min(2, eligible.sum())):
            # The oldest member gives up its place to the best feature, until a whole round has changed nothing.
            chosen, unchanged = [first], 0
            merits: list[Floats] = []
            for _ in range(6 * max(free, 1)):
                dropped = chosen.pop(0) if len(chosen) >= free else None
                merits.append(self.merits(required + chosen, eligible, merits[-1] if merits else None))
                chosen.append(int(merits[-1].argmax()))
                unchanged = unchanged + 1 if chosen[-1] == dropped else 0
                if unchanged >= free:
                    break
            found.append((-merits[-1].max(), chosen, np.max(merits[-max(free, 1) :], axis=0)))
        if not found:
            return required
        found.sort(key=lambda start: start[0])
        substitutes = highest(found[0][2], min(count, eligible.sum()))
        return list(dict.fromkeys(required + found[0][1] + found[-1][1] + substitutes))[:count]

    def extended(self, panel: list[int], size: int, eligible: Bools) -> list[int]:
        """By adding the best feature, one after another."""
        merits = (self.links**2).sum(axis=0)
        while len(panel) < size and np.isfinite((merits := self.merits(panel, eligible, merits)).max()):
            panel = [*panel, int(merits.argmax())]
        return panel


def taught_of(fold: Fold, query: Query) -> Taught:
    features, raw = fold.training.once(features_of), fold.once(correlations_of)
    x, n = features.x, len(features.x)
    target, (components, loadings) = fold.once(target_of).whitened.astype(x.dtype), fold.training.once(_components_of)
    shares = (1 - np.arange(components.shape[1]) / _COMPONENTS) ** 2
    effects = components.T @ target / n**0.5
    shared = loadings.T @ (shares[:, None] * effects)

    own = raw - shared
    own_variance = (1 - shares @ loadings**2).clip(0.01) * max(1 - shares @ (effects**2).mean(axis=1), 0.01) / n
    kept = _kept_share((own**2).sum(axis=1) / own_variance, target.shape[1])
    kept[query.required_places(fold)] = 1  # nothing chose them, so their effects are not flattered

    if n <= MOST_DECOMPOSED:
        taught = x.T @ _left_out_predictions(fold, target)
        shared = (shared + taught * max(float(np.vdot(taught, raw)), 0) / (np.vdot(taught, taught) + 1e-30)) / 2
    # The components' joint evidence, which is 1 on average where they have nothing to do with the target.
    evidence = n * np.average((effects**2).mean(axis=1), weights=shares * (loadings**2).sum(axis=1) + 1e-30)
    fade = min(1, _FADE_UNITS / n)
    link = raw + fade * (shared * evidence / (evidence + _DOUBT) + _OWN_WEIGHT * kept[:, None] * own - raw)

    strongest = n * np.sort((link**2).sum(axis=1))[-5:].mean()
    diagonal, factor = float(_DIAGONAL_SHARE / (1 + strongest / 5)), _FACTOR_SHARE * fade
    scaled_loadings = loadings * np.sqrt((1 - diagonal) * factor * shares[:, None]).astype(x.dtype)
    return Taught(features, np.ascontiguousarray(link.T), scaled_loadings, (1 - diagonal) * (1 - factor))


def taught_work(n_samples: int, n_features: int, size: int) -> Work:
    swaps = Work(calls=40, values=6 * size * n_features, products=3 * n_samples * n_features) * (4 * size)
    components = Work(300, 300 * n_features, 2 * _COMPONENTS * n_samples * n_features)
    return spectrum_work(n_samples, n_features) + swaps + components


def _components_of(training: TrainingSet) -> tuple[Floats, Floats]:
    """The leading principal components, as orthonormal columns, and the features' loadings on them."""
    x = training.once(features_of).x
    if len(x) <= MOST_DECOMPOSED:
        components = training.once(spectrum_of).vectors[:, : min(_COMPONENTS, len(x) // 2)]
    else:  # by subspace iteration
        some = x[scattered(len(x), _COMPONENT_UNITS)] if len(x) > _COMPONENT_UNITS else x
        directions = np.random.default_rng(0).standard_normal((x.shape[1], min(_COMPONENTS, x.shape[1])), x.dtype)
        for _ in range(2):
            directions = qr(((some @ directions).T @ some).T, mode="economic", check_finite=False)[0]
        components = svd(x @ directions, full_matrices=False, check_finite=False)[0]
    return components, components.T @ x / len(x) ** 0.5


def _left_out_predictions(fold: Fold, target: Floats) -> Floats:
    """The teacher: what a ridge on every feature predicts of each unit without that unit."""
    values, vectors = fold.training.once(spectrum_of)
    retained = values / (values + _PENALTY * len(fold.training.everything.columns))
    leverage = (vectors**2 @ retained)[:, None]
    return (vectors @ (retained[:, None] * (vectors.T @ target)) - leverage * target) / (1 - leverage).clip(1e-4)


def _kept_share(chi_squares: Floats, degrees: int) -> Floats:
    """How much of each effect is expected to be real, under a mixture of normals that is fitted to all of them."""
    variances = 2.0 ** np.arange(8)[:, None]
    logs = -0.5 * (chi_squares / variances + degrees * np.log(variances))
    likelihoods = np.exp(logs - logs.max(axis=0))
    weights = variances[:, 0] ** -2.5
    # Stopping early keeps some weight on large effects, however few features have one.
    for _ in range(10):
        weights = weights * (likelihoods @ (1 / (weights @ likelihoods))) / len(chi_squares)
    return (weights * (1 - 1 / variances[:, 0])) @ likelihoods / (weights @ likelihoods)
