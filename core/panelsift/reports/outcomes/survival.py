"""The report's block for the time to an event."""

from collections.abc import Mapping

from panelsift.base.wording import amount, decimal, probability, sentences
from panelsift.learners.cox import Hazards
from panelsift.outcomes.survival import Survival
from panelsift.reports.charts.risks import KaplanMeier
from panelsift.reports.outcomes.base import Judged, OutcomeReport
from panelsift.reports.page import Block, Column, Entry, Figure, Stat, Tabulation, named

_SUSPECT = 0.05


class SurvivalReport(OutcomeReport):
    outcome = Survival

    def own_stats(self) -> list[Stat]:
        figures = self.figures
        return [
            Stat("AUC at the horizon", decimal(figures.auc_at_horizon), f"events by time {figures.horizon:g}"),
            Stat("Events", f"{figures.events:,}", f"in {figures.n:,} samples"),
        ]

    def blocks(self) -> list[Block]:
        horizon = self.figures.horizon
        remark = f"On the dashed line, a risk is the chance of the event by time {horizon:g}."
        return [self._kaplan_meier(), self.calibration_figure(f"event by {horizon:g}", remark), self.decision_figure()]

    def rows(self, figures: Judged) -> dict[str, Entry]:
        return {"Events": Entry(f"{figures.events:,}"), "AUC at the horizon": Entry(decimal(figures.auc_at_horizon))}

    def methods(self) -> str:
        return (
            "Discrimination is Harrell's C-index (1982), with a Wilson interval on the number of independent pairs "
            f"that would give its standard error. The AUC and calibration at time {self.figures.horizon:g} weight "
            "samples by the inverse chance of not being censored (Uno et al. 2007). Net benefit is that of Vickers and "
            "Elkin (2006), at the same time. Kaplan-Meier curves are of thirds of the predicted risk."
        )

    def _kaplan_meier(self) -> Figure | None:
        if not (groups := self.figures.kaplan_meier) or self.figures.horizon is None:
            return None
        caption = (
            "Thirds of the samples, by the risk that a model which had not seen them gave. The dotted line is the "
            "horizon, and the rows below count those still at risk."
        )
        chart = KaplanMeier(groups=groups, horizon=self.figures.horizon)
        return Figure("kaplan-meier", "Kaplan-Meier curves by risk group", caption, chart)


def hazards_table(hazards: Hazards, names: Mapping[str, str]) -> Tabulation:
    rows: list[list[str | Entry]] = [
        [
            named(one.feature, names),
            f"{amount(one.hazard_ratio)} ({amount(one.ci[0])} to {amount(one.ci[1])})",
            probability(one.proportional_p_value),
        ]
        for one in hazards.ratios
    ]
    p_value = hazards.proportional_p_value
    caption = sentences(
        "These samples chose the markers, so the ratios are too far from 1 and their intervals "
        "too narrow. Each is from one Cox model of all the terms, for a standard deviation on the model's scale, or "
        "between the two values of a term that has only two.",
        f"The test of proportional hazards (Grambsch and Therneau 1994) gives p = {probability(p_value)} overall:",
        "some ratio seems to change with time, so read each as an average."
        if p_value < _SUSPECT
        else "no sign of drift.",
    )
    columns = [
        Column("Term", "text"),
        Column("Hazard ratio", "selection", "flattered by selection"),
        Column("p for drift"),
    ]
    return Tabulation("Hazard ratios", caption, columns, rows)
