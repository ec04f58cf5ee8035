"""One search of one fold, with the panels ranked by their held-out AUCs. Subclasses rank in other ways."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import comb
from typing import NamedTuple, Self

import numpy as np

from panelsift.base.arrays import json_array, json_value
from panelsift.base.combinations import rank, unrank
from panelsift.base.groups import codes, subject_cells
from panelsift.base.randomness import stream
from panelsift.base.schema import Bools, Floats, Ints
from panelsift.base.work import Work
from panelsift.learners import Classifier
from panelsift.learners.base import PanelScorer
from panelsift.learners.regression import regress
from panelsift.models.recipe import Fit, Fold, Record
from panelsift.preprocessing.training import Scaled, TrainingSet
from panelsift.selection.calibrating import as_if_new
from panelsift.selection.exhaustive.held_out import PanelScores
from panelsift.selection.exhaustive.ranking import Ranking, best_of, joined
from panelsift.selection.problem import screen_of
from panelsift.selection.query import Query
from panelsift.stats.false_discovery import q_values
from panelsift.study.resampling.dealing import stratified_folds

# Work is cut so that its arrays stay in the processor's cache.
SCORES_AT_ONCE = 1 << 18
_TUNING_FEATURES = 32


class Shortlist(NamedTuple):
    """All that a search needs of the whole table, as arrays that can travel between processes."""

    # Columns of the study, in name order. The next three have an entry for each.
    candidates: Ints
    p_values: Floats
    q_values: Floats
    places_in_screen: Ints
    # How many features passed the filter, and how many of them could have been candidates.
    counts: Ints
    # The tuned classifier, as JSON.
    classifier: np.ndarray
    # Where panels are ranked by link' covariance^-1 link. Any rows past the candidates' are the covariates'.
    link: Floats
    covariance: Floats


class InnerSplit(NamedTuple):
    fold: Fold
    # The candidates and the covariates, preprocessed by steps that were fitted to its training samples alone.
    train: Floats
    held_out: Floats
    score_panels: PanelScorer


@dataclass(frozen=True, eq=False)
class Search:
    """A panel is a row of positions among the candidates, ascending. It has a number among the panels of its size."""

    query: Query
    fold: Fold
    shortlist: Shortlist

    @classmethod
    def prepare(cls, fold: Fold, query: Query, panel: Ints | None = None) -> Self:
        """With a `panel`, its columns are the only candidates."""
        learning = cls.learning_fold(fold, query)
        everything, screen, eligible = learning.training.everything, learning.once(screen_of), query.eligible(learning)
        if query.max_p is not None:
            # A fold must always give a panel, so where too few pass, the next best fill up.
            order = screen.order[eligible[screen.order]]
            n_passing = max((screen.p_values[order] < query.max_p).sum(), query.sizes[-1] - len(query.required))
            eligible[order[n_passing:]] = False
        if panel is not None:
            places = np.searchsorted(everything.columns, panel)
        else:
            chosen = np.flatnonzero(eligible) if query.is_named else cls.choose(learning, query, eligible)
            places = np.r_[query.required_places(learning), chosen]
        places = np.array(sorted(places, key=lambda place: fold.study.names[everything.columns[place]]))
        classifier = cls.tuned_classifier(learning, query)
        shortlist = Shortlist(
            everything.columns[places],
            screen.p_values[places],
            q_values(screen.p_values)[places],
            np.argsort(screen.order)[places],
            np.array([len(everything.columns), eligible.sum()]),
            json_array(classifier.model_dump()),
            *cls.moments(learning, query, classifier, places),
        )
        return cls(query, fold, shortlist)

    @classmethod
    def learning_fold(cls, fold: Fold, query: Query) -> Fold:
        """What the screen and the reported models learn from: not the validation samples, which rank."""
        return fold.once(_without_validation, query) if query.is_validation.any() else fold

    @classmethod
    def choose(cls, fold: Fold, query: Query, eligible: Bools) -> Ints:
        order = fold.once(screen_of).order
        return order[eligible[order]][: query.n_candidates - len(query.required)]

    @classmethod
    def tuned_classifier(cls, fold: Fold, query: Query) -> Classifier:
        """Tuned on the screen's strongest features, so that no score depends on the candidates."""
        y = fold.outcome.strata
        # One sample a subject and class, since leaving one replicate out would leave its twin in.
        first = subject_cells(y, fold.study.subjects[fold.training.rows])[0]
        x = fold.training.everything.x[np.ix_(first, fold.once(screen_of).order[:_TUNING_FEATURES])]
        return query.classifier.tuned(x.astype(np.float64, copy=False), y[first], len(fold.classes))

    @classmethod
    def moments(cls, fold: Fold, query: Query, classifier: Classifier, places: Ints) -> tuple[Floats, Floats]:
        return np.empty((0, 0)), np.empty((0, 0))

    @classmethod
    def preparing_work(cls, fold: Fold, query: Query) -> Work:
        """Of all but the preprocessing and the ranking."""
        n_samples, n_features = len(fold.training.rows), len(fold.study.features)
        per_value = 30 if fold.study.has_replicates else 1
        return Work(calls=700 + n_features / 2, values=per_value * n_samples * n_features)

    @classmethod
    def ranking_work(cls, fold: Fold, query: Query, size: int, n_candidates: int, *, only_winners: bool) -> Work:
        """For each panel."""
        n_samples, n_classes = len(fold.training.rows), len(fold.classes)
        n_fits = query.folds + int(query.is_validation.any())
        fit = query.classifier.panel_work(n_samples, size + len(fold.study.covariates), n_classes)
        areas = Work(values=100 + n_samples * (4 + min(0.03 * n_samples, 13))) * (1 if n_classes == 2 else n_classes)
        share = 1.25 / n_fits if only_winners and query.rank_by == "validation_auc" else 1.0
        return (fit * (n_fits - 1) + areas) * share

    @cached_property
    def learning(self) -> Fold:
        return self.learning_fold(self.fold, self.query)

    @cached_property
    def names(self) -> list[str]:
        return [self.fold.study.names[column] for column in self.shortlist.candidates]

    @cached_property
    def is_required(self) -> Bools:
        return np.isin(self.shortlist.candidates, self.query.required)

    @cached_property
    def classifier(self) -> Classifier:
        return self.query.classifier.model_validate(json_value(self.shortlist.classifier))

    @cached_property
    def scaled(self) -> Scaled:
        """The candidates, and then the covariates."""
        return self.learning.training.scaled(np.r_[self.shortlist.candidates, self.fold.study.covariates])

    def count(self, size: int) -> int:
        return comb(*self._choice(size))

    def panels(self, size: int, numbers: Ints) -> Ints:
        chosen = unrank(numbers, *self._choice(size))
        if not self.is_required.any():
            return chosen
        required = np.tile(np.flatnonzero(self.is_required), (len(numbers), 1))
        return np.sort(np.hstack([required, np.flatnonzero(~self.is_required)[chosen]]), axis=1)

    def numbers(self, panels: Ints) -> Ints:
        free = np.flatnonzero(~self.is_required)
        return rank(np.searchsorted(free, panels[~self.is_required[panels]].reshape(len(panels), -1)), len(free))

    def best(self, size: int, start: int, stop: int, keep: int) -> Ranking:
        """The best `keep` of the panels numbered from `start` up to `stop`, in no particular order."""
        batches = (np.arange(*ends) for ends in self._batches(start, stop))
        return best_of((self._held_out(size, numbers, only_winners=keep == 1) for numbers in batches), keep)

    def with_aucs(self, size: int, ranking: Ranking, most: int | None = None) -> Ranking:
        """Adds the held-out AUCs of the first `most`, where ranking did not need them."""
        unset = np.isnan(ranking.cv_auc) | (np.isnan(ranking.validation_auc) & self.query.is_validation.any())
        if not self.fold.classes or not len(rows := np.flatnonzero(unset[:most])):
            return ranking
        rows = rows[np.argsort(ranking.number[rows])]  # neighbours share most of their work
        found = joined(
            [self._held_out(size, ranking.number[rows[slice(*ends)]]) for ends in self._batches(0, len(rows))]
        )
        cv_auc, validation_auc = ranking.cv_auc.copy(), ranking.validation_auc.copy()
        cv_auc[rows], validation_auc[rows] = found.cv_auc, found.validation_auc
        return ranking._replace(cv_auc=cv_auc, validation_auc=validation_auc)

    def tie_floor(self, score: float) -> float:
        """The lowest selection score that is within one standard error of this one."""
        rows, is_validation = self.fold.training.rows, self.query.is_validation[self.fold.training.rows]
        rows = {"validation_auc": rows[is_validation], "cv_auc": rows[~is_validation]}.get(self.query.rank_by, rows)
        return min(
            score, self.fold.outcomes.take(rows).interval(score, None, self.fold.study.subjects[rows], (1, 1))[0]
        )

    def fit(self, panel: Ints, *, for_calls: bool = True) -> Fit:
        """The panel's model as it is reported and locked. Unless `for_calls`, it only puts samples in order."""
        fold, query, n_classes = self.fold, self.query, len(self.fold.classes)
        columns = self._with_covariates(panel[None])[0]
        scaled = self.scaled.narrowed(columns)
        final = self.classifier.fit(scaled.x, self.learning.outcome.strata, n_classes, query.seed)
        fit = Fit.of(self.learning, scaled, final)
        if not for_calls:
            return fit
        # A model is surer of its own training samples than of new ones, so held-out scores calibrate it.
        probabilities, scores = np.empty((len(fold.study), n_classes)), np.empty((len(fold.study), n_classes - 1))
        for split in (*self._inner_folds, *self._validation):
            fitted = self.classifier.fit(split.train[:, columns], split.fold.outcome.strata, n_classes, query.seed)
            rows, unseen = split.fold.held_out, split.held_out[:, columns]
            probabilities[rows], scores[rows] = fitted.probabilities(unseen), fitted.linear_scores(unseen)
        n_chosen = len(panel) - len(query.required)
        scores = as_if_new(scores[fold.training.rows], fold, len(panel), n_chosen, self.shortlist.counts[1])
        recalibration = regress(scores, fold.outcome)
        if n_classes == 2:
            # Where the held-out scores point the wrong way, the model must not be turned round.
            recalibration = recalibration.model_copy(update={"weights": np.abs(recalibration.weights)})
        recalibration = query.calls.at_prevalence(recalibration, fold)
        fit = query.calls.with_threshold(fit, fold, probabilities[fold.training.rows])
        if (cut := fit.predictor.threshold) is not None and query.calls.threshold.rule != "fixed":
            cut = float(recalibration.predict(final.log_odds_at(cut)).values[0, 1])
            return fit.changed(fit.expected, recalibration=recalibration, threshold=cut)
        return query.calls.with_threshold(
            fit.changed(recalibration=recalibration), fold, recalibration.predict(scores).values
        )

    def record(self, panels: list[Ints]) -> Record:
        """How these panels rank the held-out samples."""
        return Record.of([self.fit(panel, for_calls=False) for panel in panels], self.fold)

    def _with_covariates(self, panels: Ints) -> Ints:
        if not (n_covariates := len(self.fold.study.covariates)):
            return panels
        return np.hstack([panels, np.tile(len(self.names) + np.arange(n_covariates), (len(panels), 1))])

    def _choice(self, size: int) -> tuple[int, int]:
        n_required = len(self.query.required)
        return len(self.shortlist.candidates) - n_required, size - n_required

    def _batches(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        step = max(1, SCORES_AT_ONCE // len(self.fold.training.rows) // 64) * 64
        return ((first, min(first + step, stop)) for first in range(start, stop, step))

    def _held_out(self, size: int, numbers: Ints, *, only_winners: bool = False) -> Ranking:
        """With `only_winners`, just the panels with the highest score, and nothing that their rank does not need."""
        panels, rule = self._with_covariates(self.panels(size, numbers)), self.query.rank_by
        if self.shortlist.link.size:  # discriminants share the work on their leading members
            panels = np.roll(panels, len(self.fold.study.covariates), axis=1)
        splits = {"cv_auc": self._inner_folds, "validation_auc": self._validation}
        ranked = [rule] if rule in splits else [name for name in splits if splits[name]]
        scored = {
            name: PanelScores(
                np.concatenate([split.score_panels(panels) for split in splits[name]], axis=2),
                np.concatenate([self.fold.outcomes.strata[split.fold.held_out] for split in splits[name]]),
            )
            for name in (ranked if only_winners else [name for name in splits if splits[name]])
        }
        aucs = {name: scored[name].aucs() if name in scored else np.full(len(numbers), np.nan) for name in splits}
        weights = [len(scored[name].y) for name in ranked]
        score = aucs[ranked[0]]
        if len(ranked) > 1:
            # Rounded, so that sums which are equal as fractions tie.
            score = np.average([aucs[name] for name in ranked], axis=0, weights=weights).round(12)
        rows = np.flatnonzero(score == score.max()) if only_winners else slice(None)
        loss = np.zeros(len(numbers))
        if not self.shortlist.link.size:
            loss[rows] = np.sum([scored[name].losses(rows) for name in ranked], axis=0) / sum(weights)
        return Ranking(numbers, score, loss, **aucs).take(rows)

    @cached_property
    def _inner_folds(self) -> list[InnerSplit]:
        rows = self.fold.training.rows[~self.query.is_validation[self.fold.training.rows]]
        subjects, rng = codes(self.fold.study.subjects[rows].tolist()), stream(self.query.seed, "folds")
        fold = stratified_folds(self.fold.outcomes.strata[rows], subjects, self.query.folds, rng)
        return [self._split(rows[fold != number], rows[fold == number]) for number in np.unique(fold)]

    @cached_property
    def _validation(self) -> list[InnerSplit]:
        rows, is_validation = self.fold.training.rows, self.query.is_validation[self.fold.training.rows]
        return [self._split(rows[~is_validation], rows[is_validation])] if is_validation.any() else []

    def _split(self, training: Ints, held_out: Ints) -> InnerSplit:
        fold = self.learning.inner(training, held_out)
        scaled = fold.training.scaled(np.r_[self.shortlist.candidates, fold.study.covariates])
        unseen = scaled.apply(held_out)
        scorer = self.classifier.panel_scorer(scaled.x, fold.outcome.strata, len(fold.classes), self.query.seed, unseen)
        return InnerSplit(fold, scaled.x, unseen, scorer)


def _without_validation(fold: Fold, query: Query) -> Fold:
    return replace(fold, training=fold.training.once(_training_part, query))


def _training_part(training: TrainingSet, query: Query) -> TrainingSet:
    return training.preprocessor.training_set(training.rows[~query.is_validation[training.rows]])
