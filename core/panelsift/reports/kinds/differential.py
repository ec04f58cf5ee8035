"""The report of a differential analysis."""

from collections.abc import Mapping

import numpy as np

from panelsift.base.schema import Floats
from panelsift.base.wording import amount, counted, decimal, listed, probability, sentences
from panelsift.data.names import short_names
from panelsift.experiments.differential import DifferentialResult, DifferentialSpec, FeatureRow
from panelsift.reports import markers
from panelsift.reports.charts.features import Volcano
from panelsift.reports.charts.performance import Histogram
from panelsift.reports.methods import filter_text, samples_text, scale_text, software_text
from panelsift.reports.page import Column, Entry, Experiment, Figure, Page, Section, Stat, Tabulation, named
from panelsift.reports.participants import participants

_MOST_MARKERS = 6
_MOST_ABSENT = 20
_P_BINS = 20
_HIGHER = {"survival": "with an earlier event", "continuous": "as the outcome rises"}
_PLAIN = {"classes": "analysis of variance", "continuous": "linear regression on the outcome"}
_MIXED = (
    "a linear mixed model with a fixed effect of the outcome and a random intercept for each subject, "
    "fitted by REML with Satterthwaite's degrees of freedom"
)


def page(experiment: Experiment) -> Page:
    spec: DifferentialSpec = experiment.spec
    result: DifferentialResult = experiment.result
    found = len(result.significant)
    names = short_names(
        experiment.dataset,
        [*(row.feature for row in result.top), *(one.feature for one in result.absent_in_a_class[:_MOST_ABSENT])],
    )
    leading = [row.feature for row in result.top if row.p_value is not None][:_MOST_MARKERS]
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
            "false. A feature that goes with the outcome on average need not predict it well for one person."
            if found
            else f"Each feature was tested on its own, and none passed at a false discovery rate of {rate}. That does "
            "not show that there is nothing to find: the study may be too small to see it."
        ],
        sections=[
            Section(
                "At a glance",
                [
                    *_overview(experiment),
                    markers.chosen_markers_figure(experiment, leading, names),
                    *markers.data_figures(experiment.dataset, leading),
                ],
            ),
            Section("The strongest features", [_absent(result, names), _top(result, names)]),
            participants(spec.study(experiment.dataset), result.samples, [*spec.covariates, spec.batch]),
        ],
        methods=[_methods(experiment)],
    )


def _effects(experiment: Experiment) -> tuple[Floats, str, str]:
    """Each feature's effect, in the order of the list; its name; and what it means."""
    result, columns = experiment.result, experiment.tables["features"].columns
    if result.outcome == "survival":
        meaning = "The hazard ratio is for one standard deviation more of the feature."
        return np.log2(columns["hazard_ratio"]), "log2 hazard ratio", meaning
    if result.outcome == "continuous":
        return columns["slope"], "Slope", "The slope is the change in the feature for one unit more of the outcome."
    classes = result.classes
    ratio = f"{classes[1]} over {classes[0]}" if len(classes) == 2 else "the highest class over the lowest"
    return columns["log2_fold_change"], "log2 fold change", f"The fold change is {ratio}."


def _directions(experiment: Experiment) -> list[Stat]:
    result = experiment.result
    if (result.outcome == "classes" and len(result.classes) > 2) or not result.significant:
        return []
    effects = _effects(experiment)[0][: len(result.significant)]
    where = _HIGHER.get(result.outcome, f"in {result.classes[1]}")
    return [Stat("Higher / lower", f"{(effects > 0).sum():,} / {(effects < 0).sum():,}", where)]


def _overview(experiment: Experiment) -> list[Figure | None]:
    table, (effects, name, meaning) = experiment.tables["features"], _effects(experiment)
    p_values = table.columns["p_value"]
    tested = np.isfinite(p_values)
    drawn = tested & np.isfinite(effects)
    if not drawn.any():
        return []
    features = [table.labels["feature"][code] for code in table.columns["feature"][drawn].tolist()]
    counts, edges = np.histogram(p_values[tested], _P_BINS, range=(0, 1))
    has_classes = experiment.result.outcome == "classes"
    volcano = Volcano(
        names=list(short_names(experiment.dataset, features).values()),
        x_label=name,
        log2_fold_change=effects[drawn].tolist() if has_classes else None,
        effect=None if has_classes else effects[drawn].tolist(),
        p_value=p_values[drawn].tolist(),
        significant=(table.columns["q_value"][drawn] <= experiment.spec.max_q).tolist(),
    )
    histogram = Histogram(
        x_label="p", y_label="Features", edges=edges.tolist(), counts=counts.tolist(), expected=tested.sum() / _P_BINS
    )
    return [
        Figure("volcano", "Volcano plot", f"{meaning} Significant features are coloured.", volcano),
        Figure(
            "p-values",
            "The p-values",
            "With nothing to find, the bars would be level with the dashed line. Real effects pile up at the left.",
            histogram,
        ),
    ]


def _top(result: DifferentialResult, names: Mapping[str, str]) -> Tabulation:
    significant = set(result.significant)
    rows: list[list[str | Entry]] = [
        [
            named(row.feature, names, strong=row.feature in significant),
            *_statistics(result, row).values(),
            probability(row.p_value),
            probability(row.q_value),
            f"{sum(row.observed.values()):,}",
        ]
        for row in result.top
    ]
    titles = [*_statistics(result, result.top[0]), "p", "q", "Samples with a value"]
    return Tabulation(
        f"The first {counted(len(rows), 'feature')}",
        "Smallest p first, with significant ones in bold. Being first flatters their effects. The experiment's list of "
        "features has them all.",
        [Column("Feature", "text"), *map(Column, titles)],
        rows,
    )


def _statistics(result: DifferentialResult, row: FeatureRow) -> dict[str, str]:
    interval = "" if row.ci_low is None else f"{amount(row.ci_low)} to {amount(row.ci_high)}"
    if result.outcome == "survival":
        return {"Hazard ratio": amount(row.hazard_ratio), "95% interval": interval}
    if result.outcome == "continuous":
        return {"Slope": amount(row.slope), "95% interval": interval}
    freedom = "" if row.df1 is None or row.df2 is None else f"{row.df1:g}, {round(row.df2, 1):g}"
    return {"log2 fold change": decimal(row.log2_fold_change), "F": decimal(row.f, 1), "df": freedom}


def _absent(result: DifferentialResult, names: Mapping[str, str]) -> Tabulation | None:
    rows: list[list[str | Entry]] = [
        [
            named(one.feature, names),
            *(f"{one.observed[name]:,} of {result.samples.by_class[name]:,}" for name in result.classes),
        ]
        for one in result.absent_in_a_class[:_MOST_ABSENT]
    ]
    caption = "Samples with a value, the clearest first. No test of levels can see such a difference."
    columns = [Column("Feature", "text"), *map(Column, result.classes)]
    return Tabulation("Never detected in one class", caption, columns, rows) if rows else None


def _methods(experiment: Experiment) -> str:
    spec: DifferentialSpec = experiment.spec
    result: DifferentialResult = experiment.result
    if result.outcome == "survival":
        model = "a Wald test in a Cox (1972) model, with any replicates averaged"
    else:
        model = _PLAIN[result.outcome] if result.design == "independent" else _MIXED
    adjustments = [f"\u201c{name}\u201d" for name in (*spec.covariates, spec.batch) if name]
    return sentences(
        samples_text(experiment, spec, result.samples),
        scale_text(spec.preprocessing.transform, spec.preprocessing.normalize, "samples"),
        filter_text(spec.preprocessing, "samples"),
        "Missing values were not imputed: each feature was tested on the samples in which it had a value.",
        f"Each of {counted(result.n_tested, 'feature')} was tested by {model}.",
        "Since subjects had several outcomes, each subject's samples with one outcome were averaged first."
        if result.design == "paired"
        else None,
        f"Every test allowed for {listed(adjustments)}, as fixed effects." if adjustments else None,
        f"P-values were adjusted by the Benjamini-Hochberg method; q \u2264 {spec.max_q:g} was called significant.",
        software_text(experiment),
    )
