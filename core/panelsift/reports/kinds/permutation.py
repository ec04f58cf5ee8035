"""The report of a permutation test."""

from collections.abc import Sequence

import numpy as np

from panelsift.base.schema import Floats
from panelsift.base.wording import counted, decimal, percent, probability, sentences
from panelsift.experiments.headlines import permuted_procedure
from panelsift.experiments.permutation_test import PermutationOutcome, PermutationTestResult
from panelsift.learners import Classifier
from panelsift.reports.charts.performance import Histogram
from panelsift.reports.kinds import cascade, search_text, validation
from panelsift.reports.methods import classifier_name, software_text
from panelsift.reports.page import Column, Entry, Experiment, Figure, Page, Section, Stat, Tabulation

_PARENTS = {"cascade": cascade.methods, "cross_validation": validation.methods, "panel_search": search_text.methods}
_MOST_FIGURES = 6
_MOST_ROWS = 200
_STATISTICS = {
    "accuracy": "cross-validated accuracy",
    "squared_separation": "squared distance between the classes",
    "explained_variance": "explained share of the outcome",
    "negative_log_loss": "negative held-out log loss",
}


def page(experiment: Experiment) -> Page:
    result: PermutationTestResult = experiment.result
    ranked = sorted(result.tests, key=lambda test: -test.observed)
    best, several = ranked[0], len(ranked) > 1
    p_value, statistic = probability(best.adjusted_p_value), _statistic(best)
    subject = permuted_procedure(result)
    # With pairs of classes, the best setting of each pair; otherwise the best of all.
    winners = {tuple(test.classes or ()): test.cell for test in reversed(ranked)}
    drawn = [test for test in ranked if test.cell in winners.values()][:_MOST_FIGURES]
    among = [test.classifier for test in ranked if test.classifier]
    titles = {test.cell: _setting(test, among, len(drawn) > 1) for test in ranked[:_MOST_ROWS] + drawn}
    parent = experiment.parent
    return Page(
        stats=[
            Stat("Adjusted p" if several else "p", p_value, f"from {counted(result.permutations, 'permutation')}"),
            Stat("Observed", _value(best, best.observed), "a selection score" if _chose(result) else statistic),
            Stat("Shuffled, median", _value(best, best.null.median)),
            Stat("Shuffled, highest", _value(best, best.null.max)),
        ],
        summary=[
            sentences(
                f"The whole procedure, choice of features included, was run {counted(result.permutations, 'time')} "
                f"on shuffled data. On the true data, the {subject}'s {statistic} was "
                f"{_value(best, best.observed)}; 95% of the shuffles reached at most {_value(best, best.null.p95)}.",
                f"The p-value allows for having tried {len(ranked):,} settings." if several else None,
                f"The smallest p that this test could give is {probability(1 / (result.permutations + 1))}.",
            ),
            "A small p-value makes luck an unlikely explanation. It does not rule out bias: if samples with "
            "different outcomes were collected, stored or measured differently, shuffling removes that too.",
        ],
        sections=[
            Section(
                "Against shuffled data",
                [
                    *(_null(number, test, titles[test.cell]) for number, test in enumerate(drawn, start=1)),
                    _tests(ranked, titles, _chose(result)),
                ],
            )
        ],
        methods=[
            *(_PARENTS[parent.spec.kind](parent) if parent else ()),
            sentences(_procedure(experiment, statistic), software_text(experiment)),
        ],
    )


def _chose(result: PermutationTestResult) -> bool:
    return len(result.tests) > 1 or result.experiment_kind == "panel_search"


def _statistic(test: PermutationOutcome) -> str:
    return _STATISTICS.get(test.statistic, test.statistic.replace("_", " "))


def _value(test: PermutationOutcome, value: float) -> str:
    return percent(value) if test.statistic == "accuracy" else decimal(value, 3)


def _setting(test: PermutationOutcome, among: Sequence[Classifier], with_classes: bool) -> str:
    if test.classifier is None or test.n_features is None:
        return "The whole procedure"
    parts = [" vs ".join(test.classes or ())] if with_classes else []
    return ", ".join([*parts, classifier_name(test.classifier, among), counted(test.n_features, "feature")])


def _null(number: int, test: PermutationOutcome, title: str) -> Figure:
    values = np.array(test.null.values)
    counts, edges = np.histogram(values, _edges(values, test.observed))
    return Figure(
        "null" if number == 1 else f"null-{number}",
        title,
        f"The null distribution over {counted(len(values), 'permutation')}. The line is the value on the true data.",
        Histogram(
            x_label=_statistic(test).capitalize(),
            y_label="Permutations",
            edges=edges.tolist(),
            counts=counts.tolist(),
            observed=test.observed,
        ),
    )


def _edges(values: Floats, observed: float) -> Floats:
    """Accuracies come in steps, and bars that span unequal numbers of steps would look jagged."""
    steps = np.diff(np.unique(values.round(9)))
    width = max(np.ptp(values) / min(25, np.sqrt(len(values))), np.ptp([*values, observed]) / 120) or 0.01
    step = steps.min() if len(steps) else width
    width = step * np.ceil(width / step)
    return values.min() - step / 2 + width * np.arange(np.floor((np.ptp(values) + step / 2) / width) + 2)


def _tests(ranked: list[PermutationOutcome], titles: dict[int | None, str], chose: bool) -> Tabulation:
    rows: list[list[str | Entry]] = [
        [
            titles[test.cell],
            *(_value(test, value) for value in (test.observed, test.null.median, test.null.p95, test.null.max)),
            probability(test.p_value),
            probability(test.adjusted_p_value),
        ]
        for test in ranked[:_MOST_ROWS]
    ]
    headings = ["Null median", "Null 95%", "Null highest", "p", "Adjusted p"]
    caption = sentences(
        f"The {_statistic(ranked[0])}. The adjusted p compares it with the best of all settings in each permutation.",
        f"The best {len(rows)} of {len(ranked):,} are shown." if len(rows) < len(ranked) else None,
    )
    columns = [Column("", "text"), Column("Observed", "selection" if chose else "number"), *map(Column, headings)]
    return Tabulation("Every test", caption, columns, rows)


def _procedure(experiment: Experiment, statistic: str) -> str:
    result: PermutationTestResult = experiment.result
    spec = experiment.parent.spec if experiment.parent else None
    permuted = "the outcomes" if getattr(spec, "outcome", None) else "the labels"
    if getattr(spec, "covariates", None):
        permuted = "the markers' residuals from the covariates (Freedman and Lane 1983)"
    return sentences(
        f"To test significance, {permuted} were permuted {counted(result.permutations, 'time')}, and feature selection "
        f"and fitting were repeated in full each time. The statistic was the {statistic}"
        f"{' for the winning panel' if result.experiment_kind == 'panel_search' else ''}.",
        "Only development samples were permuted, within each cohort, and no test sample was used."
        if getattr(spec, "split", None)
        else None,
        "A subject's replicates moved together; where a subject had several outcomes, these were exchanged within it."
        if spec and spec.subject
        else None,
        f"Samples were exchanged only within each value of \u201c{spec.batch}\u201d." if spec and spec.batch else None,
        "The p-value is (b + 1) / (B + 1), where b of the B permutations did at least as well as the true data.",
        "It was adjusted across settings by the maximum statistic." if len(result.tests) > 1 else None,
    )
