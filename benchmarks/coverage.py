"""Simulated studies whose truth is known: that of their final model, on thousands of further people."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from panelsift.base.randomness import stream
from panelsift.evaluation.evaluate import Evaluation, HeldOut, evaluate
from panelsift.experiments import panel_search
from panelsift.experiments.engine import parse_spec
from panelsift.experiments.search.cohorts import select_cohorts
from panelsift.experiments.search.job import Job
from panelsift.experiments.search.resolve import resolve_spec
from panelsift.learners.lda import Lda
from panelsift.outcomes import Scored
from panelsift.selection.exhaustive.recipes import PanelSearch
from panelsift.selection.top_features import TopFeatures
from panelsift.study.resampling.schemes import HoldOut
from panelsift.study.resampling.splits import LUCK, OVERLAP, Splits, allowances
from tests.clinical.studies import cohort, search_spec

# Age predicts the outcome, and ten proteins follow it.
AGED = {"age": 1.0, "followers": 10}


@dataclass(frozen=True)
class Scenario:
    outcome: str
    n: int
    effect: float
    # "nested", "sites", "test set" (of `n` more), or "hold-outs": a cross-validation of LDA on the ten best features.
    method: str = "nested"
    repeats: int = 3
    options: dict[str, Any] = field(default_factory=dict)

    def study(self, seed: int, population: int = 0) -> tuple[Any, Any]:
        """A dataset, and the resolved spec of a search for 3 of 8 candidates."""
        dataset = cohort(self.n, effect=self.effect, later=population, seed=seed, **{"features": 100} | self.options)
        asked = search_spec(
            self.outcome,
            dataset_id="simulated",
            split={"column": "part", "train": ["early"], "test": ["later"] if population else []},
            nested={"by": "site"} if self.method == "sites" else {},
            covariates=["age", "sex"] if "age" in self.options else [],
            preprocessing={"transform": "log2"},
        )
        spec: Any = parse_spec(asked)
        return dataset, resolve_spec(spec, select_cohorts(spec, dataset))[0]


class Trial(NamedTuple):
    # The held-out predictions of the panel and of a rival: the covariates alone, or else the top-ranked features.
    reported: list[Scored]
    # The share that a split holds out, and the number of splits. None for a test set.
    shape: tuple[float, int] | None
    has_covariates: bool
    truth: dict[str, float]

    def intervals(self, overlap: float = OVERLAP, luck: float = LUCK) -> dict[str, tuple[float, float]]:
        inflation, optimism = allowances(*self.shape, overlap, luck) if self.shape else (1.0, 1.0)
        panel, *rivals = (replace(one, inflation=inflation, optimism=optimism) for one in self.reported)
        found = {"metric": panel.interval}
        for rival in rivals:
            found["lead"] = panel.lead(rival.without_luck() if self.has_covariates else rival)[1]
        return found | {name: interval for name, (_, interval) in rates(panel).items()}

    def covers(self) -> dict[str, bool]:
        return {name: low <= self.truth[name] <= high for name, (low, high) in self.intervals().items()}


def rates(scored: Scored) -> dict[str, Any]:
    hits, is_case = scored.calls == scored.outcome.strata, scored.outcome.strata == 1
    among = {"accuracy": slice(None), "sensitivity": is_case, "specificity": ~is_case}
    return {name: scored.share(hits, rows) for name, rows in among.items() if scored.outcome.type == "classes"}


def trial(scenario: Scenario, seed: int, population: int = 2000) -> Trial:
    """The search's own recipes on its own folds, without the baselines and tables that are not needed here."""
    dataset, spec = scenario.study(seed, population)
    cohorts = select_cohorts(spec, dataset)
    job, study, is_later = Job.of(spec, cohorts), cohorts.everyone, cohorts.is_test
    rival = job.baselines["covariates_only" if spec.covariates else "top_ranked"]
    recipes, splits = {"panel": PanelSearch(job.query), "rival": rival}, cohorts.outer_folds(spec, scenario.repeats)
    if scenario.method == "hold-outs":
        classes, scheme = study.outcome.levels, HoldOut(scenario.repeats, "split", "test_fraction", 0.1)
        recipes = {"panel": TopFeatures(classes, [[name] for name in classes], [Lda()], np.array([10]), "anova", 0)}
        splits = scheme.splits(cohorts.development, cohorts.development.strata, 0).among(~is_later)

    def run(splits: Splits) -> list[HeldOut]:
        records = evaluate(recipes, Evaluation(recipes, job.preprocessor, splits).folds())
        return [HeldOut(record, study.outcome, study.subjects, splits) for record in records.values()]

    final = run(Splits(is_later[None], ~is_later[None], is_test_set=True))
    panel, *rivals = later = [held.scored() for held in final]
    truth = {"metric": panel.primary} | {name: share for name, (share, _) in rates(panel).items()}
    truth |= {"lead": panel.lead(*rivals)[0], "selection score": final[0].record.merit[0, 0, 0]} if rivals else {}
    if study.outcome.type == "continuous":
        truth["slope"] = np.polyfit(panel.values[:, 0], panel.outcome.target()[:, 0], 1)[0]
    elif rivals:  # a cross-validation keeps no probabilities
        calibration = panel.outcome.figures(panel, detailed=True)["calibration"]
        truth |= {"slope": calibration.slope, "in the large": calibration.in_the_large}
    if scenario.method == "test set":
        tested = np.arange(population) < scenario.n
        return Trial([one.where(tested) for one in later], None, bool(spec.covariates), truth)
    return Trial([held.scored() for held in run(splits)], (splits.share, len(splits)), bool(spec.covariates), truth)


def p_value(scenario: Scenario, seed: int, permutations: int = 19) -> float:
    dataset, spec = scenario.study(seed)
    null = panel_search.null(spec, dataset)
    permuted = [null.statistics(partial(stream, seed, "permutation", number)) for number in range(permutations)]
    return float((1 + (np.array(permuted) >= null.statistics(None)).sum()) / (1 + permutations))
