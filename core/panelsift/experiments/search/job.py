"""Which recipes a search evaluates and on which splits, what that costs, and how it is cut into shards."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from panelsift.base.arrays import Arrays
from panelsift.base.errors import LimitError
from panelsift.base.shards import Shard
from panelsift.base.work import Rates, Work
from panelsift.evaluation.evaluate import Evaluation, parts_for
from panelsift.experiments.search.cohorts import Cohorts
from panelsift.experiments.search.panels import MAX_STORED_PANELS
from panelsift.experiments.search.resolve import query_of
from panelsift.experiments.search.spec import PanelSearchSpec
from panelsift.models.recipe import Fold, Recipe
from panelsift.preprocessing.training import Preprocessor
from panelsift.selection.baselines import AllFeatures, CovariatesOnly, Lasso, RequiredOnly, TopRanked
from panelsift.selection.exhaustive.recipes import CURVE_SIZES, PanelSearch, RandomPanels, SizeCurve, search_type
from panelsift.selection.exhaustive.search import Search, Shortlist
from panelsift.selection.query import Query
from panelsift.study.resampling.splits import Splits

MAX_SEPARATION_PANELS = 10_000_000_000
MAX_HELD_OUT_PANELS = 200_000_000
MAX_CPU_SECONDS = 48 * 3600
# Repeats times subjects. So many leave the estimate a standard deviation over seeds of about 0.003.
_PREDICTIONS_WANTED, _MOST_REPEATS = 2400, 20
# A costly recipe gets fewer repeats by default.
_SECONDS_FOR_REPEATS = 120
_MOST_CURVE_REPEATS = 3
# With more samples times classes than this, a search that ranks without AUCs measures them for its best panels alone.
_MOST_SCORES_A_PANEL, _MEASURED_PANELS = 500, 1000
# Which of a job's evaluations a shard belongs to. One with a `size` ranks the panels of all development samples.
ESTIMATE, CURVE = range(2)


@dataclass(frozen=True, eq=False)
class Job:
    """Takes a resolved spec."""

    spec: PanelSearchSpec
    cohorts: Cohorts
    query: Query
    preprocessor: Preprocessor

    @classmethod
    def of(cls, spec: PanelSearchSpec, cohorts: Cohorts) -> Self:
        query = query_of(spec, cohorts)
        always = np.r_[query.required, query.allowed if query.is_named else query.required]
        fewest = 0 if query.is_named else spec.sizes[-1] - len(query.required)
        preprocessor = Preprocessor(
            cohorts.everyone, spec.preprocessing, spec.scale or "standard", always, fewest, query.allowed
        )
        return cls(spec, cohorts, query, preprocessor)

    @cached_property
    def main(self) -> Fold:
        """Learns from all the development samples."""
        is_test = self.cohorts.is_test
        training = self.preprocessor.training_set(np.flatnonzero(~is_test))
        return Fold(training, np.flatnonzero(is_test), self.cohorts.everyone.outcome)

    @cached_property
    def baselines(self) -> dict[str, Recipe]:
        query = self.query
        recipes: dict[str, Recipe] = {
            "top_ranked": TopRanked(query),
            "lasso": Lasso(query),
            "all_features": AllFeatures(query),
        }
        if len(self.cohorts.everyone.covariates):
            recipes["covariates_only"] = CovariatesOnly(query.calls)
        if 0 < len(query.required) < query.sizes[-1]:
            recipes["required_only"] = RequiredOnly(query)
        return recipes

    @cached_property
    def curve(self) -> SizeCurve | None:
        if self.query.rank_by != "taught" or self.query.is_named:
            return None
        n_features = len(self.cohorts.everyone.features if self.query.allowed is None else self.query.allowed)
        return SizeCurve(self.query, [size for size in CURVE_SIZES if len(self.query.required) <= size <= n_features])

    @cached_property
    def evaluations(self) -> list[Evaluation]:
        """With a test set, the search's own model comes from the main ranking, and the curve has folds of its own."""
        recipes = self.baselines | {"random_panels": RandomPanels(self.query)}
        curve: dict[str, Recipe] = {"size_curve": self.curve} if self.curve and self.curve.sizes else {}
        repeats = self.spec.nested.repeats or 1
        if not self.cohorts.has_test:
            recipes = {"search": PanelSearch(self.query), **recipes, **curve}
            return [Evaluation(recipes, self.preprocessor, self.cohorts.outer_folds(self.spec, repeats))]
        is_test = self.cohorts.is_test[None]
        tested = Evaluation(recipes, self.preprocessor, Splits(is_test, ~is_test, is_test_set=True))
        development = self.cohorts.development
        if not curve or development.outcome.scarcest(development.subjects)[0] < self.spec.nested.folds:
            return [tested]
        folds = self.cohorts.outer_folds(self.spec, min(repeats, _MOST_CURVE_REPEATS))
        return [tested, Evaluation(curve, self.preprocessor, folds)]

    @property
    def n_panels(self) -> int:
        return sum(map(PanelSearch(self.query).n_panels, self.query.sizes))

    @property
    def ranks_by_fits(self) -> bool:
        return self.query.rank_by.endswith("auc")

    @property
    def n_fits(self) -> int:
        """Of one run, as ranking needs them."""
        return self.n_panels * (self.query.folds + int(self.query.is_validation.any()) if self.ranks_by_fits else 1)

    @property
    def most_measured(self) -> int | None:
        """How many of the stored panels of each size get held-out AUCs, or None for all."""
        n_scores = len(self.main.training.rows) * (1 if len(self.main.classes) == 2 else len(self.main.classes))
        return None if self.ranks_by_fits or n_scores <= _MOST_SCORES_A_PANEL else _MEASURED_PANELS

    @property
    def measures_in_shards(self) -> bool:
        """Where every panel is stored and measured, that need not wait for the one process that combines."""
        return self.most_measured is None and self.n_panels <= MAX_STORED_PANELS

    def search(self, shortlist: Arrays) -> Search:
        """That of all the development samples, which every part of its ranking shares."""
        if not self._searches:
            self._searches.append(
                search_type(self.query)(
                    self.query, self.main, Shortlist(*map(shortlist.__getitem__, Shortlist._fields))
                )
            )
        return self._searches[0]

    @cached_property
    def _searches(self) -> list[Search]:
        return []

    def with_candidates(self, count: int) -> Self:
        return replace(self, query=replace(self.query, n_candidates=count))

    def default_repeats(self) -> int:
        """Costs are taken at the usual rates, so that the machine does not decide."""
        if self.spec.nested.by:
            return 1
        wanted = round(_PREDICTIONS_WANTED / (self.cohorts.development.subjects.max() + 1))
        one_repeat = self.spec.nested.folds * Rates().seconds(PanelSearch(self.query).divisible_work(self.main))
        return int(max(1, min(wanted, _MOST_REPEATS, _SECONDS_FOR_REPEATS / one_repeat)))

    def shards(self, rates: Rates) -> list[Shard]:
        shards = []
        for size in self.query.sizes:
            seconds = rates.seconds(self._ranking_work(size) + self._measuring_work(size) * self.measures_in_shards)
            n_parts = min(
                parts_for(seconds, rates.seconds(self._preparing_work())), PanelSearch(self.query).n_panels(size)
            )
            shards += [{"size": size, "part": part, "parts": n_parts} for part in range(n_parts)]
        for number, evaluation in enumerate(self.evaluations):
            shards += [
                shard | {"evaluation": number} for shard in evaluation.shards(rates, self._shared_work(evaluation))
            ]
        return shards

    def work(self) -> Work:
        n_stored, n_tested = (
            min(self.n_panels, MAX_STORED_PANELS),
            sum(e.splits.held_out.sum() for e in self.evaluations),
        )
        reporting = Work(
            calls=40_000, values=200 * n_stored + 20_000 * n_tested + 2 * self.cohorts.everyone.dataset.values.size
        )
        main = [self._ranking_work(size) + self._measuring_work(size) for size in self.query.sizes]
        evaluating = [each.split_work(self._shared_work(each)) * len(each.splits) for each in self.evaluations]
        return sum([*main, *evaluating, self._preparing_work(), self.preprocessor.set_up() * 2], reporting)

    def permuting_work(self) -> Work:
        """Of one permutation. Preprocessing reads no label, so it is repeated only where the markers are permuted."""
        recipe, main = PanelSearch(self.query), self.main
        work = recipe.work(main) if self.ranks_by_fits else recipe.divisible_work(main) + recipe.preparing_work(main)
        return work + self.preprocessor.work() * 2 if self.spec.covariates else work

    def check_limits(self, rates: Rates) -> None:
        """Refuse a search past the limits, and name one that is within them."""
        most, largest = MAX_HELD_OUT_PANELS if self.ranks_by_fits else MAX_SEPARATION_PANELS, self.query.sizes[-1]
        n_runs = 1 if self.cohorts.has_test else 1 + len(self.evaluations[ESTIMATE].splits)

        def hours(job: Job) -> float:
            return n_runs * sum(rates.seconds(job._ranking_work(size)) for size in job.query.sizes) / 3600

        def fits(job: Job) -> bool:
            return job.n_panels <= most and hours(job) <= MAX_CPU_SECONDS / 3600

        if fits(self):
            return
        limit = f"the limit is {most:,}"
        if self.n_panels <= most:
            limit = f"about {hours(self):,.0f} CPU hours; the limit is {MAX_CPU_SECONDS // 3600}"
        count = self.query.n_candidates
        fewer = next((n for n in range(count, largest - 1, -1) if fits(self.with_candidates(n))), None)
        mend = f"With {fewer} candidates it would fit; so might a smaller panel_size" if fewer else "Use `lda`"
        message = f"Choosing {largest} of {count} candidates gives {self.n_panels:,} panels, and {limit}. {mend}."
        raise LimitError(message, field="candidates.count")

    def _preparing_work(self) -> Work:
        return self.preprocessor.work() + PanelSearch(self.query).preparing_work(self.main)

    def _shared_work(self, evaluation: Evaluation) -> Work:
        return self.preprocessor.work() if "search" in evaluation.recipes else self._preparing_work()

    def _ranking_work(self, size: int) -> Work:
        return PanelSearch(self.query).ranking_work(self.main, size, only_winners=False)

    def _measuring_work(self, size: int) -> Work:
        if self.ranks_by_fits or not self.main.classes:
            return Work()
        count = min(PanelSearch(self.query).n_panels(size), self.most_measured or MAX_STORED_PANELS)
        return Search.ranking_work(self.main, self.query, size, self.query.n_candidates, only_winners=False) * count
