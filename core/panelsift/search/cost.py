"""What a search costs, and what is too much."""

from math import comb

import numpy as np

from panelsift.base.errors import LimitError
from panelsift.learners.base import PanelClassifier
from panelsift.learners.lda import Lda
from panelsift.search.baselines import N_RANDOM_PANELS
from panelsift.search.cohorts import Development
from panelsift.search.panels import MAX_STORED_PANELS
from panelsift.search.spec import PanelSearchSpec

MAX_SEPARATION_PANELS = 10_000_000_000
MAX_HELD_OUT_PANELS = 200_000_000
MAX_CPU_SECONDS = 48 * 3600

# The run on all development samples; outer folds are numbered from 0.
MAIN = -1


class Cost:
    """CPU seconds, from constants measured on one machine."""

    def __init__(self, spec: PanelSearchSpec, development: Development, n_outer: int) -> None:
        self.spec, self.n_outer = spec, n_outer
        self.n_samples, self.n_features = development.study.values.shape
        self.n_training, self.n_classes = len(development.training), len(development.study.outcome.levels)
        self.n_trials = spec.folds + bool(development.is_validation.any())
        self.separation = spec.rank_by == "separation"
        self.uneven_replicates = bool(np.ptp(np.bincount(development.study.subjects)))

    def count(self, n_candidates: int, size: int) -> int:
        n_required = len(self.spec.required_features)
        return comb(n_candidates - n_required, size - n_required)

    def n_panels(self, n_candidates: int) -> int:
        return sum(self.count(n_candidates, size) for size in self.spec.sizes)

    def n_fits(self, n_candidates: int) -> int:
        """Of one run, as ranking needs them."""
        return self.n_panels(n_candidates) * (1 if self.separation else self.n_trials)

    def preparing(self) -> float:
        return self._learning() + self._holding_out()

    def permutation(self, n_candidates: int) -> float:
        """The preprocessing of all features reads no label, so it is not repeated."""
        ranking = sum(self.ranking(n_candidates, size) for size in self.spec.sizes) * self._winner_share
        return self._screening() + ranking + (0 if self.separation else self._holding_out())

    def ranking(self, n_candidates: int, size: int, run: int = MAIN) -> float:
        if self.separation:
            return self.count(n_candidates, size) * (2e-9 + 6e-8 * size / n_candidates)
        return self.count(n_candidates, size) * self.held_out(size) * self._share(run)

    def baselines(self) -> float:
        fits = N_RANDOM_PANELS * sum(self._fit(size) for size in self.spec.sizes)
        small, large = sorted((self.n_samples, self.n_features))
        return self._learning() + 0.01 * len(self.spec.sizes) + fits + 1e-10 * small**2 * (large + 5 * small)

    def combining(self, n_candidates: int) -> float:
        stored = min(MAX_STORED_PANELS, self.n_panels(n_candidates))
        reported = self.spec.report_top * (self.n_trials * self._fit(self.spec.sizes[-1]) + 3 * self._normalizing())
        listing = stored * (2e-7 + (self.held_out(self.spec.sizes[-1]) if self.separation else 0))
        return 0.02 + reported + listing + 1e-8 * self.n_trials * n_candidates**2

    def total(self, n_candidates: int) -> float:
        runs = [MAIN, *range(self.n_outer)]
        ranking = sum(self.ranking(n_candidates, size, run) for size in self.spec.sizes for run in runs)
        fixed = self.preparing() * len(runs) + self.baselines() * max(1, self.n_outer)
        return ranking + fixed + self.combining(n_candidates)

    def check(self, n_candidates: int) -> None:
        """Refuse a search past the limits, and name one that is within them."""
        if self._fits_limits(n_candidates):
            return
        count, largest = self.n_panels(n_candidates), self.spec.sizes[-1]
        if count > self._most_panels:
            limit = f"the limit is {self._most_panels:,}"
        else:
            limit = f"about {self.total(n_candidates) / 3600:,.0f} CPU hours; the limit is {MAX_CPU_SECONDS // 3600}"
        fewer = next((n for n in range(n_candidates, largest - 1, -1) if self._fits_limits(n)), None)
        mend = f"With {fewer} candidates it would fit; so might a smaller panel_size" if fewer else "Use `lda`"
        raise LimitError(
            f"Choosing {largest} of {n_candidates} candidates gives {count:,} panels, and {limit}. {mend}."
        )

    @property
    def _most_panels(self) -> int:
        return MAX_SEPARATION_PANELS if self.separation else MAX_HELD_OUT_PANELS

    def _fits_limits(self, n_candidates: int) -> bool:
        return self.n_panels(n_candidates) <= self._most_panels and self.total(n_candidates) <= MAX_CPU_SECONDS

    def _learning(self) -> float:
        """Preprocessing and screening every feature once."""
        return self._screening() + self._normalizing() + self.n_samples * (5e-6 + 4e-8 * self.n_features)

    def _screening(self) -> float:
        per_value = 6e-8 if self.uneven_replicates else 1e-8  # the mixed model then has no closed form
        return 0.002 + 3e-6 * self.n_samples + (8e-7 + per_value * self.n_samples) * self.n_features

    def _holding_out(self) -> float:
        """Preprocessing the candidates for each fold."""
        return self.n_trials * (5e-4 + 2e-9 * self.n_samples * self.n_features + 1.5 * self._normalizing())

    def _normalizing(self) -> float:
        per_value = {"none": 0.0, "quantile": 3.5e-8}.get(self.spec.preprocessing.normalize, 1e-8)
        return per_value * self.n_samples * self.n_features

    def _share(self, run: int) -> float:
        return 1.0 if run == MAIN else self._winner_share * (1 - 1 / self.spec.nested.folds)

    @property
    def _winner_share(self) -> float:
        """A run that needs only its winner skips the fits that do not rank."""
        return 1.25 / self.n_trials if self.spec.rank_by == "validation_auc" else 1.0

    def _fit(self, size: int) -> float:
        return self.spec.classifier.seconds(self.n_training, size, self.n_classes)

    def held_out(self, size: int) -> float:
        """One panel's fits, AUCs and loss."""
        classifier, n_scored = self.spec.classifier, 1 if self.n_classes == 2 else self.n_classes
        if isinstance(classifier, Lda):
            fits = n_scored * (5e-8 * self.n_trials + 2e-10 * size * self.n_samples)
        elif isinstance(classifier, PanelClassifier) and self.n_classes == 2:
            fits = (self.n_trials - 1) * classifier.panel_seconds(self.n_training, size)
        else:
            fits = self.n_trials * self._fit(size)
        return fits + 1e-7 + n_scored * self.n_samples * (4e-9 + min(3e-11 * self.n_samples, 1.3e-8))
