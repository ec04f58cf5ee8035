"""What the report of every outcome offers, and the figures that several share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from panelsift.base.wording import decimal, decimal_range, sentences, signed
from panelsift.evaluation.figures import Estimate, Metrics
from panelsift.outcomes import Outcome
from panelsift.reports.charts.performance import Curve
from panelsift.reports.charts.risks import CalibrationPlot, NetBenefit
from panelsift.reports.page import Block, Column, Entry, Figure, Stat, Tabulation, estimated

Judged = Estimate | Metrics


@dataclass(frozen=True)
class OutcomeReport(ABC):
    """How predictions of unseen samples did. A search, an evaluation and an update all show it."""

    outcome: ClassVar[type[Outcome]]
    figures: Judged
    classes: list[str]
    # Says which predictions these are, such as "On the test set".
    scope: str
    # ROC curves to draw beside that of `figures`.
    baselines: Sequence[Curve] = ()

    def stats(self) -> list[Stat]:
        primary = estimated(
            self.outcome.metric_name, decimal(self.figures.primary), decimal_range(interval(self.figures))
        )
        return [primary, *self.own_stats()]

    @abstractmethod
    def own_stats(self) -> list[Stat]:
        """Those that follow the primary metric at the top of the page."""

    @abstractmethod
    def blocks(self) -> list[Block]: ...

    @abstractmethod
    def rows(self, figures: Judged) -> dict[str, Entry]:
        """This outcome's own lines in a table of figures."""

    @abstractmethod
    def methods(self) -> str:
        """How the figures and their intervals are defined."""

    def side_by_side(self, title: str, caption: str, parts: Sequence[tuple[Column, Judged]]) -> Tabulation:
        """A selection score gets no interval, which would not hold."""
        by_part = [
            {
                "Samples": Entry(f"{figures.n:,}"),
                self.outcome.metric_name: Entry(decimal(figures.primary), decimal_range(interval(figures))),
                **self.rows(figures),
            }
            for _, figures in parts
        ]
        rows: list[list[str | Entry]] = [[name] for name in by_part[0]]
        for (column, _), entries in zip(parts, by_part, strict=True):
            for row, entry in zip(rows, entries.values(), strict=True):
                row.append(entry.text if column.holds == "selection" else entry)
        return Tabulation(title, caption, [Column("", "text"), *(column for column, _ in parts)], rows)

    def calibration_figure(self, happened: str, remark: str) -> Figure | None:
        if (calibration := self.figures.calibration) is None:
            return None
        bins, offset = calibration.bins, calibration.in_the_large
        bands = [one.observed_ci for one in bins if one.observed_ci]
        caption = sentences(
            f"Samples are grouped by their prediction{', and the band is a 95% interval' if bands else ''}. {remark}",
            f"Brier score {decimal(calibration.brier, 3)}.",
            None if calibration.slope is None else f"Slope {decimal(calibration.slope)}, where 1 is ideal.",
            None if offset is None else f"Calibration-in-the-large {signed(offset)}; above 0, predictions are too low.",
        )
        chart = CalibrationPlot(
            outcome=happened,
            predicted=[one.predicted for one in bins],
            observed=[one.observed for one in bins],
            observed_ci=bands or None,
            n=[one.n for one in bins],
        )
        return Figure("calibration", "Calibration", caption, chart)

    def decision_figure(self) -> Figure | None:
        if (curve := self.figures.decision_curve) is None:
            return None
        caption = (
            "Net benefit counts true positives for each person tested, less false positives weighted by the odds of "
            "the threshold. The model helps at the thresholds where its line is above both others."
        )
        return Figure("decision", "Decision curve", caption, NetBenefit(**dict(curve)))


def interval(figures: Judged) -> Sequence[float] | None:
    """Release 0.1.0 stored it under the AUC's name alone."""
    return figures.ci or getattr(figures, "auc_ci", None)
