"""Writes a finished search up: its candidates, its reported panels, the stored table and the baselines."""

from collections.abc import Mapping

import numpy as np

from panelsift.base.arrays import Arrays
from panelsift.base.schema import Finding, Ints, defined
from panelsift.base.table import Table
from panelsift.evaluation.evaluate import HeldOut, scored_by
from panelsift.evaluation.figures import Estimate, chance_findings, lead_of, metrics_of, primary_of
from panelsift.experiments.search.cohorts import PART_NAMES, Cohorts
from panelsift.experiments.search.panels import MAX_STORED_PANELS
from panelsift.experiments.search.result import Baseline, Candidate, PartMetrics, RandomPanels, ReportedPanel
from panelsift.experiments.search.stability import top_shares
from panelsift.models.recipe import Fit
from panelsift.outcomes import Scored
from panelsift.selection.exhaustive.ranking import Ranking, joined
from panelsift.selection.exhaustive.recipes import N_RANDOM_PANELS
from panelsift.selection.exhaustive.search import Search
from panelsift.stats.roc import Roc, mean_roc

_RANDOM_CURVES = 5
# Of the scarcest subjects: for each term of the model, and in a test set.
_ENOUGH_A_TERM, _ENOUGH_TO_TEST = 4, 10


def storage_quotas(search: Search) -> dict[int, int]:
    """How many panels of each size are stored. What a small size does not need goes to the larger ones."""
    quotas: dict[int, int] = {}
    for size in (sizes := sorted(search.query.sizes, key=search.count)):
        share = (MAX_STORED_PANELS - sum(quotas.values())) // (len(sizes) - len(quotas))
        quotas[size] = min(search.count(size), share)
    return quotas


def panel_table(search: Search, rankings: Mapping[int, Ranking], chosen: int) -> Table:
    """Scores of different sizes are not comparable, so the chosen size comes first and the others follow by size."""
    sizes = sorted(rankings, key=lambda size: (size != chosen, size))
    ranking = joined([rankings[size] for size in sizes])
    members = np.full((len(ranking.number), max(sizes)), -1, dtype=np.int16, order="F")
    start = 0
    for size in sizes:
        numbers = rankings[size].number
        members[start : start + len(numbers), :size] = search.panels(size, numbers)
        start += len(numbers)
    columns: Arrays = {
        "rank": np.arange(1, len(members) + 1, dtype=np.int32),
        "features": members,
        "score": ranking.score,
        "cv_auc": ranking.cv_auc,
        "validation_auc": ranking.validation_auc,
    }
    return Table(columns, {"features": search.names})


def candidate_list(search: Search, size: int, ranking: Ranking) -> list[Candidate]:
    """Strongest first. The q-values count every feature that was screened."""
    shortlist, shares, dataset = search.shortlist, top_shares(search, size, ranking), search.fold.study.dataset
    genes = dict(zip(dataset.features, dataset.feature_info.get("gene", []), strict=False))
    return [
        Candidate(
            feature=search.names[member],
            gene=genes.get(search.names[member]),
            p_value=defined(shortlist.p_values[member]),
            q_value=defined(shortlist.q_values[member]),
            required=bool(search.is_required[member]),
            top_share=shares[member],
        )
        for member in np.argsort(shortlist.places_in_screen)
    ]


def reported_panel(cohorts: Cohorts, fit: Fit, ranking: Ranking, place: int, prevalence: float | None) -> ReportedPanel:
    metrics = {
        PART_NAMES[part]: metrics_of(scored_by(fit, np.flatnonzero(cohorts.parts == part), prevalence))
        for part in np.unique(cohorts.parts)
    }
    return ReportedPanel(
        rank=place + 1,
        features=fit.predictor.features[: len(fit.scaled.columns) - len(cohorts.everyone.covariates)],
        score=ranking.score[place],
        cv_auc=defined(ranking.cv_auc[place]),
        validation_auc=defined(ranking.validation_auc[place]),
        threshold=fit.predictor.threshold,
        metrics=PartMetrics(train=metrics["train"], validation=metrics.get("validation"), test=metrics.get("test")),
    )


def baseline_of(panel: Scored, rival: Scored, features: list[str] | None) -> Baseline:
    return Baseline(**primary_of(rival), **lead_of(panel, rival), features=features, roc=_roc(rival))


def random_panels_of(panel: Scored, held: HeldOut, size_by_split: Ints) -> RandomPanels:
    rivals = [held.scored(size_by_split * N_RANDOM_PANELS + number) for number in range(N_RANDOM_PANELS)]
    values = [rival.primary or 0.0 for rival in rivals]
    return RandomPanels(
        **{panel.outcome.metric: np.mean(values)},
        ci=rivals[0].interval_of(float(np.mean(values))),
        **lead_of(panel, *rivals),
        aucs=values,
        rocs=[curve for rival in rivals[:_RANDOM_CURVES] if (curve := _roc(rival))],
    )


def findings_of(estimate: Estimate, cohorts: Cohorts, n_terms: int) -> list[Finding]:
    outcome, development = cohorts.everyone.outcome, cohorts.development
    found = chance_findings(estimate, outcome)
    count, what = development.outcome.scarcest(development.subjects)
    lacks = (
        [f"{count} {what} to fit {n_terms} terms, which want at least {_ENOUGH_A_TERM * n_terms}"]
        if count < _ENOUGH_A_TERM * n_terms
        else []
    )
    if cohorts.has_test:
        count, what = outcome.take(cohorts.is_test).scarcest(cohorts.everyone.subjects[cohorts.is_test])
        lacks += (
            [f"{count} {what} to test on, where {_ENOUGH_TO_TEST} are the least"] if count < _ENOUGH_TO_TEST else []
        )
    if lacks:
        message = f"The study is too small for its question: it has {', and '.join(lacks)}."
        found.append(Finding(code="small_study", message=message))
    return found


def _roc(scored: Scored) -> Roc | None:
    if scored.outcome.metric != "auc" or len(scored.outcome.levels) > 2:
        return None
    return mean_roc([(scored.values[rows, 1], scored.outcome.strata[rows] == 1) for rows in scored.each_split()])
