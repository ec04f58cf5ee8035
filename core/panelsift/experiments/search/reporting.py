"""Writes a finished search up: its candidates, its reported panels, and the stored table."""

from collections.abc import Mapping

import numpy as np

from panelsift.base.arrays import Arrays
from panelsift.base.schema import defined
from panelsift.base.table import Table
from panelsift.evaluation.evaluate import scored_by
from panelsift.evaluation.figures import metrics_of
from panelsift.experiments.search.cohorts import PART_NAMES, Cohorts
from panelsift.experiments.search.panels import MAX_STORED_PANELS
from panelsift.experiments.search.result import (
    Candidate,
    PartMetrics,
    ReportedPanel,
    SizeSummary,
)
from panelsift.experiments.search.stability import top_shares
from panelsift.learners.cox import Hazards, hazard_ratios
from panelsift.models.recipe import Fit
from panelsift.outcomes.survival import Survival
from panelsift.selection.exhaustive.ranking import Ranking, joined
from panelsift.selection.exhaustive.search import Search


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


def size_summary(search: Search, ranking: Ranking, size: int, *, chosen: bool, nested: float | None) -> SizeSummary:
    return SizeSummary(
        size=size,
        n_panels=search.count(size),
        features=[search.names[member] for member in search.panels(size, ranking.number[:1])[0]],
        score=ranking.score[0],
        chosen=chosen,
        nested_auc=nested,
    )


def hazards_of(search: Search, fit: Fit) -> Hazards | None:
    if not isinstance(outcome := search.learning.outcome, Survival):
        return None
    return hazard_ratios(fit.scaled.x, outcome, search.fold.study.subjects[fit.training.rows], fit.predictor.features)
