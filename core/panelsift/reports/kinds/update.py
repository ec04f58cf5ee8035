"""The report of a locked panel that was fitted to new samples."""

from panelsift.base.wording import counted, listed, sentences
from panelsift.data.names import short_names
from panelsift.experiments.model_update import ModelUpdateResult, ModelUpdateSpec
from panelsift.reports import markers
from panelsift.reports.charts.performance import Point
from panelsift.reports.groups import groups_section, groups_text
from panelsift.reports.kinds.evaluation import shifts_table, threshold_text
from panelsift.reports.methods import (
    OVERLAP,
    SUBJECTS_ONCE,
    impute_text,
    prevalence_text,
    regression_text,
    samples_text,
    scale_text,
    software_text,
    splits_text,
    threshold_rule_text,
)
from panelsift.reports.outcomes import OUTCOME_REPORTS, OutcomeReport
from panelsift.reports.outcomes.base import Judged
from panelsift.reports.page import Column, Experiment, Page, Section, Tabulation, named
from panelsift.reports.participants import participants
from panelsift.study.design import select_study

_KEPT = {
    "threshold": "Its weights and calibration were kept, and only its threshold was set anew.",
    "calibration": "Its weights were kept, and its score was calibrated anew.",
    "weights": "Only its choice of markers was kept, and all else was fitted anew.",
}


def page(experiment: Experiment) -> Page:
    spec: ModelUpdateSpec = experiment.spec
    result: ModelUpdateResult = experiment.result
    estimate, by = result.estimate, spec.resampling.by if spec.resampling else None
    report = OUTCOME_REPORTS[result.outcome](estimate, result.classes, "On the held-out folds")
    names = short_names(experiment.dataset, [*result.features, *(one.feature for one in result.markers)])
    overall = Point(name="All samples", value=estimate.primary, interval=estimate.ci)
    return Page(
        markers=[named(name, names) for name in result.features]
        if len(result.features) <= markers.MOST_MARKERS
        else [],
        stats=report.stats(),
        summary=[
            sentences(
                f"A locked model was updated on {counted(result.samples.used, 'new sample')}.",
                _KEPT[result.update],
                threshold_text(result.threshold, result.classes),
                "The figures are cross-validated on those samples. Lock this experiment to use the new model.",
            )
        ],
        sections=[
            Section("What changed", [_before_and_after(result, report), shifts_table(result.markers, names)]),
            Section("The updated model", report.blocks()),
            groups_section(report.outcome, overall, by, estimate.by_group, result.subgroups),
            participants(select_study(spec, experiment.dataset), result.samples, [by, *spec.subgroups, spec.batch]),
        ],
        methods=_methods(experiment, report),
    )


def _before_and_after(result: ModelUpdateResult, report: OutcomeReport) -> Tabulation | None:
    if result.before is None:
        return None
    caption = "With 95% intervals. The unchanged model scored every sample; the update is judged on held-out folds."
    parts: list[tuple[Column, Judged]] = [(Column("Unchanged"), result.before), (Column("Updated"), result.estimate)]
    return report.side_by_side("Before and after", caption, parts)


def _methods(experiment: Experiment, report: OutcomeReport) -> list[str]:
    spec: ModelUpdateSpec = experiment.spec
    result: ModelUpdateResult = experiment.result
    assert spec.resampling
    regression, steps = regression_text(result.outcome, result.classes), spec.preprocessing
    refitting = {
        "threshold": "Its weights and calibration were kept.",
        "calibration": f"Its weights were kept, and the outcome was fitted to its score by {regression}.",
        "weights": sentences(
            None if steps.transform == "auto" else scale_text(steps.transform, steps.normalize, "training samples"),
            impute_text(steps),
            f"The markers and any covariates were scaled as in that model, and weighted anew by {regression}.",
        ),
    }
    renamed = listed(f"{old} was read from {new}" for old, new in spec.rename.items())
    updating = sentences(
        samples_text(experiment, spec, result.samples),
        f"We updated a locked model (SHA-256 {result.parent_sha256[:16]}\N{HORIZONTAL ELLIPSIS}) on them.",
        f"Of its inputs, {renamed}." if renamed else None,
        "Markers in other units were brought onto the model's scale by their mean and spread in these samples."
        if any(warning.code == "markers_rescaled" for warning in result.warnings)
        else None,
        refitting[result.update],
        None if result.update == "threshold" else prevalence_text(spec.prevalence),
        threshold_rule_text(spec.threshold, result.threshold) if spec.threshold else None,
    )
    estimating = f"The update was repeated in each training set of {splits_text(spec.resampling)}."
    measures = [SUBJECTS_ONCE, OVERLAP, report.methods(), groups_text(result.subgroups)]
    return [updating, sentences(estimating, *measures, software_text(experiment))]
