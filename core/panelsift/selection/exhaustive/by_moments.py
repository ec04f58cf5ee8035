"""Searches that rank a panel by link' covariance^-1 link, which needs no fit and holds no sample out."""

from functools import cached_property

import numpy as np
from scipy.special import ndtr

from panelsift.base.combinations import unrank
from panelsift.base.schema import Bools, Floats, Ints
from panelsift.base.work import Work
from panelsift.learners import Classifier
from panelsift.models.recipe import Fit, Fold, Record
from panelsift.selection.baselines import with_covariates
from panelsift.selection.calibrating import Weighing
from panelsift.selection.exhaustive.ranking import Ranking
from panelsift.selection.exhaustive.search import SCORES_AT_ONCE, Search
from panelsift.selection.query import Query
from panelsift.selection.taught import taught_of, taught_work


class SeparationSearch(Search):
    """The link is the difference between two classes, which makes the merit their squared Mahalanobis distance."""

    @classmethod
    def learning_fold(cls, fold: Fold, query: Query) -> Fold:
        return fold

    @classmethod
    def moments(cls, fold: Fold, query: Query, classifier: Classifier, places: Ints) -> tuple[Floats, Floats]:
        means, covariance = classifier.moments(with_covariates(fold, places).x, fold.outcome.strata, 2)
        return (means[1] - means[0])[:, None], covariance

    @classmethod
    def ranking_work(cls, fold: Fold, query: Query, size: int, n_candidates: int, *, only_winners: bool) -> Work:
        return Work(values=2 + 30 * size / n_candidates) * max(1, len(fold.classes) - 1)

    def score_of(self, merits: Floats) -> Floats:
        """On the scale of the outcome's metric: the AUC of two normal classes so far apart."""
        return ndtr(np.sqrt(merits / 2))

    def best(self, size: int, start: int, stop: int, keep: int) -> Ranking:
        from panelsift.kernels.linear_panels import walk_separations

        covariance, links, base = self._given_required
        numbers, merits, floor = np.empty(0, dtype=np.int64), np.empty(0, dtype=np.float32), -np.inf
        for first in range(start, stop, SCORES_AT_ONCE):
            by_target = np.zeros((len(links), min(SCORES_AT_ONCE, stop - first)))
            if len(panel := unrank(np.array([first]), *self._choice(size))[0]):
                for link, out in zip(links, by_target, strict=True):
                    walk_separations(covariance, link, panel, out)
            summed = by_target[0] if len(links) == 1 else by_target.sum(axis=0)
            # Single precision lets panels that differ by an identical feature tie.
            rounded = (summed + base if base else summed).astype(np.float32)
            passing = rounded.argmax(axis=0, keepdims=True) if keep == 1 else np.flatnonzero(rounded > floor)
            numbers, merits = np.r_[numbers, first + passing], np.r_[merits, rounded[passing]]
            if len(numbers) > 1.5 * keep:
                floor = np.partition(merits, -keep)[-keep]
                numbers, merits = numbers[merits >= floor], merits[merits >= floor]
        unset, doubles = np.full(len(numbers), np.nan), merits.astype(np.float64)
        return Ranking(numbers, self.score_of(doubles), -doubles, unset, unset).contenders(keep)

    @cached_property
    def _given_required(self) -> tuple[Floats, Floats, float]:
        """The free candidates' covariance and links once the required features and covariates are accounted for."""
        link, covariance = self.shortlist.link, self.shortlist.covariance
        given = np.r_[self.is_required, np.ones(len(link) - len(self.is_required), dtype=bool)]
        known, cross = covariance[np.ix_(given, given)], covariance[np.ix_(given, ~given)]
        weights = np.linalg.solve(known, link[given])
        return (
            np.ascontiguousarray(covariance[np.ix_(~given, ~given)] - cross.T @ np.linalg.solve(known, cross)),
            np.ascontiguousarray(link[~given].T - weights.T @ cross),
            float((weights * link[given]).sum()),
        )


class TaughtSearch(SeparationSearch):
    """The default, for any outcome. The merit is the share of the target's variance that the panel should explain."""

    @classmethod
    def choose(cls, fold: Fold, query: Query, eligible: Bools) -> Ints:
        taught, required = fold.once(taught_of, query), query.required_places(fold).tolist()
        # Every size's winner is among the candidates, before any size's runners-up.
        lists = [taught.shortlist(size, required, eligible, query.n_candidates) for size in query.sizes[::-1]]
        winners = [place for size, found in zip(query.sizes[::-1], lists, strict=True) for place in found[:size]]
        return np.array(list(dict.fromkeys(winners + lists[0]))[len(required) : query.n_candidates], dtype=np.int64)

    @classmethod
    def tuned_classifier(cls, fold: Fold, query: Query) -> Classifier:
        return query.classifier

    @classmethod
    def moments(cls, fold: Fold, query: Query, classifier: Classifier, places: Ints) -> tuple[Floats, Floats]:
        return fold.once(taught_of, query).moments(places)

    @classmethod
    def preparing_work(cls, fold: Fold, query: Query) -> Work:
        shape = len(fold.training.rows), len(fold.study.features)
        return super().preparing_work(fold, query) + taught_work(*shape, sum(query.sizes))

    def score_of(self, merits: Floats) -> Floats:
        shares = merits / self.shortlist.link.shape[1]
        # Under a shrunk covariance a share can pass 1, so the highest are bent back below it.
        return self.fold.outcome.implied_metric(
            np.where(shares > 0.9, 1 - 0.01 / np.maximum(shares - 0.8, 0.1), shares)
        )

    def fit(self, panel: Ints, *, for_calls: bool = True) -> Fit:
        return self._weighing.fit(panel, self.query.calls if for_calls else None)

    def record(self, panels: list[Ints]) -> Record:
        return self._weighing.held_out(panels)

    @cached_property
    def _weighing(self) -> Weighing:
        link, covariance, n_choices = self.shortlist.link, self.shortlist.covariance, self.shortlist.counts[1]
        return Weighing(self.fold, self.scaled, link, covariance, len(self.query.required), n_choices)
