"""The report of a locked model on a new cohort."""

from collections.abc import Mapping

from panelsift.base.wording import counted, cutoff, decimal, decimal_range, percent, sentences
from panelsift.data.names import short_names
from panelsift.experiments.model_evaluation import ModelEvaluationResult
from panelsift.prediction import model_inputs
from panelsift.reports import blocks
from panelsift.reports.charts.performance import Curve, RocCurves
from panelsift.reports.methods import AUC_INTERVAL, samples_text, scale_text, software_text
from panelsift.reports.page import Column, Experiment, Figure, Page, Section, Stat, named
from panelsift.study.design import select_study

# Past these, the scores are too timid or too bold to be read as probabilities.
_SOUND_SLOPES = (0.7, 1.4)


def page(experiment: Experiment) -> Page:
    result: ModelEvaluationResult = experiment.result
    metrics, classes = result.metrics, result.classes
    names, shown = short_names(experiment.dataset, result.features), result.features[: blocks.MOST_MARKERS]
    metrics.auc_ci is not None and metrics.auc_ci[0] > 0.5
    threshold = (
        "" if result.threshold is None else f"A score of {cutoff(result.threshold)} or more is called {classes[1]}."
    )
    return Page(
        markers=[named(feature, names) for feature in result.features] if shown == result.features else [],
        stats=[
            Stat("AUC", decimal(metrics.auc), f"95% interval {decimal_range(metrics.auc_ci)}"),
            *blocks.rate_stats(metrics, classes),
        ],
        summary=[
            sentences(
                f"A locked model of {counted(len(result.features), 'feature')} scored {counted(metrics.n, 'sample')} "
                f"that played no part in making it, and called {percent(metrics.accuracy, 0)} of them right. Nothing "
                "was refitted. An AUC of 0.5 is chance, and 1 is perfect.",
                blocks.looks_text(result.test_looks),
            ),
            _calibration_text(result),
        ],
        sections=[
            Section(
                "Performance",
                [
                    _roc(result),
                    blocks.calibration_figure(result.calibration, classes),
                    blocks.metrics_table("All figures", threshold, [(Column("New samples"), metrics)]),
                    blocks.confusion_table(metrics.confusion, classes, "The new samples."),
                ],
            ),
            Section("The markers", [_markers(experiment, names), *blocks.data_figures(experiment.dataset, shown)]),
        ],
        methods=[_methods(experiment)],
    )


def _calibration_text(result: ModelEvaluationResult) -> str:
    bins, slope = result.calibration.bins, result.calibration.slope
    if len(result.classes) > 2:
        return ""
    predicted = sum(one.n * one.predicted for one in bins) / result.metrics.n
    observed = sum(one.n * one.observed for one in bins) / result.metrics.n
    off = abs(predicted - observed) > 0.1 or (slope is not None and not _SOUND_SLOPES[0] <= slope <= _SOUND_SLOPES[1])
    return sentences(
        f"The mean score was {percent(predicted, 0)}, and {percent(observed, 0)} of samples are {result.classes[1]}.",
        None if slope is None else f"The calibration slope is {decimal(slope)}, where 1 is ideal.",
        "Do not read the scores as probabilities in this cohort." * off,
    )


def _roc(result: ModelEvaluationResult) -> Figure | None:
    metrics = result.metrics
    if metrics.roc is None or metrics.sensitivity is None or metrics.specificity is None:
        return None
    curve = Curve(name=f"The model ({decimal(metrics.auc)})", x=metrics.roc.fpr, y=metrics.roc.tpr, role="main")
    chart = RocCurves(curves=[curve], operating_point=(1 - metrics.specificity, metrics.sensitivity))
    return Figure("roc", "ROC curve", "On the new samples, with the AUC in brackets. The dashed line is chance.", chart)


def _markers(experiment: Experiment, names: Mapping[str, str]) -> Figure | None:
    if not experiment.models:
        return None
    model, study = experiment.models[0], select_study(experiment.spec, experiment.dataset)
    return blocks.markers_figure(
        study,
        model.measure(model_inputs(model, experiment.dataset)[study.rows]),
        [names[feature] for feature in model.features],
        model.preprocessing.transform,
        None,
        f"These are the first {blocks.MOST_MARKERS} by name." * (len(model.features) > blocks.MOST_MARKERS),
    )


def _methods(experiment: Experiment) -> str:
    result: ModelEvaluationResult = experiment.result
    frozen = [model.preprocessing for model in experiment.models]
    return sentences(
        samples_text(experiment, experiment.spec, result.samples),
        f"They were scored by a locked model (SHA-256 {result.model_sha256[:16]}\N{HORIZONTAL ELLIPSIS}), whose "
        "preprocessing, classifier and decision rule had been fixed on its development samples. None of those samples "
        "was among these.",
        *(scale_text(steps.transform, steps.normalize, "model's training samples") for steps in frozen),
        "Any missing value was replaced by the value that the model holds for that feature, and no batch correction "
        "was made.",
        AUC_INTERVAL,
        "Calibration was assessed by the Brier score and by logistic regression of the outcome on the score's logit.",
        software_text(experiment),
    )
