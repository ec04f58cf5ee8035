"""Charts of predicted risks."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from panelsift.base.wording import label
from panelsift.outcomes.survival import RiskGroup
from panelsift.reports.charts import base
from panelsift.reports.charts.base import BLUE, FAINT, GREY, INK, VERMILION, Chart
from panelsift.stats.intervals import Interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class CalibrationPlot(Chart):
    outcome: str
    predicted: list[float]
    observed: list[float]
    observed_ci: list[Interval] | None = None
    n: list[int]

    def draw(self, figure: "Figure") -> None:
        # Small risks would crowd into a corner.
        top = min(1.0, 1.15 * float(np.max([*self.predicted, *self.observed, *np.ravel(self.observed_ci or []), 0.01])))
        axes = base.square(figure, "Predicted probability", f"Observed share: {label(self.outcome, 20)}", 0, top)
        if self.observed_ci:
            axes.fill_between(self.predicted, *np.transpose(self.observed_ci), color=BLUE, alpha=0.12, linewidth=0)
        axes.plot(self.predicted, self.observed, "o-", color=BLUE, ms=5, mec="white", mew=0.6)


class NetBenefit(Chart):
    thresholds: list[float]
    net_benefit: list[float]
    treat_all: list[float]

    def draw(self, figure: "Figure") -> None:
        axes = base.framed(figure, "Risk at which one would act", "Net benefit")
        axes.plot(self.thresholds, self.net_benefit, color=BLUE, linewidth=2, label="By the model", zorder=3)
        axes.plot(self.thresholds, self.treat_all, color=GREY, linewidth=1, label="On everyone")
        axes.axhline(0, color=INK, linewidth=0.8, linestyle=":", label="On no one")
        top = max(*self.net_benefit, *self.treat_all, 0.01)
        helps = [at for at, benefit in zip(self.thresholds, self.net_benefit, strict=True) if benefit > 0.02 * top]
        axes.set(xlim=(0, min(1.0, 1.3 * max(helps, default=1.0) + 0.02)), ylim=(-0.15 * top, 1.25 * top))
        axes.legend(loc="upper right")


class KaplanMeier(Chart):
    groups: list[RiskGroup]
    horizon: float

    _COLOURS: ClassVar = {"low": BLUE, "middle": GREY, "high": VERMILION}

    @property
    def height(self) -> float:
        return 3.1 + 0.17 * len(self.groups)

    def draw(self, figure: "Figure") -> None:
        from matplotlib.ticker import MaxNLocator
        from matplotlib.transforms import offset_copy

        axes = base.framed(figure, "Time", "Share free of the event", left=0.95, below=0.1 + 0.17 * len(self.groups))
        end = max(group.times[-1] for group in self.groups)
        ticks = [tick for tick in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, end) if tick <= end]
        axes.set(xlim=(0, 1.04 * end), ylim=(0, 1.02), xticks=ticks)
        axes.axvline(self.horizon, color=FAINT, linewidth=1, linestyle=":")
        for row, group in enumerate(self.groups):
            colour = self._COLOURS[group.group]
            axes.step([0, *group.times], [1, *group.survival], where="post", color=colour)
            below = -44 - 12.2 * row
            along = offset_copy(axes.get_xaxis_transform(), figure, y=below, units="points")
            beside = offset_copy(axes.transAxes, figure, x=-18, y=below, units="points")
            axes.text(0, 0, f"{group.group.capitalize()} risk", transform=beside, ha="right", color=colour, fontsize=8)
            for tick, count in zip(ticks, np.r_[group.at_risk, 0][np.searchsorted(group.times, ticks)], strict=True):
                axes.text(tick, 0, str(count), transform=along, ha="center", fontsize=8)
