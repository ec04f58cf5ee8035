"""Simpler recipes, which get the search's samples, preprocessing, covariates and required features."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from panelsift.base.schema import Bools, Ints
from panelsift.base.work import Work
from panelsift.learners.regression import regress, regression_work
from panelsift.models.recipe import Fit, Fold, Recipe
from panelsift.preprocessing.training import Scaled
from panelsift.selection.calibrating import Calls, linear_fit, weighted_panel
from panelsift.selection.lasso import lasso_features
from panelsift.selection.problem import correlations_of, design_of, features_of, screen_of, target_of
from panelsift.selection.query import Query
from panelsift.selection.ridge import ridge_of, ridge_work, spectrum_work


def with_covariates(fold: Fold, places: Ints) -> Scaled:
    """These of the columns that passed the fold's filter, and then the covariates."""
    everything = fold.training.everything
    return everything.narrowed(np.r_[places, np.searchsorted(everything.columns, fold.study.covariates)])


@dataclass(frozen=True, eq=False)
class PanelBaseline(Recipe):
    """Chooses a panel of each size, and weights it by the outcome's plain regression."""

    query: Query

    @property
    def width(self) -> int:
        return self.query.sizes[-1]

    @abstractmethod
    def choose(self, fold: Fold, count: int, eligible: Bools) -> Ints:
        """That many eligible places, to join the required ones."""

    def fit(self, fold: Fold) -> list[Fit]:
        # Where the candidates were named, a rival may choose among all features.
        required, eligible = (
            self.query.required_places(fold),
            self.query.eligible(fold, any_feature=self.query.is_named),
        )
        fits = []
        for size in self.query.sizes:
            chosen = self.choose(fold, size - len(required), eligible)
            scaled = with_covariates(fold, np.sort(np.r_[required, chosen]))
            fits.append(weighted_panel(fold, scaled, len(chosen), int(eligible.sum()), self.query.calls))
        return fits

    def work(self, fold: Fold) -> Work:
        return (Work(calls=400) + regression_work(len(fold.training.rows), self.width) * 2) * len(self.query.sizes)


class RequiredOnly(PanelBaseline):
    def choose(self, fold: Fold, count: int, eligible: Bools) -> Ints:
        return np.empty(0, dtype=np.int64)


class TopRanked(PanelBaseline):
    def choose(self, fold: Fold, count: int, eligible: Bools) -> Ints:
        order = fold.once(screen_of).order
        return order[eligible[order]][:count]


class Lasso(TopRanked):
    """The lasso path (Tibshirani 1996). Where it ends early, the screen's best fill up."""

    def choose(self, fold: Fold, count: int, eligible: Bools) -> Ints:
        features, target = fold.training.once(features_of), fold.once(target_of)
        correlations = fold.once(correlations_of) @ (target.whitened.T @ target.columns) / len(features.x)
        chosen = lasso_features(features, correlations, self.query.required_places(fold), eligible, count)
        others = eligible & ~np.isin(np.arange(len(eligible)), chosen)
        return np.r_[chosen, super().choose(fold, count - len(chosen), others)]

    def work(self, fold: Fold) -> Work:
        n_values, n_paths = len(fold.training.rows) * len(fold.study.features), max(1, len(fold.classes) - 1)
        return super().work(fold) + Work(calls=800 + 100 * n_paths, products=10 * n_values) * len(self.query.sizes)


@dataclass(frozen=True, eq=False)
class CovariatesOnly(Recipe):
    calls: Calls

    def fit(self, fold: Fold) -> list[Fit]:
        scaled = fold.training.scaled(fold.study.covariates)
        return [linear_fit(fold, scaled, np.empty((0, 0)), scaled.x[:, :0], self.calls)]

    def work(self, fold: Fold) -> Work:
        return Work(calls=400) + regression_work(len(fold.training.rows), len(fold.study.covariates))


@dataclass(frozen=True, eq=False)
class AllFeatures(Recipe):
    """Ridge regression: no panel, but a view of what the data hold."""

    query: Query

    def fit(self, fold: Fold) -> list[Fit]:
        training, ridge = fold.training, fold.once(ridge_of)
        everything = training.everything
        weights = ridge.weights / training.once(features_of).spread[:, None]
        scores = everything.x @ weights.astype(everything.x.dtype) - ridge.flattery[training.once(design_of).unit_of]
        covariates = np.searchsorted(everything.columns, fold.study.covariates)
        inputs = np.hstack([scores, everything.x[:, covariates]]).astype(np.float64)
        fitted = self.query.calls.at_prevalence(regress(inputs, fold.outcome), fold)
        combining = np.hstack([weights, np.arange(len(weights))[:, None] == covariates])
        fit = Fit.of(fold, everything, fitted.after(combining))
        return [self.query.calls.with_threshold(fit, fold, fitted.predict(inputs).values)]

    def work(self, fold: Fold) -> Work:
        n_samples, n_features = len(fold.training.rows), len(fold.study.features)
        reading = Work(calls=500 + n_features / 4, values=n_samples * n_features)
        fitting = reading + ridge_work(n_samples, n_features, max(1, len(fold.classes) - 1))
        return fitting if self.query.rank_by == "taught" else fitting + spectrum_work(n_samples, n_features)
