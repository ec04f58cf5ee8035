"""Writes a finished ranking up: the candidates, the reported panels and the stored table."""

from collections.abc import Mapping

import numpy as np

from panelsift.base.arrays import Arrays
from panelsift.base.schema import defined
from panelsift.base.table import Table
from panelsift.models.locking import lock_model
from panelsift.models.model import Model, Stage
from panelsift.outcomes.metrics import Metrics, classification_metrics
from panelsift.search.cohorts import Cohorts
from panelsift.search.panels import MAX_STORED_PANELS
from panelsift.search.procedure import FittedPanel, Search
from panelsift.search.ranking import Ranking, joined
from panelsift.search.result import Candidate, PartMetrics, ReportedPanel
from panelsift.search.stability import top_shares
from panelsift.stats.false_discovery import q_values
from panelsift.study.study import Study


def storage_quotas(search: Search) -> dict[int, int]:
    """How many panels of each size are stored. What a small size does not need goes to the larger ones."""
    quotas: dict[int, int] = {}
    for size in (sizes := sorted(search.spec.sizes, key=search.count)):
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
    p_values, adjusted = search.screen.p_values[search.positions], q_values(search.screen.p_values)[search.positions]
    shares, dataset = top_shares(search, size, ranking), search.study.dataset
    genes = dict(zip(dataset.features, dataset.feature_info.get("gene", []), strict=False))
    return [
        Candidate(
            feature=search.names[member],
            gene=genes.get(search.names[member]),
            p_value=defined(p_values[member]),
            q_value=defined(adjusted[member]),
            required=bool(search.is_required[member]),
            top_share=shares[member],
        )
        for member in np.argsort(np.argsort(search.screen.order)[search.positions])
    ]


def reported_panels(
    cohorts: Cohorts, fits: list[FittedPanel], ranking: Ranking, prevalence: float | None
) -> list[ReportedPanel]:
    development = cohorts.development
    train = development.study.subset(development.training)
    validation = development.study.subset(development.validation) if development.is_validation.any() else None

    def metrics(panel: FittedPanel, study: Study) -> Metrics:
        return classification_metrics(
            *panel.classify(study), study.strata, study.subjects, study.outcome.levels, prevalence
        )

    return [
        ReportedPanel(
            rank=place + 1,
            features=panel.features,
            score=ranking.score[place],
            cv_auc=ranking.cv_auc[place],
            validation_auc=defined(ranking.validation_auc[place]),
            threshold=panel.threshold,
            metrics=PartMetrics(
                train=metrics(panel, train),
                validation=metrics(panel, validation) if validation else None,
                test=metrics(panel, cohorts.test) if cohorts.test else None,
            ),
        )
        for place, panel in enumerate(fits)
    ]


def locked_models(search: Search, fits: list[FittedPanel]) -> list[Model]:
    training, between = search.study.subset(search.learned.rows), [[name] for name in search.study.outcome.levels]
    return [
        lock_model(
            training,
            panel.steps,
            [Stage.model_validate({"features": panel.features, "between": between, "classifier": panel.classifier})],
            threshold=panel.threshold,
            development=search.study,
        )
        for panel in fits
    ]
