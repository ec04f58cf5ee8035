"""What the reports of a cross-validation and of a cascade share."""

from collections.abc import Mapping, Sequence

import numpy as np

from panelsift.base.wording import percent, percent_range, sentences
from panelsift.experiments.validation.results import AccuracyEstimate, FeatureShare, Performance
from panelsift.outcomes import Classes
from panelsift.reports.charts.features import Bars
from panelsift.reports.charts.performance import Point, RunningAccuracy
from panelsift.reports.groups import groups_section, groups_text
from panelsift.reports.methods import covariates_text, preprocessing_text, samples_text, splits_text
from panelsift.reports.outcomes.classes import confusion_table
from panelsift.reports.page import Column, Experiment, Figure, Section, Stat, Tabulation, estimated
from panelsift.reports.participants import participants

MOST_BARS = 14
MOST_MARKERS = 6
SELECTIONS = {
    "anova": "ranked by the F statistic of a one-way analysis of variance",
    "pairwise_union": "taken in turn from the F-statistic rankings of every pair of classes",
}
ACCURACY_INTERVAL = (
    "An inconclusive call counted as an error. Intervals for accuracy are 95% Wilson intervals, on a number of "
    "subjects that was reduced to allow for the overlap between splits."
)


def accuracy_stats(estimate: AccuracyEstimate) -> list[Stat]:
    return [
        estimated("Expected accuracy", percent(estimate.accuracy), percent_range(estimate.ci)),
        Stat("Chance", percent(estimate.chance), "always calling the largest class"),
    ]


def design_text(experiment: Experiment) -> str:
    spec = experiment.spec
    return sentences(
        samples_text(experiment, spec, experiment.result.samples),
        f"Accuracy was estimated from {splits_text(spec.resampling)}.",
        "All samples of a subject stayed on one side of every split." if spec.subject else None,
        preprocessing_text(spec.preprocessing),
        covariates_text(spec.covariates),
        groups_text(experiment.result.subgroups),
    )


def sample_sections(experiment: Experiment, shown: Performance) -> list[Section]:
    """The held-out groups and subgroups of the `shown` predictions, and the participants."""
    spec, result, auc = experiment.spec, experiment.result, shown.auc
    by, columns = spec.resampling.by, [*spec.covariates, *spec.subgroups, spec.resampling.by, spec.batch]
    overall = Point(name="All samples", value=auc.mean, interval=auc.ci) if auc else None
    return [
        groups_section(Classes, overall, by, result.estimate.by_group, result.subgroups),
        participants(spec.study(experiment.dataset), result.samples, columns),
    ]


def performance_tables(performance: Performance, scope: str) -> list[Tabulation]:
    rows = [
        [name, percent(rates.sensitivity), percent(rates.specificity), percent(rates.precision)]
        for name, rates in performance.per_class.items()
    ]
    ruled_out = performance.ruled_out
    caption = sentences(
        "Each class against all the others.",
        f"{percent(performance.inconclusive)} of calls were inconclusive, and count as errors."
        if performance.inconclusive
        else None,
        f"Of those, {ruled_out.calls:,} still ruled out a class, {ruled_out.wrongly:,} wrongly."
        if ruled_out.calls
        else None,
    )
    columns = [Column("Class", "text"), Column("Sensitivity"), Column("Specificity"), Column("Precision")]
    return [
        confusion_table(performance.confusion, performance.classes, f"{scope}, summed over all held-out sets."),
        Tabulation("By class", caption, columns, rows),
    ]


def running_figure(performance: Performance, scope: str) -> Figure | None:
    accuracy = np.array(performance.accuracy_by_repeat)
    if len(accuracy) < 3:
        return None
    n = np.arange(1, len(accuracy) + 1)
    mean = accuracy.cumsum() / n
    variance = np.maximum((accuracy**2).cumsum() - n * mean**2, 0)[1:] / n[:-1]
    return Figure(
        "repeats",
        "Accuracy over repeats",
        f"{scope}. Dots are single repeats. Level lines show that there were repeats enough. The splits overlap, so "
        "their standard deviation (SD) is not a standard error.",
        RunningAccuracy(accuracy=accuracy.tolist(), mean=mean.tolist(), sd=[None, *np.sqrt(variance).tolist()]),
    )


def recurring_figure(
    name: str, title: str, shares: Sequence[FeatureShare], count: int, names: Mapping[str, str]
) -> Figure:
    shown = most_chosen(shares, count)
    values = [share.by_count[str(count)] for share in shown]
    return Figure(
        name,
        title,
        f"The {len(shown)} features that were most often among the {count} chosen in a training set. "
        "Those chosen at least nine times in ten are dark.",
        Bars(
            x_label="Share of training sets",
            names=[names[share.feature] for share in shown],
            values=values,
            highlighted=[value >= 0.9 for value in values],
        ),
    )


def most_chosen(shares: Sequence[FeatureShare], count: int) -> list[FeatureShare]:
    chosen = (share for share in shares if share.by_count[str(count)])
    return sorted(chosen, key=lambda share: (-share.by_count[str(count)], share.mean_rank))[:MOST_BARS]
