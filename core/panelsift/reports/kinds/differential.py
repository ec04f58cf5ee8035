"""The report of a differential analysis."""

from collections.abc import Mapping

import numpy as np

from panelsift.base.wording import counted, decimal, probability, sentences
from panelsift.data.names import short_names
from panelsift.experiments.differential import DifferentialResult, DifferentialSpec
from panelsift.reports import blocks
from panelsift.reports.charts.features import Volcano
from panelsift.reports.charts.performance import Histogram
from panelsift.reports.methods import filter_text, samples_text, scale_text, software_text
from panelsift.reports.page import Column, Entry, Experiment, Figure, Page, Section, Stat, Tabulation, named

_MOST_MARKERS = 6
_P_BINS = 20
_MIXED = (
    "a linear mixed model with a fixed class effect and a random intercept for each subject, "
    "fitted by REML with Satterthwaite's degrees of freedom"
)


def page(experiment: Experiment) -> Page:
    spec: DifferentialSpec = experiment.spec
    result: DifferentialResult = experiment.result
    classes, found = result.classes, len(result.significant)
    names = short_names(experiment.dataset, (row.feature for row in result.top))
    leading = [row.feature for row in result.top if row.p_value is not None][:_MOST_MARKERS]
    f"between {classes[1]} and {classes[0]}" if len(classes) == 2 else f"among the {len(classes)} classes"
    rate = f"{100 * spec.max_q:g}%"
    return Page(
        markers=[named(feature, names) for feature in leading[:found]],
        stats=[
            Stat("Significant", f"{found:,}", f"at a false discovery rate of {rate}"),
            *_directions(experiment),
            Stat("Tested", f"{result.n_tested:,}", f"of {result.n_features + result.n_filtered:,} features"),
            Stat("Samples", f"{result.samples.used:,}", f"from {counted(result.samples.subjects, 'subject')}"),
        ],
        summary=[
            f"Each feature was tested on its own. Up to about {rate} of those called significant are expected to be "
            "false. A feature that differs on average need not classify single samples well."
            if found
            else f"Each feature was tested on its own, and none passed at a false discovery rate of {rate}. That does "
            "not show that the classes are alike: the study may be too small to see the differences."
        ],
        sections=[
            Section(
                "At a glance",
                [
                    *_overview(experiment),
                    blocks.chosen_markers_figure(experiment, leading, names),
                    *blocks.data_figures(experiment.dataset, leading),
                ],
            ),
            Section("The strongest features", [_top(result, names)]),
        ],
        methods=[_methods(experiment)],
    )


def _directions(experiment: Experiment) -> list[Stat]:
    result, columns = experiment.result, experiment.tables["features"].columns
    if len(result.classes) > 2 or not result.significant:
        return []
    changes = columns["log2_fold_change"][columns["q_value"] <= experiment.spec.max_q]
    return [Stat("Higher / lower", f"{(changes > 0).sum():,} / {(changes < 0).sum():,}", f"in {result.classes[1]}")]


def _overview(experiment: Experiment) -> list[Figure | None]:
    table, classes = experiment.tables["features"], experiment.result.classes
    p_values, changes = table.columns["p_value"], table.columns["log2_fold_change"]
    tested = np.isfinite(p_values)
    drawn = tested & np.isfinite(changes)
    if not drawn.any():
        return []
    features = [table.labels["feature"][code] for code in table.columns["feature"][drawn].tolist()]
    ratio = f"{classes[1]} over {classes[0]}" if len(classes) == 2 else "the highest class over the lowest"
    counts, edges = np.histogram(p_values[tested], _P_BINS, range=(0, 1))
    volcano = Volcano(
        names=list(short_names(experiment.dataset, features).values()),
        log2_fold_change=changes[drawn].tolist(),
        p_value=p_values[drawn].tolist(),
        significant=(table.columns["q_value"][drawn] <= experiment.spec.max_q).tolist(),
    )
    histogram = Histogram(
        x_label="p", y_label="Features", edges=edges.tolist(), counts=counts.tolist(), expected=tested.sum() / _P_BINS
    )
    return [
        Figure("volcano", "Volcano plot", f"The fold change is {ratio}. Significant features are coloured.", volcano),
        Figure(
            "p-values",
            "The p-values",
            "If nothing differed, the bars would be level with the dashed line. Real differences pile up at the left.",
            histogram,
        ),
    ]


def _top(result: DifferentialResult, names: Mapping[str, str]) -> Tabulation:
    significant = set(result.significant)
    rows: list[list[str | Entry]] = [
        [
            named(row.feature, names, strong=row.feature in significant),
            decimal(row.log2_fold_change),
            decimal(row.f, 1),
            "" if row.df1 is None or row.df2 is None else f"{row.df1:g}, {round(row.df2, 1):g}",
            probability(row.p_value),
            probability(row.q_value),
            f"{sum(row.observed.values()):,}",
        ]
        for row in result.top
    ]
    return Tabulation(
        f"The first {counted(len(rows), 'feature')}",
        "Smallest p first, with significant ones in bold. The experiment's list of features has them all.",
        [Column("Feature", "text"), *map(Column, ["log2 fold change", "F", "df", "p", "q", "Samples with a value"])],
        rows,
    )


def _methods(experiment: Experiment) -> str:
    spec: DifferentialSpec = experiment.spec
    result: DifferentialResult = experiment.result
    model = _MIXED if result.design != "independent" else "analysis of variance"
    return sentences(
        samples_text(experiment, spec, result.samples),
        scale_text(spec.preprocessing.transform, spec.preprocessing.normalize, "samples"),
        filter_text(spec.preprocessing, "samples"),
        "Missing values were not imputed: each feature was tested on the samples in which it had a value.",
        f"Each of {counted(result.n_tested, 'feature')} was tested by {model}.",
        "Since subjects had samples in several classes, each subject's samples of one class were averaged first."
        * (result.design == "paired"),
        f"\u201c{spec.batch}\u201d was included as a fixed effect." if spec.batch else None,
        f"P-values were adjusted by the Benjamini-Hochberg method; q \u2264 {spec.max_q:g} was called significant.",
        software_text(experiment),
    )
