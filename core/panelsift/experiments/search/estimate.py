"""What a search and its baselines said of samples that they had not seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panelsift.base.schema import Finding, Ints
from panelsift.base.table import Table
from panelsift.evaluation.evaluate import HeldOut, scored_by
from panelsift.evaluation.figures import (
    Estimate,
    Method,
    by_group,
    chance_findings,
    estimate_of,
    lead_of,
    primary_of,
    scores_table,
)
from panelsift.evaluation.thresholds import threshold_findings
from panelsift.experiments.search.job import ESTIMATE, Job
from panelsift.experiments.search.result import Baseline, Baselines, RandomPanels, SizePoint
from panelsift.models.recipe import Fit
from panelsift.outcomes import Scored
from panelsift.selection.exhaustive.recipes import N_RANDOM_PANELS, choose_size
from panelsift.stats.roc import Roc, mean_roc

_RANDOM_CURVES = 5
# Of the scarcest subjects: for each term of the model, and in a test set.
_ENOUGH_A_TERM, _ENOUGH_TO_TEST = 4, 10
_WITHOUT_SEARCH = ("covariates_only", "required_only")


@dataclass(frozen=True, eq=False)
class Unseen:
    """Reads the outcomes of held-out samples, so it is made only once the winner and its size are fixed."""

    job: Job
    held: dict[str, HeldOut]
    winner: Fit
    size: int

    @property
    def is_tested(self) -> bool:
        return self.job.cohorts.has_test

    @cached_property
    def variants(self) -> Ints:
        """For each split, the place of its panel's size among the sizes. An outer fold chooses its own."""
        sizes = self.job.spec.sizes
        if self.is_tested:
            return np.array([sizes.index(self.size)])
        scores_and_floors = self.held["search"].record.merit.swapaxes(0, 1)[:, :, [0, -1]].tolist()
        return np.array([sizes.index(choose_size(dict(zip(sizes, each, strict=True)))) for each in scores_and_floors])

    @cached_property
    def panel(self) -> Scored:
        if self.is_tested:
            return scored_by(self.winner, self.job.main.held_out, self.job.spec.prevalence)
        return self.held["search"].scored(self.variants)

    @cached_property
    def estimate(self) -> Estimate:
        by = self.job.spec.nested.by
        method: Method = "test_set" if self.is_tested else "leave_one_group_out" if by else "nested_cv"
        return estimate_of(self.panel, method, by_group(self.panel, self.job.cohorts.everyone, by))

    def fold_panels(self) -> list[list[str]] | None:
        return None if self.is_tested else [self._chosen("search", split) for split in range(len(self.variants))]

    def nested_metric(self, size: int) -> float | None:
        """The estimate had this size been fixed beforehand."""
        return None if self.is_tested else self.held["search"].scored(self.job.spec.sizes.index(size)).primary

    def baselines(self) -> Baselines:
        found = {}
        for name, scored in self._baselines.items():
            features = self._chosen(name, 0) if self.is_tested and self.job.baselines[name].width else None
            figures = primary_of(scored) | lead_of(self.panel, scored)
            found[name] = Baseline(**figures, features=features, roc=_roc(scored))
        return Baselines(**found, random_panels=self._random_panels())

    def size_curve(self) -> list[SizePoint] | None:
        held, curve = self.held, self.job.curve
        if curve is None or "size_curve" not in held:
            return None
        points = {size: held["size_curve"].scored(variant) for variant, size in enumerate(curve.sizes)}
        if not self.is_tested:  # where the search itself tried a size, the curve agrees with it
            points |= {size: held["search"].scored(n) for n, size in enumerate(self.job.spec.sizes) if size in points}
        return [SizePoint(size=size, **primary_of(scored)) for size, scored in points.items()]

    def scores(self) -> Table:
        splits = self.job.evaluations[ESTIMATE].splits
        return scores_table(self.panel, self.job.cohorts.everyone, splits, self._baselines)

    def findings(self) -> list[Finding]:
        found = [*chance_findings(self.estimate, self.panel.outcome), *self._size_findings()]
        if expected := self.winner.expected:
            # Random folds are no new cohort, so there only a stated target can fail.
            found += threshold_findings(self.estimate, expected, only_target=self.estimate.method == "nested_cv")
        return found

    @cached_property
    def _baselines(self) -> dict[str, Scored]:
        found = {}
        for name, recipe in self.job.baselines.items():
            scored = self.held[name].scored(self.variants if recipe.width else 0)
            found[name] = scored.without_luck() if name in _WITHOUT_SEARCH else scored
        return found

    def _chosen(self, name: str, split: int) -> list[str]:
        columns = self.held[name].record.chosen[self.variants[split], split]
        return [self.job.cohorts.everyone.names[column] for column in columns if column >= 0]

    def _random_panels(self) -> RandomPanels:
        held = self.held["random_panels"]
        panels = [held.scored(self.variants * N_RANDOM_PANELS + number) for number in range(N_RANDOM_PANELS)]
        values = [panel.primary or 0.0 for panel in panels]
        return RandomPanels(
            **{self.panel.outcome.metric: np.mean(values)},
            ci=panels[0].interval_of(float(np.mean(values))),
            **lead_of(self.panel, *panels),
            aucs=values,
            rocs=[curve for panel in panels[:_RANDOM_CURVES] if (curve := _roc(panel))],
        )

    def _size_findings(self) -> list[Finding]:
        development, n_terms, lacks = self.job.cohorts.development, len(self.winner.scaled.columns), []
        count, what = development.outcome.scarcest(development.subjects)
        if count < _ENOUGH_A_TERM * n_terms:
            lacks.append(f"{count} {what} to fit {n_terms} terms, which want at least {_ENOUGH_A_TERM * n_terms}")
        count, what = self.panel.outcome.scarcest(self.panel.subjects)
        if self.is_tested and count < _ENOUGH_TO_TEST:
            lacks.append(f"{count} {what} to test on, where {_ENOUGH_TO_TEST} are the least")
        message = f"The study is too small for its question: it has {', and '.join(lacks)}."
        return [Finding(code="small_study", message=message)] if lacks else []


def _roc(scored: Scored) -> Roc | None:
    if scored.outcome.metric != "auc" or len(scored.outcome.levels) > 2:
        return None
    return mean_roc([(scored.values[rows, 1], scored.outcome.strata[rows] == 1) for rows in scored.each_split()])
