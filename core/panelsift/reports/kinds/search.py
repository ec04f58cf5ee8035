"""The report of a panel search."""

from collections.abc import Mapping

from panelsift.base.wording import (
    UNDEFINED,
    counted,
    decimal,
    decimal_range,
    percent,
    probability,
    sentences,
    signed,
    signed_range,
)
from panelsift.data.names import short_names
from panelsift.experiments.search.cohorts import PART_NAMES, Cohorts, select_cohorts
from panelsift.experiments.search.leads import against_baselines
from panelsift.experiments.search.result import PanelSearchResult
from panelsift.experiments.search.spec import PanelSearchSpec
from panelsift.learners.neural_net import FittedNetwork
from panelsift.reports import markers
from panelsift.reports.charts.diagrams import Network
from panelsift.reports.charts.features import Bars
from panelsift.reports.charts.performance import Point
from panelsift.reports.groups import groups_section
from panelsift.reports.kinds import search_baselines, search_text
from panelsift.reports.kinds.evaluation import threshold_text
from panelsift.reports.methods import looks_text
from panelsift.reports.outcomes import OUTCOME_REPORTS, OutcomeReport
from panelsift.reports.outcomes.base import interval
from panelsift.reports.outcomes.survival import hazards_table
from panelsift.reports.page import Column, Entry, Experiment, Figure, Page, Section, Tabulation, estimated, named
from panelsift.reports.participants import participants, sample_count

_MOST_BARS = 14
_MOST_CANDIDATES = 50
_SCOPES = {
    "test_set": "On the test set",
    "leave_one_group_out": "On the held-out groups",
    "nested_cv": "On the outer folds",
}


def page(experiment: Experiment) -> Page:
    spec: PanelSearchSpec = experiment.spec
    result: PanelSearchResult = experiment.result
    panel, estimate, cohorts = result.best[0].features, result.estimate, select_cohorts(spec, experiment.dataset)
    others = [candidate.feature for candidate in result.candidates]
    others += [feature for size in result.by_size or [] for feature in size.features]
    others += [ratio.feature for ratio in result.hazards.ratios] if result.hazards else []
    names = short_names(experiment.dataset, [*panel, *others])
    simpler = search_baselines.baseline_curves(result)
    # Release 0.1.0 kept a test set's counts with the panel alone.
    tested = result.best[0].metrics.test
    figures = estimate.model_copy(update={"confusion": tested.confusion}) if tested else estimate
    report = OUTCOME_REPORTS[result.outcome](figures, result.classes, _SCOPES[estimate.method], simpler)
    overall = Point(name="All samples", value=estimate.primary, interval=estimate.ci)
    stats = report.stats()
    if added := result.baselines.covariates_only:
        stats.insert(1, estimated("Added to the covariates", signed(added.lead), signed_range(added.lead_ci)))
    return Page(
        markers=[named(feature, names) for feature in panel],
        stats=stats,
        summary=_summary(spec, result),
        sections=[
            Section("On unseen samples", report.blocks()),
            search_baselines.section(result),
            groups_section(report.outcome, overall, spec.nested.by, estimate.by_group, result.subgroups),
            _participants(spec, result, cohorts),
            Section(
                "The markers",
                [
                    _markers(experiment, cohorts, names),
                    _stability(result, names),
                    hazards_table(result.hazards, names) if result.hazards else None,
                    _substitutes(result, names),
                    _network(experiment, names),
                    *markers.data_figures(experiment.dataset, panel),
                ],
            ),
            Section(
                "The search",
                [
                    _panels(spec, result, report, names),
                    _sizes(result, report, names),
                    *_by_part(result, report),
                    _candidates(result, names),
                ],
            ),
        ],
        methods=search_text.methods(experiment),
    )


def _summary(spec: PanelSearchSpec, result: PanelSearchResult) -> list[str]:
    estimate, tied = result.estimate, result.stability.n_tied
    if estimate.method == "test_set":
        measured = f"Its figures are from {counted(estimate.n, 'test sample')} that took no part in any choice."
    else:
        left_out = f"each value of \u201c{spec.nested.by}\u201d in turn" if spec.nested.by else "some samples each time"
        measured = f"To judge it, the whole search was repeated without {left_out}, and its winner tested on those."
    at_least = "At least " if tied == result.n_stored < result.n_panels else ""
    return [
        sentences(
            f"This is the best of {result.n_panels:,} panels made from {len(result.candidates):,} candidates."
            if result.n_panels > 1
            else "This was the only panel to be tried.",
            measured,
            threshold_text(result.best[0].threshold, result.classes),
            looks_text(result.test_looks),
        ),
        sentences(
            against_baselines(result.baselines.model_dump(exclude={"random_panels": {"rocs"}})),
            f"{at_least}{counted(tied - 1, 'other panel')} scored within one standard error of the best, so the data "
            "do not single it out."
            if tied > 1 and not any(warning.code == "tied_panels" for warning in result.warnings)
            else None,
        ),
    ]


def _participants(spec: PanelSearchSpec, result: PanelSearchResult, cohorts: Cohorts) -> Section:
    study = cohorts.everyone
    parts = {
        f"{search_text.PARTS[part].capitalize()} set": sample_count(study, counts)
        for part, counts in result.parts.items()
        if spec.split
    }
    clinical = [variable.source for variable in study.clinical]
    columns = [*spec.covariates, *clinical, *spec.subgroups, spec.split_column, spec.nested.by, spec.batch]
    return participants(study, result.samples, columns, parts)


def _panels(
    spec: PanelSearchSpec, result: PanelSearchResult, report: OutcomeReport, names: Mapping[str, str]
) -> Tabulation:
    titles = {"score": "Ranking score", "cv_auc": "CV AUC", "validation_auc": "Validation AUC"}
    titles = {field: title for field, title in titles.items() if getattr(result.best[0], field) is not None}
    rows: list[list[str | Entry]] = []
    for panel in result.best:
        scores = [decimal(getattr(panel, field), 3) for field in titles]
        rows.append([str(panel.rank), ", ".join(names[feature] for feature in panel.features), *scores])
        if test := panel.metrics.test:
            rows[-1].append(Entry(decimal(test.primary), decimal_range(interval(test))))
    columns = [
        Column("Panel", "text"),
        Column("Markers", "text"),
        *(Column(one, "selection") for one in titles.values()),
    ]
    is_tested = "test" in result.parts
    if is_tested:
        columns.append(Column(f"Test {report.outcome.metric_name}"))
    caption = sentences(
        f"Ranked by {search_text.ranked_by(spec, result)}.",
        "Selection scores chose these panels from many, so they overstate how well any will do.",
        "The order was fixed before the test set was read; choosing by its figures would spend it."
        if is_tested
        else None,
    )
    return Tabulation(f"The best {len(rows)} of {counted(result.n_panels, 'panel')}", caption, columns, rows)


def _by_part(result: PanelSearchResult, report: OutcomeReport) -> list[Tabulation]:
    """Without a split there is only the training part, whose figures nobody should quote."""
    if len(result.parts) < 2:
        return []
    columns = [Column(part.capitalize(), "number" if part == "test" else "selection") for part in result.parts]
    by_panel = [[getattr(panel.metrics, part) for part in result.parts] for panel in result.best]
    caption = "Shaded columns are samples that helped to choose the panel, and so flatter it."
    first = report.side_by_side("Panel 1, part by part", caption, list(zip(columns, by_panel[0], strict=True)))
    if not result.classes:
        return [first]
    rows: list[list[str | Entry]] = [
        [str(rank), *(Entry(percent(one.accuracy), f"SSE {decimal(one.sse, 1)}") for one in parts)]
        for rank, parts in enumerate(by_panel, start=1)
    ]
    caption = "SSE is the sum of the squared errors of the panel's probabilities."
    return [first, Tabulation("Accuracy of each panel", caption, [Column("Panel", "text"), *columns], rows)]


def _sizes(result: PanelSearchResult, report: OutcomeReport, names: Mapping[str, str]) -> Tabulation | None:
    if not result.by_size:
        return None
    columns = [
        Column("Size", "text"),
        Column("Best panel", "text"),
        Column("Panels tried"),
        Column("Ranking score", "selection"),
    ]
    if result.estimate.method != "test_set":
        columns.append(Column(f"Nested {report.outcome.metric_name}"))
    rows: list[list[str | Entry]] = [
        [
            Entry(str(size.size), strong=size.chosen),
            ", ".join(names[feature] for feature in size.features),
            f"{size.n_panels:,}",
            decimal(size.score, 3),
            decimal(size.nested_auc),
        ]
        for size in result.by_size
    ]
    caption = "The smallest size whose score is within one standard error of the best was chosen, and is in bold."
    return Tabulation("By panel size", caption, columns, [row[: len(columns)] for row in rows])


def _markers(experiment: Experiment, cohorts: Cohorts, names: Mapping[str, str]) -> Figure:
    spec, result = experiment.spec, experiment.result
    study, parts, panel = cohorts.everyone, [PART_NAMES[part] for part in cohorts.parts], result.best[0].features
    fitted = [row for row, part in enumerate(parts) if part in result.fitted_on]
    column = spec.split_column or spec.nested.by
    return markers.markers_figure(
        study,
        markers.measured(study, spec.preprocessing, panel, fitted),
        [names[feature] for feature in panel],
        spec.preprocessing.transform,
        study.column(column) if column else parts if spec.split else None,
        "Differences are exaggerated in the samples that chose the markers.",
    )


def _stability(result: PanelSearchResult, names: Mapping[str, str]) -> Figure:
    panel, stability = result.best[0].features, result.stability
    shown = sorted(result.candidates, key=lambda one: (one.feature not in panel, -one.top_share))[:_MOST_BARS]
    shown = sorted((one for one in shown if one.top_share), key=lambda one: -one.top_share)
    return Figure(
        "stability",
        "Marker stability",
        f"How many of the best {counted(stability.n_top, 'panel')} hold each candidate. Those of panel 1 are dark. "
        "A marker in most of them is hard to do without; one in few is easily replaced.",
        Bars(
            x_label="Share of the best panels",
            names=[names[one.feature] for one in shown],
            values=[one.top_share for one in shown],
            highlighted=[one.feature in panel for one in shown],
        ),
    )


def _network(experiment: Experiment, names: Mapping[str, str]) -> Figure | None:
    stage = experiment.models[0].stages[0] if experiment.models else None
    if stage is None or not isinstance(network := stage.classifier, FittedNetwork):
        return None
    outputs = network.output_weights
    return Figure(
        "network",
        "The network of panel 1",
        "The scaled markers feed the hidden units, which feed an output for each class. Thicker lines are larger "
        "weights within their layer. Output weights are centred, since only differences count. Biases are not drawn.",
        Network(
            inputs=[names[feature] for feature in stage.features],
            outputs=experiment.result.classes,
            hidden_weights=network.hidden_weights.tolist(),
            output_weights=(outputs - outputs.mean(axis=0)).tolist(),
        ),
    )


def _substitutes(result: PanelSearchResult, names: Mapping[str, str]) -> Tabulation | None:
    rows = [
        [names[swap.feature], names[swap.substitute], decimal(swap.score, 3)]
        for swap in result.stability.substitutes
        if swap.substitute is not None
    ]
    caption = f"For a marker that cannot be assayed. Panel 1 itself scores {decimal(result.best[0].score, 3)}."
    columns = [Column("Marker", "text"), Column("Best substitute", "text"), Column("After the swap", "selection")]
    return Tabulation("Substitutes", caption, columns, rows) if rows else None


def _candidates(result: PanelSearchResult, names: Mapping[str, str]) -> Tabulation:
    panel, nested = result.best[0].features, result.stability.nested_share
    columns = [Column("Feature", "text"), Column("p"), Column("q"), Column("In best panels")]
    if nested is not None:
        columns.append(Column("In outer folds' panels"))
    rows: list[list[str | Entry]] = [
        [
            named(one.feature, names, strong=one.feature in panel),
            probability(one.p_value),
            probability(one.q_value),
            "required" if one.required else percent(one.top_share, 0),
            percent(nested.get(one.feature, 0), 0) if nested else UNDEFINED,
        ]
        for place, one in enumerate(result.candidates)
        if place < _MOST_CANDIDATES or one.feature in panel
    ]
    caption = sentences(
        f"Strongest first, with panel 1 in bold. The q-values allow for all {result.n_features:,} features screened.",
        f"{len(rows)} of {len(result.candidates):,} are shown." if len(rows) < len(result.candidates) else None,
    )
    return Tabulation("The candidates", caption, columns, [row[: len(columns)] for row in rows])
