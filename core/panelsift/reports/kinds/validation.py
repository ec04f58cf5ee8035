"""The report of a cross-validation."""

from collections.abc import Sequence

from panelsift.base.wording import (
    counted,
    decimal,
    decimal_range,
    listed,
    percent,
    percent_range,
    sentences,
    signed,
    signed_range,
)
from panelsift.data.names import short_names
from panelsift.experiments.cross_validation import CrossValidationResult
from panelsift.experiments.validation import results
from panelsift.experiments.validation.grid import CrossValidationSpec
from panelsift.reports import markers
from panelsift.reports.charts.performance import Curve, Trends
from panelsift.reports.kinds import resampled
from panelsift.reports.methods import PAIRED, classifier_name, classifier_text, software_text, splits_text
from panelsift.reports.page import Column, Entry, Experiment, Figure, Page, Section, Stat, Tabulation, estimated

_MOST_LINES = 10
_MOST_COLUMNS = 10
_MOST_ROWS = 120

# A row of the table of accuracies: its name, and its cells by feature count.
Series = dict[str, dict[int, results.Cell]]


def page(experiment: Experiment) -> Page:
    spec: CrossValidationSpec = experiment.spec
    result: CrossValidationResult = experiment.result
    # Of several pairs the hardest is shown in detail, since the easiest would flatter the rest.
    shown = _hardest(result).estimate if _has_pairs(result) else result.estimate
    best = result.cells[shown.cell or 0]
    scope = f"{classifier_name(best.classifier, spec.classifiers)} on {counted(best.n_features, 'feature')}"
    if _has_pairs(result):
        scope += f", for the hardest pair, {_pair(best.classes)}"
    # The strongest features are in every long list, so only the shortest one tells them apart.
    fewest = min(cell.n_features for cell in result.cells)
    recurring = [share.feature for share in resampled.most_chosen(result.features, fewest)]
    names, series = short_names(experiment.dataset, recurring), _series(spec, result)
    picked = " (the best setting, so a little flattered)" if _n_settings(result) > 1 else ""
    return Page(
        stats=_stats(result, best),
        summary=_summary(spec, result, best, scope),
        sections=[
            Section(
                "Accuracy",
                [
                    _pairs(spec, result),
                    _trends(series, result),
                    resampled.running_figure(best, scope),
                    _accuracies(series, result),
                    _added_values(series, result),
                ],
            ),
            Section(
                "Where the errors fall", [*resampled.performance_tables(best, f"{scope}{picked}"), _concordance(result)]
            ),
            *resampled.sample_sections(experiment, best),
            Section(
                "The features that recur",
                [
                    resampled.recurring_figure("stability", "Feature stability", result.features, fewest, names),
                    markers.chosen_markers_figure(experiment, recurring[: resampled.MOST_MARKERS], names),
                    *markers.data_figures(experiment.dataset, recurring),
                ],
            ),
        ],
        methods=methods(experiment),
    )


def methods(experiment: Experiment) -> list[str]:
    spec, result = experiment.spec, experiment.result
    return [resampled.design_text(experiment), sentences(_procedure(spec, result), software_text(experiment))]


def _has_pairs(result: CrossValidationResult) -> bool:
    return len(result.comparisons) > 1


def _hardest(result: CrossValidationResult) -> results.Comparison:
    return min(result.comparisons, key=lambda pair: pair.estimate.accuracy)


def _n_settings(result: CrossValidationResult) -> int:
    return len(result.cells) // max(1, len(result.comparisons))


def _winners(result: CrossValidationResult) -> list[results.Cell]:
    estimates = [pair.estimate for pair in result.comparisons] or [result.estimate]
    return [result.cells[estimate.cell or 0] for estimate in estimates]


def _pair(classes: Sequence[str]) -> str:
    return " vs ".join(classes)


def _stats(result: CrossValidationResult, best: results.Cell) -> list[Stat]:
    samples = Stat("Samples", f"{result.samples.used:,}", f"from {counted(result.samples.subjects, 'subject')}")
    if _has_pairs(result):
        estimate, hardest = result.estimate, _hardest(result)
        return [
            estimated("Mean over pairs", percent(estimate.accuracy), percent_range(estimate.ci)),
            Stat("Chance", percent(estimate.chance), "always calling a pair's larger class"),
            Stat("Hardest pair", percent(hardest.estimate.accuracy), _pair(hardest.classes)),
            samples,
        ]
    stats = resampled.accuracy_stats(result.estimate)
    if len(result.cells) > 1:
        stats.append(Stat("Best setting", percent(best.accuracy.mean), "a selection score"))
    elif best.auc:
        stats.append(estimated("AUC", decimal(best.auc.mean), decimal_range(best.auc.ci)))
    if added := result.baselines.get("covariates_only"):
        return [*stats, estimated("AUC added to the covariates", signed(added.lead), signed_range(added.lead_ci))]
    return [*stats, samples]


def _summary(spec: CrossValidationSpec, result: CrossValidationResult, best: results.Cell, scope: str) -> list[str]:
    estimate, splits = result.estimate, splits_text(spec.resampling)
    expected = f"{percent(estimate.accuracy)} (95% interval {percent_range(estimate.ci)})"
    if _has_pairs(result):
        found = (
            f"{len(result.comparisons):,} pairs of classes were tested on the same {splits}. Averaged over the pairs, "
            f"expect {expected} on new subjects. That is not the accuracy of telling all classes apart, and pairs "
            "differ: quote a pair's own figure for that pair."
        )
    elif len(result.cells) == 1:
        found = f"{scope} was tested on {splits}. It called {expected} of held-out samples right."
    else:
        found = (
            f"{len(result.cells):,} settings were tested on the same {splits}. The most accurate was {scope}, at "
            f"{percent(best.accuracy.mean)}. Allowing for the luck in picking a winner, "
            f"expect {expected} on new subjects."
        )
    return [
        f"{found} Always calling the largest class would give {percent(estimate.chance)}.",
        "Features were chosen anew in every training set, so the accuracy is that of the procedure, not of one list.",
    ]


def _series(spec: CrossValidationSpec, result: CrossValidationResult) -> Series:
    series: Series = {}
    for cell in result.cells:
        parts = [_pair(cell.classes)] if _has_pairs(result) else []
        if not parts or len(spec.classifiers) > 1:
            parts.append(classifier_name(cell.classifier, spec.classifiers))
        series.setdefault(", ".join(parts), {})[cell.n_features] = cell
    return {name: dict(sorted(cells.items())) for name, cells in series.items()}


def _trends(series: Series, result: CrossValidationResult) -> Figure:
    shown, remark = list(series), ""
    if _has_pairs(result) and len(series) > len(result.comparisons):
        winners = _winners(result)
        shown = [name for name in shown if any(series[name][cell.n_features] is cell for cell in winners)]
        remark = "Each pair is shown with its best classifier."
    if len(shown) > _MOST_LINES:
        shown = sorted(shown, key=lambda name: -max(cell.accuracy.mean for cell in series[name].values()))[:_MOST_LINES]
        remark = sentences(remark, f"Only the {_MOST_LINES} most accurate lines are drawn.")
    curves = [
        Curve(name=name, x=[*series[name]], y=[cell.accuracy.mean for cell in series[name].values()]) for name in shown
    ]
    low, high = result.estimate.ci
    caption = (
        f"Means over the same held-out sets. The axis does not start at zero: the estimate's 95% interval is "
        f"{100 * (high - low):.0f} points wide, so small differences mean little."
    )
    return Figure("accuracy", "Accuracy by number of features", sentences(caption, remark), Trends(curves=curves))


def _accuracies(series: Series, result: CrossValidationResult) -> Tabulation:
    every, winners = list(next(iter(series.values()))), _winners(result)
    counts = sorted({*every[:: -(-len(every) // _MOST_COLUMNS)], *(cell.n_features for cell in winners[:3])})
    highest = "Each pair's highest" if _has_pairs(result) else "The highest"
    rows: list[list[str | Entry]] = [
        [name, *(_accuracy_cell(cells[count], winners) for count in counts)]
        for name, cells in list(series.items())[:_MOST_ROWS]
    ]
    caption = sentences(
        "By number of features: the mean, with the standard deviation over repeats in points.",
        f"{highest}, in bold, is a selection score." if _n_settings(result) > 1 else None,
        "The result's JSON has the settings that are not shown."
        if counts != every or len(rows) < len(series)
        else None,
    )
    return Tabulation(
        "Accuracy of every setting", caption, [Column("", "text"), *(Column(str(count)) for count in counts)], rows
    )


def _accuracy_cell(cell: results.Cell, winners: list[results.Cell]) -> Entry:
    spread = "" if cell.accuracy.sd is None else f"SD {100 * cell.accuracy.sd:.1f}"
    return Entry(percent(cell.accuracy.mean), spread, strong=any(cell is best for best in winners))


def _added_values(series: Series, result: CrossValidationResult) -> Tabulation | None:
    counts = list(next(iter(series.values())))
    counts = counts[:: -(-len(counts) // _MOST_COLUMNS)]
    rows: list[list[str | Entry]] = [
        [
            name,
            *(
                Entry(signed(added.lead), signed_range(added.lead_ci))
                for count in counts
                if (added := cells[count].added_value)
            ),
        ]
        for name, cells in list(series.items())[:_MOST_ROWS]
        if cells[counts[0]].added_value
    ]
    alone = result.baselines.get("covariates_only")
    caption = sentences(
        "By number of features: the gain in AUC over the covariates alone, with its paired 95% interval.",
        f"They have an AUC of {decimal(alone.auc)} ({decimal_range(alone.ci)})." if alone else None,
        "The gain at the top of the page is that of the most accurate setting, and so a little flattered."
        if alone and len(result.cells) > 1
        else None,
    )
    columns = [Column("", "text"), *(Column(str(count)) for count in counts)]
    return Tabulation("Added value", caption, columns, rows) if rows else None


def _pairs(spec: CrossValidationSpec, result: CrossValidationResult) -> Tabulation | None:
    if not _has_pairs(result):
        return None
    rows: list[list[str | Entry]] = []
    for pair in result.comparisons[:_MOST_ROWS]:
        estimate, cell = pair.estimate, result.cells[pair.estimate.cell or 0]
        setting = f"{classifier_name(cell.classifier, spec.classifiers)}, {counted(cell.n_features, 'feature')}"
        accuracy = Entry(percent(estimate.accuracy), percent_range(estimate.ci))
        rows.append([_pair(pair.classes), accuracy, percent(estimate.chance), setting])
    caption = sentences(
        "With 95% intervals, and corrected for picking each pair's best setting.",
        f"The result's JSON has all {len(result.comparisons):,} pairs."
        if len(rows) < len(result.comparisons)
        else None,
    )
    columns = [Column("Pair", "text"), Column("Expected accuracy"), Column("Chance"), Column("Best setting", "text")]
    return Tabulation("Each pair of classes", caption, columns, rows)


def _concordance(result: CrossValidationResult) -> Tabulation | None:
    rows = [[count, percent(one.all_correct), percent(one.all_agree)] for count, one in result.concordance.items()]
    caption = (
        "Every classifier fitted on all samples and applied to those same samples. This is no estimate of accuracy."
    )
    columns = [Column("Features", "text"), Column("All are right"), Column("All agree")]
    return Tabulation("Concordance", caption, columns, rows[:_MOST_ROWS]) if rows else None


def _procedure(spec: CrossValidationSpec, result: CrossValidationResult) -> str:
    counts = listed(map(str, sorted(spec.feature_counts or [])), "or")
    return sentences(
        "Every pair of classes was compared separately, and the pairs' estimates and intervals were averaged."
        if _has_pairs(result)
        else None,
        f"In each training set, features were {resampled.SELECTIONS[spec.selection]}, and the first {counts} were "
        f"given to {'; '.join(map(classifier_text, spec.classifiers))}.",
        f"The estimate was corrected for picking the best of {_n_settings(result):,} settings, by nested "
        "cross-validation: each outer fold of subjects was scored by the setting that was best without it."
        if _n_settings(result) > 1
        else None,
        resampled.ACCURACY_INTERVAL,
        f"The covariates alone were judged on the same splits. {PAIRED}" if result.baselines else None,
    )
