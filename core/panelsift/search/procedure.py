"""One run of the recipe on one set of development samples: the real ones, an outer fold's, or permuted ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import Self

import numpy as np
from scipy.special import ndtr

from panelsift.base.combinations import rank, unrank
from panelsift.base.groups import codes, subject_cells
from panelsift.base.randomness import stream
from panelsift.base.schema import Bools, Floats, Ints
from panelsift.learners import Classifier, Fitted
from panelsift.learners.lda import Lda
from panelsift.preprocessing import FittedPreprocessing
from panelsift.search.cohorts import Development
from panelsift.search.held_out import Trial, score_panels
from panelsift.search.ranking import Ranking, best_of, joined
from panelsift.search.screen import Learned, Screen, choose_candidates, learn, screen_features
from panelsift.search.spec import PanelSearchSpec
from panelsift.search.threshold import choose_threshold
from panelsift.study.splits import stratified_folds
from panelsift.study.study import Study

# Work is cut so that its arrays stay in the processor's cache.
_SCORES_AT_ONCE = 1 << 18
_TUNING_FEATURES = 32


@dataclass(frozen=True, eq=False)
class FittedPanel:
    features: list[str]
    steps: FittedPreprocessing
    classifier: Fitted
    threshold: float | None

    def classify(self, study: Study) -> tuple[Floats, Ints]:
        """Probabilities and calls. Reads no label."""
        x = self.steps.apply(study.values)
        probabilities = self.classifier.probabilities(x)
        if self.threshold is None:
            return probabilities, self.classifier.predict(x)
        return probabilities, (probabilities[:, 1] >= self.threshold).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Search:
    """A panel is a row of positions in `candidates`, ascending. It has a number among the panels of its size."""

    spec: PanelSearchSpec
    development: Development
    learned: Learned
    screen: Screen
    # Columns of the study, in name order.
    candidates: Ints

    @classmethod
    def prepare(cls, spec: PanelSearchSpec, development: Development, learned: Learned | None = None) -> Self:
        learned = learned or learn(spec, development)
        screen = screen_features(development.study, learned)
        return cls(spec, development, learned, screen, choose_candidates(spec, development.study, learned, screen))

    @property
    def study(self) -> Study:
        return self.development.study

    @cached_property
    def names(self) -> list[str]:
        return [self.study.names[column] for column in self.candidates]

    @cached_property
    def is_required(self) -> Bools:
        return np.array([name in self.spec.required_features for name in self.names])

    @cached_property
    def positions(self) -> Ints:
        """Where the candidates are among the columns of `learned.x`."""
        return np.searchsorted(self.learned.steps.kept, self.candidates)

    @cached_property
    def classifier(self) -> Classifier:
        """`auto` shrinkage is tuned on the screen's strongest features, so that no score depends on the candidates."""
        if not isinstance(asked := self.spec.classifier, Lda):
            return asked
        rows, n_classes = self.learned.rows, len(self.study.outcome.levels)
        # One sample a subject and class, since leaving one replicate out would leave its twin in.
        first = subject_cells(self.study.strata[rows], self.study.subjects[rows])[0]
        x = self.learned.x[np.ix_(first, self.screen.order[:_TUNING_FEATURES])]
        return Lda(shrinkage=asked.shrinkage_for(x, self.study.strata[rows[first]], n_classes))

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
        if self.spec.rank_by == "separation":
            return self._separations(size, start, stop, keep).contenders(keep)
        batches = (np.arange(*ends) for ends in self._batches(start, stop))
        return best_of((self._held_out(size, numbers, only_winners=keep == 1) for numbers in batches), keep)

    def with_aucs(self, size: int, ranking: Ranking) -> Ranking:
        """Adds the held-out AUCs where the ranking did not need them, unless it has them already."""
        if not np.isnan([ranking.cv_auc, ranking.validation_auc if self._validation else ranking.cv_auc]).any():
            return ranking
        ranking = ranking.take(np.argsort(ranking.number))  # neighbours share most of their work
        batches = (ranking.number[start:stop] for start, stop in self._batches(0, len(ranking.number)))
        measured = joined([self._held_out(size, numbers) for numbers in batches])
        return ranking._replace(cv_auc=measured.cv_auc, validation_auc=measured.validation_auc)

    def fit(self, panel: Ints, *, with_threshold: bool = True) -> FittedPanel:
        """The panel's model as it is reported and locked."""
        positions, n_classes = self.positions[panel], len(self.study.outcome.levels)
        x, y = self.learned.x[:, positions], self.study.strata[self.learned.rows]
        steps = self.learned.steps.narrowed(positions)
        classifier = self.classifier.fit(x, y, n_classes, self.spec.seed)
        threshold = None
        if with_threshold and n_classes == 2:
            held_out = np.empty(len(self.study.strata))
            for trial in (*self._folds, *self._validation):
                held_out[trial.rows] = trial.probabilities(panel)[:, 1]
            final = classifier.probabilities(steps.apply(self.study.values))[:, 1]
            threshold = choose_threshold(self.spec.threshold, held_out, final, self.study.strata == 1)
        return FittedPanel([self.names[member] for member in panel], steps, classifier, threshold)

    def _choice(self, size: int) -> tuple[int, int]:
        n_required = int(self.is_required.sum())
        return len(self.candidates) - n_required, size - n_required

    def _batches(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        step = max(1, _SCORES_AT_ONCE // len(self.study.strata) // 64) * 64
        return ((first, min(first + step, stop)) for first in range(start, stop, step))

    def _held_out(self, size: int, numbers: Ints, *, only_winners: bool = False) -> Ranking:
        """With `only_winners`, just the panels with the highest score, and nothing that their rank does not need."""
        panels, rule = self.panels(size, numbers), self.spec.rank_by
        trials = {"cv_auc": self._folds, "validation_auc": self._validation}
        ranked = [rule] if rule in trials else [name for name in trials if trials[name]]
        needed = ranked if only_winners else [name for name in trials if trials[name]]
        scored = {name: score_panels(trials[name], panels, self.study.strata) for name in needed}
        aucs = {name: scored[name].aucs() if name in scored else np.full(len(numbers), np.nan) for name in trials}
        weights = [len(scored[name].y) for name in ranked]
        score = aucs[ranked[0]]
        if len(ranked) > 1:
            # Rounded, so that sums which are equal as fractions tie.
            score = np.average([aucs[name] for name in ranked], axis=0, weights=weights).round(12)
        rows = np.flatnonzero(score == score.max()) if only_winners else slice(None)
        loss = np.zeros(len(numbers))
        if rule != "separation":
            loss[rows] = np.sum([scored[name].losses(rows) for name in ranked], axis=0) / sum(weights)
        return Ranking(numbers, score, loss, **aucs).take(rows)

    def _separations(self, size: int, start: int, stop: int, keep: int) -> Ranking:
        from panelsift.kernels.linear_panels import walk_separations

        covariance, difference, base = self._given_required
        numbers, squared, floor = np.empty(0, dtype=np.int64), np.empty(0, dtype=np.float32), -np.inf
        for first in range(start, stop, _SCORES_AT_ONCE):
            distances = np.zeros(min(_SCORES_AT_ONCE, stop - first))
            if len(panel := unrank(np.array([first]), *self._choice(size))[0]):
                walk_separations(covariance, difference, panel, distances)
            # Single precision lets panels that differ by an identical feature tie.
            rounded = (distances + base if base else distances).astype(np.float32)
            passing = rounded.argmax(axis=0, keepdims=True) if keep == 1 else np.flatnonzero(rounded > floor)
            numbers, squared = np.r_[numbers, first + passing], np.r_[squared, rounded[passing]]
            if len(numbers) > 1.5 * keep:
                floor = np.partition(squared, -keep)[-keep]
                numbers, squared = numbers[squared >= floor], squared[squared >= floor]
        unset = np.full(len(numbers), np.nan)
        distances = squared.astype(np.float64)
        # The score is on the scale of an AUC: that of two normal classes so far apart.
        return Ranking(numbers, ndtr(np.sqrt(distances / 2)), -distances, unset, unset)

    @cached_property
    def _given_required(self) -> tuple[Floats, Floats, float]:
        """The free candidates' covariance and mean difference once the required features are accounted for."""
        assert isinstance(self.classifier, Lda)
        x, y = self.learned.x[:, self.positions], self.study.strata[self.learned.rows]
        means, covariance = self.classifier.moments(x, y, 2)
        difference, required, free = means[1] - means[0], self.is_required, ~self.is_required
        known, cross = covariance[np.ix_(required, required)], covariance[np.ix_(required, free)]
        weights = np.linalg.solve(known, difference[required])
        return (
            np.ascontiguousarray(covariance[np.ix_(free, free)] - cross.T @ np.linalg.solve(known, cross)),
            difference[free] - weights @ cross,
            float(weights @ difference[required]),
        )

    @cached_property
    def _folds(self) -> list[Trial]:
        rows = self.development.training
        subjects = codes(self.study.subjects[rows].tolist())
        fold = stratified_folds(self.study.strata[rows], subjects, self.spec.folds, stream(self.spec.seed, "folds"))
        return [self._trial(rows[fold != number], rows[fold == number]) for number in np.unique(fold)]

    @cached_property
    def _validation(self) -> list[Trial]:
        rows = self.development.validation
        return [self._trial(self.development.training, rows)] if len(rows) else []

    def _trial(self, training: Ints, held_out: Ints) -> Trial:
        study, spec = self.study, self.spec
        steps, measured = study.fit_preprocessing(
            spec.preprocessing, training, only=self.candidates, ranked=spec.scale == "rank"
        )
        train, unseen = steps.standardize(measured), steps.apply(study.values[held_out])
        return Trial(
            self.classifier, len(study.outcome.levels), spec.seed, train, study.strata[training], unseen, held_out
        )
