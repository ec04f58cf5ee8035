"""The report of a cascade."""

from panelsift.base.wording import counted, listed, percent, percent_range, sentences, tells_apart
from panelsift.data.names import short_names
from panelsift.experiments.cascade import CascadeResult, CascadeSpec
from panelsift.reports import markers
from panelsift.reports.kinds import resampled
from panelsift.reports.methods import classifier_name, classifier_text, software_text, splits_text
from panelsift.reports.page import Column, Entry, Experiment, Page, Section, Stat, Tabulation

_MOST_STAGE_FIGURES = 6


def page(experiment: Experiment) -> Page:
    spec: CascadeSpec = experiment.spec
    result: CascadeResult = experiment.result
    estimate, stages = result.estimate, result.stages
    chosen = [[share.feature for share in resampled.most_chosen(stage.features, stage.n_features)] for stage in stages]
    names = short_names(experiment.dataset, (feature for own in chosen for feature in own))
    each = max(1, resampled.MOST_MARKERS // len(stages))
    leading = list(dict.fromkeys(feature for own in chosen for feature in own[:each]))
    f"{len(stages)}-stage classifier tells {tells_apart(result.classes)}"
    figures = [
        resampled.recurring_figure(
            f"stage-{number}", f"Features of stage {number}", stage.features, stage.n_features, names
        )
        for number, stage in enumerate(stages[:_MOST_STAGE_FIGURES], start=1)
    ]
    return Page(
        stats=[
            *resampled.accuracy_stats(estimate),
            Stat("Balanced accuracy", percent(result.balanced_accuracy.mean), "every class weighted alike"),
            Stat("Features", " + ".join(str(stage.n_features) for stage in stages), "by stage"),
        ],
        summary=[
            f"The cascade was tested on {splits_text(spec.resampling)}. From first stage to last, it called "
            f"{percent(estimate.accuracy)} of held-out samples right (95% interval {percent_range(estimate.ci)}). "
            f"Always calling the largest class would give {percent(estimate.chance)}."
        ],
        sections=[
            Section("Accuracy", [_stages(result), *resampled.performance_tables(result, "End to end")]),
            *resampled.sample_sections(experiment, result),
            Section(
                "Stability",
                [
                    *figures,
                    markers.chosen_markers_figure(experiment, leading, names),
                    resampled.running_figure(result, "End to end"),
                    *markers.data_figures(experiment.dataset, leading),
                ],
            ),
        ],
        methods=methods(experiment),
    )


def methods(experiment: Experiment) -> list[str]:
    spec = experiment.spec
    return [
        resampled.design_text(experiment),
        sentences(_procedure(spec), resampled.ACCURACY_INTERVAL, software_text(experiment)),
    ]


def _stages(result: CascadeResult) -> Tabulation:
    rows: list[list[str | Entry]] = [
        [
            str(number),
            " vs ".join(stage.classes),
            classifier_name(stage.classifier),
            str(stage.n_features),
            Entry(percent(stage.accuracy.mean), percent_range(stage.accuracy.ci)),
        ]
        for number, stage in enumerate(result.stages, start=1)
    ]
    return Tabulation(
        "Stage by stage",
        "Each stage is judged on the held-out samples that truly belong to it, with a 95% interval. "
        "The end-to-end accuracy is measured separately, and is not the product of these.",
        [
            Column("Stage", "text"),
            Column("Tells apart", "text"),
            Column("Classifier", "text"),
            Column("Features"),
            Column("Accuracy"),
        ],
        rows,
    )


def _procedure(spec: CascadeSpec) -> str:
    return sentences(
        *(
            f"Stage {number} told {' from '.join(listed(group, 'or') for group in stage.between)} by "
            f"{classifier_text(stage.classifier)}, on the first {counted(stage.n_features, 'feature')} "
            f"{resampled.SELECTIONS[stage.selection]}."
            for number, stage in enumerate(spec.stages, start=1)
        ),
        "Every stage chose its features and was fitted anew in each training set, on the samples of its own classes. "
        "A held-out sample was passed from stage to stage by their calls.",
    )
