"""The report of a panel search."""

from collections.abc import Mapping

from panelsift.base.wording import UNDEFINED, counted, cutoff, decimal, decimal_range, percent, probability, sentences
from panelsift.data.names import short_names
from panelsift.experiments.search.cohorts import PART_NAMES, select_cohorts
from panelsift.experiments.search.result import PanelSearchResult
from panelsift.experiments.search.spec import PanelSearchSpec
from panelsift.learners.neural_net import FittedNetwork
from panelsift.reports import blocks
from panelsift.reports.charts.diagrams import Network
from panelsift.reports.charts.features import Bars
from panelsift.reports.charts.performance import Comparison, Curve, Point, RocCurves
from panelsift.reports.kinds import search_text
from panelsift.reports.page import Column, Entry, Experiment, Figure, Page, Section, Stat, Tabulation, named

_MOST_BARS = 14
_MOST_CANDIDATES = 50
_MOST_CURVES = 5


def page(experiment: Experiment) -> Page:
    spec: PanelSearchSpec = experiment.spec
    result: PanelSearchResult = experiment.result
    panel, estimate = result.best[0].features, result.estimate
    others = [candidate.feature for candidate in result.candidates]
    others += [feature for size in result.by_size or [] for feature in size.features]
    names = short_names(experiment.dataset, [*panel, *others])
    scope = "test set" if estimate.method == "test_set" else "nested CV"
    return Page(
        markers=[named(feature, names) for feature in panel],
        stats=[
            Stat(f"AUC, {scope}", decimal(estimate.auc), f"95% interval {decimal_range(estimate.ci)}"),
            *blocks.rate_stats(estimate, result.classes),
        ],
        summary=search_text.summary(result),
        sections=[
            Section("On unseen samples", _unseen(result)),
            Section("The best panels", [_panels(spec, result, names), _sizes(result, names), *_by_part(result)]),
            Section(
                "The markers",
                [
                    _markers(experiment, names),
                    _stability(result, names),
                    _network(experiment, names),
                    *blocks.data_figures(experiment.dataset, panel),
                    _substitutes(result, names),
                    _candidates(result, names),
                ],
            ),
        ],
        methods=search_text.methods(experiment),
    )


def _roc(result: PanelSearchResult) -> Figure | None:
    estimate = result.estimate
    if estimate.roc is None or estimate.sensitivity is None or estimate.specificity is None:
        return None
    tested = estimate.method == "test_set"
    name = "Panel 1" if tested else "The search"
    curves = [Curve(name=f"{name} ({decimal(estimate.auc)})", x=estimate.roc.fpr, y=estimate.roc.tpr, role="main")]
    for panel in result.best[1:_MOST_CURVES]:
        if (test := panel.metrics.test) and test.roc:
            curves.append(Curve(name=f"Panel {panel.rank} ({decimal(test.auc)})", x=test.roc.fpr, y=test.roc.tpr))
    random = result.baselines.random_panels.rocs
    curves += [Curve(name="Random panels", x=roc.fpr, y=roc.tpr, role="random") for roc in random]
    where = "On the test set" if tested else "Means over the outer folds of the nested cross-validation"
    return Figure(
        "roc",
        "ROC curves",
        f"{where}, with the AUC in brackets. Dotted lines are {len(random)} random panels of the candidates.",
        RocCurves(curves=curves, operating_point=(1 - estimate.specificity, estimate.sensitivity)),
    )


def _baselines(result: PanelSearchResult) -> Figure:
    baselines, random = result.baselines, result.baselines.random_panels
    points = [
        Point(name="The search", value=result.estimate.auc, interval=result.estimate.ci),
        Point(name="Lasso", value=baselines.lasso.auc),
        Point(name="Top-ranked", value=baselines.top_ranked.auc),
        Point(name="Random panels", value=random.auc, members=random.aucs),
        Point(name="All features", value=baselines.all_features.auc),
    ]
    caption = (
        f"All on the same unseen samples. The band is the search's 95% interval, ticks are the {len(random.aucs)} "
        "random panels, and the dashed line is chance. All features together show what the data hold."
    )
    return Figure("baselines", "Against simpler recipes", caption, Comparison(points=points))


def _unseen(result: PanelSearchResult) -> list[Figure | Tabulation | None]:
    test = result.best[0].metrics.test
    return [
        _roc(result),
        _baselines(result),
        blocks.calibration_figure(result.estimate.calibration, result.classes),
        blocks.confusion_table(test.confusion, result.classes, "Panel 1 on the test set.") if test else None,
    ]


def _panels(spec: PanelSearchSpec, result: PanelSearchResult, names: Mapping[str, str]) -> Tabulation:
    tested = "test" in result.parts
    columns = [Column("Panel", "text"), Column("Markers", "text")]
    columns += [Column("Ranking score", "selection"), Column("CV AUC", "selection")]
    columns += [Column("Validation AUC", "selection")] * ("validation" in result.parts)
    columns += [Column("Test AUC")] * tested
    rows = []
    for panel in result.best:
        row: list[str | Entry] = [str(panel.rank), ", ".join(names[feature] for feature in panel.features)]
        row += [decimal(score, 3) for score in (panel.score, panel.cv_auc, panel.validation_auc) if score is not None]
        if test := panel.metrics.test:
            row.append(Entry(decimal(test.auc), decimal_range(test.auc_ci)))
        rows.append(row)
    caption = sentences(
        f"Ranked by {search_text.ranked_by(spec, result)}.",
        "Selection scores chose these panels from many, so they overstate how well any will do.",
        "The order was fixed before the test set was read; choosing by test AUC would spend it." * tested,
    )
    return Tabulation(f"The best {len(rows)} of {counted(result.n_panels, 'panel')}", caption, columns, rows)


def _by_part(result: PanelSearchResult) -> list[Tabulation]:
    columns = [Column(part.capitalize(), "number" if part == "test" else "selection") for part in result.parts]
    by_panel = [[getattr(panel.metrics, part) for part in result.parts] for panel in result.best]
    threshold = result.best[0].threshold
    caption = sentences(
        None if threshold is None else f"A score of {cutoff(threshold)} or more is called {result.classes[1]}.",
        "Shaded columns are samples that helped to choose the panel, and so flatter it.",
        "Quote the test column." if "test" in result.parts else "Quote the nested estimate instead.",
    )
    rows: list[list[str | Entry]] = [
        [str(rank), *(Entry(percent(one.accuracy), f"SSE {decimal(one.sse, 1)}") for one in parts)]
        for rank, parts in enumerate(by_panel, start=1)
    ]
    return [
        blocks.metrics_table("Panel 1, part by part", caption, list(zip(columns, by_panel[0], strict=True))),
        Tabulation(
            "Accuracy of each panel",
            "SSE is the sum of the squared errors of the panel's probabilities.",
            [Column("Panel", "text"), *columns],
            rows,
        ),
    ]


def _sizes(result: PanelSearchResult, names: Mapping[str, str]) -> Tabulation | None:
    if not result.by_size:
        return None
    columns = [
        Column("Size", "text"),
        Column("Best panel", "text"),
        Column("Panels tried"),
        Column("Ranking score", "selection"),
    ]
    columns += [Column("Nested AUC")] * (result.estimate.method == "nested_cv")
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


def _markers(experiment: Experiment, names: Mapping[str, str]) -> Figure:
    spec, result = experiment.spec, experiment.result
    cohorts, panel = select_cohorts(spec, experiment.dataset), result.best[0].features
    study, parts = cohorts.everyone, [PART_NAMES[part] for part in cohorts.parts]
    fitted = [row for row, part in enumerate(parts) if part in result.fitted_on]
    return blocks.markers_figure(
        study,
        blocks.measured(study, spec.preprocessing, panel, fitted),
        [names[feature] for feature in panel],
        spec.preprocessing.transform,
        study.column(spec.split_column) if spec.split_column else parts if spec.split else None,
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
    columns += [Column("In outer folds' panels")] * (nested is not None)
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
        f"{len(rows)} of {len(result.candidates):,} are shown." * (len(rows) < len(result.candidates)),
    )
    return Tabulation("The candidates", caption, columns, [row[: len(columns)] for row in rows])
