"""How often intervals cover the truth, on simulated studies. Derives the constants of study/resampling/splits.py."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from panelsift.evaluation.evaluate import Evaluation, HeldOut, evaluate, scored_by
from panelsift.experiments.engine import parse_spec
from panelsift.experiments.search.cohorts import select_cohorts
from panelsift.experiments.search.job import Job
from panelsift.experiments.search.resolve import resolve_spec
from panelsift.learners.lda import Lda
from panelsift.outcomes import Scored
from panelsift.selection.exhaustive.recipes import PanelSearch
from panelsift.selection.top_features import TopFeatures
from panelsift.study.resampling.schemes import HoldOut
from tests.clinical.studies import cohort, search_spec

POPULATION = 2000


@dataclass(frozen=True)
class Scenario:
    outcome: str
    n: int
    effect: float
    # "nested", "sites", "test set", or "hold-outs" for a cross-validation's default resampling.
    method: str = "nested"
    repeats: int = 3
    folds: int = 5
    cohort: dict[str, Any] = field(default_factory=dict)


class Trial(NamedTuple):
    """By recipe: what a study reports, and its final model on the population."""

    reported: dict[str, Scored]
    truth: dict[str, Scored]


def trial(scenario: Scenario, seed: int) -> Trial:
    """The search's own recipes on its own folds, without the baselines and tables that no interval here needs."""
    dataset = cohort(
        scenario.n, effect=scenario.effect, later=POPULATION, seed=seed, **{"features": 100} | scenario.cohort
    )
    asked = search_spec(
        scenario.outcome,
        dataset_id="simulated",
        split={"column": "part", "train": ["early"], "test": ["later"]},
        nested={"by": "site"} if scenario.method == "sites" else {"folds": scenario.folds},
        covariates=["age", "sex"] if scenario.cohort.get("age") else [],
        preprocessing={"transform": "log2"},
    )
    spec: Any = parse_spec(asked)
    cohorts = select_cohorts(spec, dataset)
    job = Job.of(resolve_spec(spec, cohorts)[0], cohorts)
    study, classes = cohorts.everyone, cohorts.everyone.outcome.levels
    rival = "covariates_only" if spec.covariates else "top_ranked"
    recipes = {"panel": PanelSearch(job.query), "rival": job.baselines[rival]}
    splits = cohorts.outer_folds(spec, scenario.repeats)
    if scenario.method == "hold-outs":
        recipes = {"panel": TopFeatures(classes, [[name] for name in classes], [Lda()], np.array([10]), "anova", 0)}
        development = cohorts.development
        splits = (
            HoldOut(scenario.repeats, "split", "test_fraction", 0.1)
            .splits(development, development.strata, 0)
            .among(~cohorts.is_test)
        )
    fits = {name: recipe.fit(job.main)[0] for name, recipe in recipes.items()}
    truth = {name: scored_by(fit, job.main.held_out) for name, fit in fits.items()}
    if scenario.method == "test set":
        return Trial({name: scored_by(fit, job.main.held_out[: scenario.n]) for name, fit in fits.items()}, truth)
    records = evaluate(recipes, Evaluation(recipes, job.preprocessor, splits).folds())
    return Trial({n: HeldOut(r, study.outcome, study.subjects, splits).scored() for n, r in records.items()}, truth)
