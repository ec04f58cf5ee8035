"""The figures and tables that more than one kind shows."""

from collections.abc import Mapping, Sequence

import numpy as np

from panelsift.audit.checks import COHORT
from panelsift.audit.merge import Overlap
from panelsift.base.schema import Floats
from panelsift.base.wording import decimal, decimal_range, percent, sentences
from panelsift.data.dataset import Dataset
from panelsift.evaluation.figures import Estimate, Metrics
from panelsift.outcomes.calls import Confusion
from panelsift.preprocessing import Preprocessing
from panelsift.preprocessing.training import Preprocessor
from panelsift.reports.charts.diagrams import Venn
from panelsift.reports.charts.features import Bars, Marker, Markers, Spectrum
from panelsift.reports.charts.performance import CalibrationPlot
from panelsift.reports.page import Column, Entry, Experiment, Figure, Stat, Tabulation
from panelsift.stats.calibration import Calibration
from panelsift.study.design import select_study
from panelsift.study.study import Study

MOST_MARKERS = 10
_MOST_COHORTS = 6
_MOST_REGIONS = 15


def rate_stats(metrics: Metrics | Estimate, classes: list[str]) -> list[Stat]:
    if len(classes) > 2:
        return [Stat("Accuracy", percent(metrics.accuracy, 0), f"over {len(classes)} classes")]
    stats = [
        Stat("Sensitivity", percent(metrics.sensitivity, 0), f"{classes[1]} called correctly"),
        Stat("Specificity", percent(metrics.specificity, 0), f"{classes[0]} called correctly"),
    ]
    if values := metrics.predictive_values:
        note = f"at a prevalence of {100 * values.prevalence:g}%; negative {percent(values.npv)}"
        return [*stats, Stat("Positive predictive value", percent(values.ppv), note)]
    return [*stats, Stat("Accuracy", percent(metrics.accuracy, 0), "all samples called correctly")]


def looks_text(test_looks: int) -> str | None:
    if test_looks <= 1:
        return None
    return (
        f"{test_looks} experiments, this one included, have scored some of these test samples. If this result was "
        "picked from among them, it is too good, and needs new samples."
    )


def metrics_table(title: str, caption: str, parts: Sequence[tuple[Column, Metrics]]) -> Tabulation:
    figures = [metrics for _, metrics in parts]
    rows: list[list[str | Entry]] = [
        ["Samples", *(f"{one.n:,}" for one in figures)],
        [
            "AUC",
            *(
                Entry(decimal(one.auc), "" if part.holds == "selection" else decimal_range(one.auc_ci))
                for part, one in parts
            ),
        ],
        ["Accuracy", *(percent(one.accuracy) for one in figures)],
    ]
    if counts := [one.confusion for one in figures if isinstance(one.confusion, Confusion)]:
        for rate in ("sensitivity", "specificity", "precision"):
            rows.append([rate.capitalize(), *(percent(getattr(one, rate)) for one in figures)])
        rows.append(["True / false positives", *(f"{count.tp:,} / {count.fp:,}" for count in counts)])
        rows.append(["True / false negatives", *(f"{count.tn:,} / {count.fn:,}" for count in counts)])
    rows.append(["Sum of squared errors", *(decimal(one.sse, 1) for one in figures)])
    return Tabulation(title, caption, [Column("", "text"), *(column for column, _ in parts)], rows)


def confusion_table(
    confusion: Confusion | Mapping[str, Mapping[str, int]], classes: list[str], scope: str
) -> Tabulation:
    if isinstance(confusion, Confusion):
        counts = [[confusion.tn, confusion.fp], [confusion.fn, confusion.tp]]
        confusion = {name: dict(zip(classes, row, strict=True)) for name, row in zip(classes, counts, strict=True)}
    called = [name for name in confusion[classes[0]] if name in classes or any(row[name] for row in confusion.values())]
    rows: list[list[str | Entry]] = []
    for truth in classes:
        row, total = confusion[truth], sum(confusion[truth].values())
        shares = {name: percent(row[name] / total if total else None) for name in called}
        rows.append([truth, *(Entry(f"{row[name]:,}", shares[name], strong=name == truth) for name in called)])
    return Tabulation(
        "Confusion table",
        f"{scope} A row is the true class and a column the call; percentages are of the row.",
        [Column("True class", "text"), *(Column(f"Called {name}") for name in called)],
        rows,
    )


def calibration_figure(calibration: Calibration, classes: list[str]) -> Figure:
    bins = calibration.bins
    fit = f", calibration slope {decimal(calibration.slope)} and intercept {decimal(calibration.intercept)}"
    return Figure(
        "calibration",
        "Calibration",
        "Unseen samples, grouped by score. On the dashed line, a score can be read as a probability in a population "
        f"with this mix of classes. Brier score {decimal(calibration.brier, 3)}"
        f"{fit * (calibration.slope is not None)}.",
        CalibrationPlot(
            outcome=classes[1] if len(classes) == 2 else "right calls",
            predicted=[one.predicted for one in bins],
            observed=[one.observed for one in bins],
            n=[one.n for one in bins],
        ),
    )


def measured(study: Study, preprocessing: Preprocessing, features: list[str], training: Sequence[int]) -> Floats:
    """These features of every sample, transformed and normalised, with missing values left missing."""
    columns = np.array([study.index[name] for name in features])
    preprocessor = Preprocessor(study, preprocessing)
    return preprocessor.measured(preprocessor.training_set(np.array(training)).reference, columns)


def markers_figure(
    study: Study, values: Floats, names: list[str], transform: str, cohorts: Sequence[str | None] | None, remark: str
) -> Figure:
    """Without `cohorts`, those of a merged dataset are used."""
    if cohorts is None and COHORT in study.dataset.annotations:
        cohorts = study.column(COHORT)
    if cohorts is None or not 1 < len(set(cohorts)) <= _MOST_COHORTS:
        cohorts = [""] * len(study)
    member_of = np.array([cohort or "" for cohort in cohorts])
    levels = sorted(set(member_of.tolist()))
    groups = [
        [(member_of == level) & (study.strata == code) for code in range(len(study.outcome.levels))] for level in levels
    ]
    markers = [
        Marker(
            name=name,
            values=[[column[rows & np.isfinite(column)].tolist() for rows in row] for row in groups],
            n_missing=[[np.isnan(column[rows]).sum() for rows in row] for row in groups],
        )
        for name, column in zip(names[:MOST_MARKERS], values.T, strict=False)
    ]
    scale = {"log2": "log2 value", "log1p": "ln(1 + value)"}.get(transform, "Value")
    n_missing = int(np.isnan(values[:, :MOST_MARKERS]).sum())
    chart = Markers(y_label=scale, classes=study.outcome.levels, cohorts=levels, markers=markers)
    missing = "Small numbers count missing values." if chart.counts_missing else f"{n_missing:,} values are missing."
    return Figure(
        "markers",
        "Each marker by class" + " and cohort" * (len(levels) > 1),
        sentences(
            "Boxes show the median and quartiles; dots are samples, thinned where there are many.",
            missing if n_missing else None,
            "Clinical variables keep their own units." if len(study.clinical) else None,
            remark,
        ),
        chart,
    )


def chosen_markers_figure(experiment: Experiment, features: list[str], names: Mapping[str, str]) -> Figure | None:
    """For features that were chosen on all the samples."""
    if not features:
        return None
    study, preprocessing = select_study(experiment.spec, experiment.dataset), experiment.spec.preprocessing
    return markers_figure(
        study,
        measured(study, preprocessing, features, range(len(study))),
        [names[feature] for feature in features],
        preprocessing.transform,
        None,
        "These samples chose the features, which exaggerates the differences.",
    )


def data_figures(dataset: Dataset, features: Sequence[str]) -> list[Figure | None]:
    """What a merged dataset, or one made from spectra, has to show. `features` are marked on a spectrum."""
    return [_overlap_figure(dataset), _spectrum_figure(dataset, features[:MOST_MARKERS])]


def _overlap_figure(dataset: Dataset) -> Figure | None:
    if "overlap" not in dataset.details:
        return None
    overlap = Overlap.model_validate(dataset.details["overlap"])
    caption = f"Only the {overlap.common:,} features that every cohort measured were analysed."
    if len(overlap.n_features) <= 3:
        return Figure("venn", "Features by cohort", f"{caption} Areas are not to scale.", Venn(overlap=overlap))
    regions = sorted(overlap.regions, key=lambda region: -region.n_features)[:_MOST_REGIONS]
    is_common = [len(region.cohorts) == len(overlap.n_features) for region in regions]
    bars = Bars(
        x_label="Features in just these",
        names=["All" if common else ", ".join(one.cohorts) for one, common in zip(regions, is_common, strict=True)],
        values=[region.n_features for region in regions],
        highlighted=is_common,
        as_percent=False,
    )
    return Figure("venn", "Features by cohort", f"{caption} The largest regions of the Venn diagram are shown.", bars)


def _spectrum_figure(dataset: Dataset, features: Sequence[str]) -> Figure | None:
    if "spectra" not in dataset.details:
        return None
    masses = {name: float(mz) for name, mz in zip(dataset.features, dataset.feature_info["mz"], strict=True) if mz}
    return Figure(
        "spectrum",
        "Mean spectrum",
        f"The mean of all {len(dataset.samples):,} processed spectra. Ticks mark the {len(masses):,} aligned peaks, "
        "and dots the leading markers.",
        Spectrum(
            **dataset.details["spectra"]["mean_spectrum"],
            peaks=list(masses.values()),
            highlighted={name: masses[name] for name in features if name in masses},
        ),
    )
