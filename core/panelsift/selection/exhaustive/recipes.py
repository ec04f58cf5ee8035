"""The search as a recipe, and the two others that draw on its candidates and its teacher."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb

import numpy as np

from panelsift.base.randomness import stream
from panelsift.base.schema import Ints
from panelsift.base.work import Work
from panelsift.learners.regression import regression_work
from panelsift.models.recipe import Fit, Fold, Part, Recipe, Record
from panelsift.selection.baselines import with_covariates
from panelsift.selection.calibrating import Weighing
from panelsift.selection.exhaustive.by_moments import SeparationSearch, TaughtSearch
from panelsift.selection.exhaustive.search import Search
from panelsift.selection.query import Query
from panelsift.selection.taught import taught_of

N_RANDOM_PANELS = 20
CURVE_SIZES = (1, 2, 3, 5, 10, 20)
_LARGEST_SWAPPED = 5


def search_type(query: Query) -> type[Search]:
    return {"taught": TaughtSearch, "separation": SeparationSearch}.get(query.rank_by, Search)


def search_of(fold: Fold, query: Query) -> Search:
    return search_type(query).prepare(fold, query)


def choose_size(winners: Mapping[int, Sequence[float]]) -> int:
    """Takes each size's best score and its `tie_floor`.

    Selection scores rise with size by chance alone, so the smallest size that ties with the best is chosen.
    """
    floor = max(floor for _, floor in winners.values())
    return min(size for size, (score, _) in winners.items() if score >= floor)


@dataclass(frozen=True, eq=False)
class PanelSearch(Recipe):
    """A variant for each size. Its merit is the winner's score, loss, number and `tie_floor`."""

    query: Query

    @property
    def width(self) -> int:
        return self.query.sizes[-1]

    def fit(self, fold: Fold) -> list[Fit]:
        return self._winners(fold, Part())[0]

    def held_out(self, fold: Fold, part: Part) -> Record:
        fits, merits = self._winners(fold, part)
        return Record.of(fits, fold, self.width)._replace(merit=np.array(merits))

    def _winners(self, fold: Fold, part: Part) -> tuple[list[Fit], list[list[float]]]:
        search, fits, merits = fold.once(search_of, self.query), [], []
        for size in self.query.sizes:
            start, stop = part.bounds(search.count(size))
            start = min(start, search.count(size) - 1)  # a part with no panels of its own repeats another's
            winner = search.best(size, start, max(stop, start + 1), 1)
            fits.append(search.fit(search.panels(size, winner.number)[0]))
            floor = search.tie_floor(winner.score[0]) if len(self.query.sizes) > 1 else 0.0
            merits.append([winner.score[0], -winner.loss[0], -winner.number[0], floor])
        return fits, merits

    def n_panels(self, size: int) -> int:
        return comb(self.query.n_candidates - len(self.query.required), size - len(self.query.required))

    def ranking_work(self, fold: Fold, size: int, *, only_winners: bool = True) -> Work:
        each = search_type(self.query).ranking_work(
            fold, self.query, size, self.query.n_candidates, only_winners=only_winners
        )
        return each * self.n_panels(size)

    def divisible_work(self, fold: Fold) -> Work:
        return sum((self.ranking_work(fold, size) for size in self.query.sizes), Work())

    def preparing_work(self, fold: Fold) -> Work:
        return search_type(self.query).preparing_work(fold, self.query)

    def fitting_work(self, fold: Fold) -> Work:
        """Of one panel's model, without its threshold."""
        n_samples, n_classes = len(fold.training.rows), len(fold.classes)
        if self.query.rank_by == "taught":
            return Work(calls=150) + regression_work(n_samples, 1)
        return Work(calls=100) + self.query.classifier.work(n_samples, self.width, n_classes)

    def work(self, fold: Fold) -> Work:
        n_fits = 1 if self.query.rank_by == "taught" else self.query.folds + 2
        inner = (
            fold.training.preprocessor.work(self.query.n_candidates) + self.fitting_work(fold) * len(self.query.sizes)
        ) * n_fits
        return self.preparing_work(fold) + self.divisible_work(fold) + inner


@dataclass(frozen=True, eq=False)
class RandomPanels(Recipe):
    """Panels of the search's candidates, fitted as its winner is: `N_RANDOM_PANELS` variants for each size."""

    query: Query

    def fit(self, fold: Fold) -> list[Fit]:
        return [fold.once(search_of, self.query).fit(panel, for_calls=False) for panel in self._panels(fold)]

    def held_out(self, fold: Fold, part: Part) -> Record:
        return fold.once(search_of, self.query).record(self._panels(fold))

    def _panels(self, fold: Fold) -> list[Ints]:
        search, panels = fold.once(search_of, self.query), []
        for size in self.query.sizes:
            numbers = stream(self.query.seed, "random panels", size).integers(search.count(size), size=N_RANDOM_PANELS)
            panels += list(search.panels(size, numbers))
        return panels

    def work(self, fold: Fold) -> Work:
        is_lone_score = self.query.rank_by == "taught" and len(fold.classes) <= 2 and not len(fold.study.covariates)
        each = Work(calls=40) if is_lone_score else PanelSearch(self.query).fitting_work(fold)
        return each * (N_RANDOM_PANELS * len(self.query.sizes))


@dataclass(frozen=True, eq=False)
class SizeCurve(Recipe):
    """The default recipe at each of `sizes`. Small panels are found by swaps, and larger ones by adding to those."""

    query: Query
    sizes: list[int]

    def fit(self, fold: Fold) -> list[Fit]:
        weighing, panels = self._panels(fold)
        return [weighing.fit(panel, None) for panel in panels]

    def held_out(self, fold: Fold, part: Part) -> Record:
        weighing, panels = self._panels(fold)
        return weighing.held_out(panels)

    def _panels(self, fold: Fold) -> tuple[Weighing, list[Ints]]:
        taught, eligible = fold.once(taught_of, self.query), self.query.eligible(fold)
        required = panel = self.query.required_places(fold).tolist()
        panels = []
        for size in self.sizes:
            is_small = size <= _LARGEST_SWAPPED
            panel = (
                taught.shortlist(size, required, eligible, size) if is_small else taught.extended(panel, size, eligible)
            )
            panels.append(panel)
        places = np.unique(np.concatenate(panels))
        weighing = Weighing(fold, with_covariates(fold, places), *taught.moments(places), len(required), eligible.sum())
        return weighing, [np.searchsorted(places, panel) for panel in panels]

    def work(self, fold: Fold) -> Work:
        n_samples, n_features = len(fold.training.rows), len(fold.study.features)
        step = Work(calls=40, values=40 * n_features, products=3 * n_samples * n_features)
        return step * 40 + (Work(calls=200) + regression_work(n_samples, 1)) * len(self.sizes)
