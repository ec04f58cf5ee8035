"""The report of a locked model on a new cohort."""

from collections.abc import Mapping

import numpy as np

from panelsift.base.wording import counted, cutoff, decimal, percent, sentences, signed
from panelsift.data.names import short_names
from panelsift.experiments.model_evaluation import MarkerShift, ModelEvaluationResult, ModelEvaluationSpec
from panelsift.prediction import model_inputs
from panelsift.reports import markers
from panelsift.reports.charts.performance import Point
from panelsift.reports.groups import groups_section, groups_text
from panelsift.reports.methods import SUBJECTS_ONCE, looks_text, samples_text, scale_text, software_text
from panelsift.reports.outcomes import OUTCOME_REPORTS, OutcomeReport
from panelsift.reports.outcomes.base import interval
from panelsift.reports.page import Column, Entry, Experiment, Figure, Page, Section, Tabulation, named
from panelsift.reports.participants import participants
from panelsift.study.design import select_study
from panelsift.study.study import Study

# Past these, the scores are too timid or too bold to be read as probabilities.
_SOUND_SLOPES = (0.7, 1.4)
_MOST_ROWS = 40


def page(experiment: Experiment) -> Page:
    spec: ModelEvaluationSpec = experiment.spec
    result: ModelEvaluationResult = experiment.result
    # Release 0.1.0 kept the calibration beside the metrics.
    metrics = result.metrics.model_copy(update={"calibration": result.calibration})
    report = OUTCOME_REPORTS[result.outcome](metrics, result.classes, "On the new samples")
    study, shown = select_study(spec, experiment.dataset), result.features[: markers.MOST_MARKERS]
    names = short_names(experiment.dataset, [*result.features, *(one.feature for one in result.markers)])
    covariates = [
        model.columns[position].source
        for model in experiment.models
        for position in model.positions[np.isin(model.features, model.covariates or [])]
    ]
    uncalled = {"No call": Entry(f"{result.n_no_call:,}"), "Scored": Entry(f"{metrics.n:,}")}
    overall = Point(name="All samples", value=metrics.primary, interval=interval(metrics))
    return Page(
        markers=[named(feature, names) for feature in shown] if shown == result.features else [],
        stats=report.stats(),
        summary=[
            sentences(
                f"A locked model of {counted(len(result.features), 'marker')} scored {counted(metrics.n, 'sample')} "
                "that played no part in making it. Nothing was refitted.",
                threshold_text(result.threshold, result.classes),
                looks_text(result.test_looks),
            ),
            _calibration_text(result) if spec.prevalence is None else "",
        ],
        sections=[
            Section("Performance", report.blocks()),
            groups_section(report.outcome, overall, None, None, result.subgroups),
            participants(
                study, result.samples, [*covariates, *spec.subgroups, spec.batch], uncalled if result.n_no_call else {}
            ),
            Section(
                "The markers",
                [
                    shifts_table(result.markers, names),
                    _markers(experiment, study, names),
                    *markers.data_figures(experiment.dataset, shown),
                ],
            ),
        ],
        methods=_methods(experiment, report),
    )


def threshold_text(threshold: float | None, classes: list[str]) -> str | None:
    return None if threshold is None else f"A score of {cutoff(threshold)} or more is called {classes[1]}."


def shifts_table(shifts: list[MarkerShift], names: Mapping[str, str]) -> Tabulation | None:
    ordered = sorted(shifts, key=lambda one: (not one.gone, -abs(one.shift or 0)))[:_MOST_ROWS]
    rows: list[list[str | Entry]] = [
        [
            named(one.feature, names),
            Entry(signed(one.shift, 1), strong=one.shifted),
            Entry(percent(one.missing, 0), strong=one.gone),
        ]
        for one in ordered
    ]
    caption = sentences(
        "The shift of each mean from the model's training samples, in their standard deviations. A large shift, or far "
        "more gaps than in training, is in bold. Another mix of outcomes also moves the means.",
        f"The largest {len(rows)} of {len(shifts):,} are shown." if len(rows) < len(shifts) else None,
    )
    columns = [Column("Input", "text"), Column("Shift"), Column("Missing")]
    return Tabulation("Against the training samples", caption, columns, rows) if rows else None


def _calibration_text(result: ModelEvaluationResult) -> str:
    if len(result.classes) != 2 or result.calibration is None:
        return ""
    bins, slope = result.calibration.bins, result.calibration.slope
    predicted = sum(one.n * one.predicted for one in bins) / result.metrics.n
    observed = sum(one.n * one.observed for one in bins) / result.metrics.n
    if abs(predicted - observed) <= 0.1 and (slope is None or _SOUND_SLOPES[0] <= slope <= _SOUND_SLOPES[1]):
        return ""
    return sentences(
        f"Do not read the scores as probabilities in this cohort: their mean was {percent(predicted, 0)}, and "
        f"{percent(observed, 0)} of the samples are {result.classes[1]}.",
        None if slope is None else f"The calibration slope is {decimal(slope)}, where 1 is ideal.",
    )


def _markers(experiment: Experiment, study: Study, names: Mapping[str, str]) -> Figure | None:
    if not experiment.models or not (model := experiment.models[0]).markers:
        return None
    values = model.measure(model_inputs(model, experiment.dataset, study.rows))
    return markers.markers_figure(
        study,
        values[:, np.isin(model.features, model.markers)],
        [names[feature] for feature in model.markers],
        model.preprocessing.transform,
        None,
        f"These are the first {markers.MOST_MARKERS}." if len(model.markers) > markers.MOST_MARKERS else "",
    )


def _methods(experiment: Experiment, report: OutcomeReport) -> list[str]:
    result: ModelEvaluationResult = experiment.result
    frozen = [model.preprocessing for model in experiment.models]
    scoring = sentences(
        samples_text(experiment, experiment.spec, result.samples),
        f"They were scored by a locked model (SHA-256 {result.model_sha256[:16]}\N{HORIZONTAL ELLIPSIS}), whose "
        "preprocessing, weights and decision rule had been fixed on its development samples. None of those samples "
        "was recognised among these.",
        *(scale_text(steps.transform, steps.normalize, "model's training samples") for steps in frozen),
        "Any missing value was replaced by the value that the model holds for that feature, and no batch correction "
        "was made.",
        "Samples that lacked too much of the panel got no call, and were left out." if result.n_no_call else None,
    )
    measures = sentences(SUBJECTS_ONCE, report.methods(), groups_text(result.subgroups), software_text(experiment))
    return [scoring, measures]
