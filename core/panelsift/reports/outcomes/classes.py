"""The report's block for two or more classes."""

from collections.abc import Mapping

from panelsift.base.wording import UNDEFINED, decimal, decimal_range, percent, percent_range, sentences
from panelsift.outcomes import Classes
from panelsift.outcomes.calls import Confusion
from panelsift.reports.charts.performance import Curve, RocCurves
from panelsift.reports.outcomes.base import Judged, OutcomeReport
from panelsift.reports.page import Block, Column, Entry, Figure, Stat, Tabulation, estimated
from panelsift.stats.intervals import Interval

_CALIBRATION = "Calibration was assessed by the Brier score, and by logistic regression of the outcome on the logit."


class ClassesReport(OutcomeReport):
    outcome = Classes

    def own_stats(self) -> list[Stat]:
        names = ["sensitivity", "specificity"] if len(self.classes) == 2 else ["accuracy"]
        return [
            estimated(name.capitalize(), percent(getattr(self.figures, name), 0), percent_range(interval, 0))
            for name in names
            for interval in [getattr(self.figures, f"{name}_ci")]
        ]

    def blocks(self) -> list[Block]:
        figures, has_two = self.figures, len(self.classes) == 2
        # Counts that are summed over repeats would only restate the sensitivity and the specificity.
        is_repeated = getattr(figures, "method", "test_set") in ("nested_cv", "cross_validation")
        scope = f"{self.scope}, summed over any repeats." if is_repeated else f"{self.scope}."
        values = figures.predictive_values
        population = f"at a prevalence of {percent(values.prevalence)}" if values else "with this mix of classes"
        return [
            self._roc(),
            self._clinical_figures() if has_two else None,
            self.calibration_figure(
                self.classes[1] if has_two else "right calls",
                f"On the dashed line, a score is a probability {population}.",
            ),
            self.decision_figure(),
            None
            if not figures.confusion or (is_repeated and has_two)
            else confusion_table(figures.confusion, self.classes, scope),
        ]

    def rows(self, figures: Judged) -> dict[str, Entry]:
        rows = {"Accuracy": share(figures.accuracy, figures.accuracy_ci)}
        if len(self.classes) == 2:
            rows["Sensitivity"] = share(figures.sensitivity, figures.sensitivity_ci)
            rows["Specificity"] = share(figures.specificity, figures.specificity_ci)
        return rows

    def methods(self) -> str:
        return sentences(
            "With more than two classes, the AUC is the mean of each class's against the rest."
            if len(self.classes) > 2
            else None,
            "The AUC has a score interval with the variance of Hanley and McNeil (1982).",
            "Shares have Wilson (1927) intervals." if self.figures.accuracy_ci else None,
            "Those of likelihood ratios are normal on the log scale, and those of predictive values follow from them."
            if self.figures.likelihood_ratios
            else None,
            _CALIBRATION,
            "Net benefit is that of Vickers and Elkin (2006)." if self.figures.decision_curve else None,
        )

    def _roc(self) -> Figure | None:
        figures = self.figures
        if figures.roc is None or figures.sensitivity is None or figures.specificity is None:
            return None
        own = Curve(name=f"The panel ({decimal(figures.auc)})", x=figures.roc.fpr, y=figures.roc.tpr, role="main")
        chart = RocCurves(curves=[own, *self.baselines], operating_point=(1 - figures.specificity, figures.sensitivity))
        is_mean = getattr(figures, "method", "test_set") != "test_set"
        caption = f"{self.scope}{', as the mean of their curves' if is_mean else ''}. The AUC is in brackets."
        return Figure("roc", "ROC curve", caption, chart)

    def _clinical_figures(self) -> Tabulation:
        figures, rows = self.figures, [("Accuracy", share(self.figures.accuracy, self.figures.accuracy_ci))]
        if values := figures.predictive_values:
            rows.append(("Positive predictive value", share(values.ppv, values.ppv_ci)))
            rows.append(("Negative predictive value", share(values.npv, values.npv_ci)))
        if ratios := figures.likelihood_ratios:
            rows.append(("Positive likelihood ratio", _ratio(ratios.positive, ratios.positive_ci)))
            rows.append(("Negative likelihood ratio", _ratio(ratios.negative, ratios.negative_ci)))
        for point in figures.specificity_at_sensitivity or ():
            rows.append((f"Specificity at {point.sensitivity:.0%} sensitivity", share(point.specificity, point.ci)))
        caption = sentences(
            f"A positive call is {self.classes[1]}.",
            f"Predictive values are at a prevalence of {percent(values.prevalence)}." if values else None,
            "The last three are at other cut-offs than the model's, found on these predictions."
            if figures.specificity_at_sensitivity
            else None,
        )
        lines = [[name, entry.text, entry.note or UNDEFINED] for name, entry in rows]
        return Tabulation("Clinical figures", caption, [Column("", "text"), Column(""), Column("95% interval")], lines)


def share(value: float | None, interval: Interval | None) -> Entry:
    return Entry(percent(value, 0), percent_range(interval, 0))


def _ratio(value: float | None, interval: Interval) -> Entry:
    return Entry(decimal(value), decimal_range(interval))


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
