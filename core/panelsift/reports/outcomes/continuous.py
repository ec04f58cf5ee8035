"""The report's block for a number."""

from panelsift.base.wording import amount
from panelsift.outcomes.continuous import Continuous
from panelsift.reports.charts.performance import Predictions
from panelsift.reports.outcomes.base import Judged, OutcomeReport
from panelsift.reports.page import Block, Entry, Figure, Stat


class NumberReport(OutcomeReport):
    outcome = Continuous

    def own_stats(self) -> list[Stat]:
        return [Stat(name, entry.text, "in the outcome's units") for name, entry in self.rows(self.figures).items()]

    def blocks(self) -> list[Block]:
        if (points := self.figures.predicted_against_observed) is None:
            return []
        some = f" {len(points.observed):,} of the samples are drawn." if len(points.observed) < self.figures.n else ""
        caption = f"{self.scope}, with one prediction a sample. On the dashed line a prediction is exact.{some}"
        return [Figure("predicted", "Predicted against observed", caption, Predictions(**dict(points)))]

    def rows(self, figures: Judged) -> dict[str, Entry]:
        return {
            "Mean absolute error": Entry(amount(figures.mae)),
            "Root mean square error": Entry(amount(figures.rmse)),
        }

    def methods(self) -> str:
        return (
            "R² is one less the mean squared error over the outcome's variance, so 0 is as good as the mean and it can "
            "be negative. Its interval is normal for the logarithm of the unexplained share."
        )
