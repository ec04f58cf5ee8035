"""Charts of how well something classifies."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from panelsift.base.rounding import rounded
from panelsift.base.schema import Schema
from panelsift.base.wording import label
from panelsift.reports.charts import base
from panelsift.reports.charts.base import BLUE, FAINT, GREY, INK, VERMILION, Chart
from panelsift.stats.intervals import Interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Curve(Schema):
    name: str
    x: list[float]
    y: list[float]
    role: Literal["main", "other", "random"] = "other"


class RocCurves(Chart):
    curves: list[Curve]
    operating_point: tuple[float, float] | None = Field(description="False and true positive rate at the threshold")

    @property
    def _names(self) -> list[str]:
        return [*dict.fromkeys(curve.name for curve in self.curves), *["At the threshold"] * bool(self.operating_point)]

    @property
    def height(self) -> float:
        return 3.3 + base.legend_height(self._names)

    def draw(self, figure: "Figure") -> None:
        axes = _unit_square(figure, "1 \N{MINUS SIGN} specificity", "Sensitivity")
        handles = {}
        for index, curve in enumerate(self.curves):
            styles: dict[str, dict[str, Any]] = {
                "main": {"color": BLUE, "linewidth": 2.2, "zorder": 4},
                "other": {"color": base.colour(index), "linewidth": 1, "zorder": 3},
                "random": {"color": GREY, "linewidth": 0.9, "linestyle": ":"},
            }
            (handles[curve.name],) = axes.plot(curve.x, curve.y, **styles[curve.role])
        points = (
            axes.plot(*self.operating_point, "o", color=INK, mfc="white", ms=6, zorder=5)
            if self.operating_point
            else []
        )
        base.legend_below(figure, [*handles.values(), *points], self._names)


class CalibrationPlot(Chart):
    outcome: str
    predicted: list[float]
    observed: list[float]
    n: list[int]

    def draw(self, figure: "Figure") -> None:
        axes = _unit_square(figure, "Predicted probability", f"Observed share: {label(self.outcome, 20)}")
        axes.plot(self.predicted, self.observed, "o-", color=BLUE, ms=5, mec="white", mew=0.6)


class Point(Schema):
    name: str
    value: float
    interval: Interval | None = None
    members: list[float] = Field(default_factory=list, description="The values of which this is the mean")


class Comparison(Chart):
    """The first point is the one that the others are compared with."""

    points: list[Point]

    @property
    def height(self) -> float:
        return 0.9 + 0.55 * len(self.points)

    def draw(self, figure: "Figure") -> None:
        axes = figure.add_subplot()
        axes.axvline(0.5, color=GREY, linewidth=0.7, linestyle="--")
        if interval := self.points[0].interval:
            axes.axvspan(*interval, color=BLUE, alpha=0.08, linewidth=0)
            axes.plot(interval, [0, 0], color=BLUE, linewidth=2)
        for row, point in enumerate(self.points):
            axes.plot(point.members, [row] * len(point.members), "|", color=GREY, ms=8, mew=0.6)
            axes.plot(point.value, row, "o", color=INK if row else BLUE, ms=6 if row else 8, mec="white")
            axes.annotate(rounded(point.value, 2), (point.value, row), (0, 7), textcoords="offset points", ha="center")
        lowest = min(0.5, *(min([point.value, *point.members, *(point.interval or ())]) for point in self.points))
        axes.set_yticks(range(len(self.points)), [point.name for point in self.points])
        axes.set(xlim=(lowest - 0.03, 1.03), ylim=(len(self.points) - 0.5, -0.7), xlabel="AUC on unseen samples")
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)


class Trends(Chart):
    """Accuracy against the number of features."""

    curves: list[Curve]

    @property
    def height(self) -> float:
        return 3.0 + base.legend_height([curve.name for curve in self.curves])

    def draw(self, figure: "Figure") -> None:
        axes = figure.add_subplot(xlabel="Features", ylabel="Accuracy")
        handles = [
            axes.plot(curve.x, curve.y, color=base.colour(index), marker=base.shape(index), linewidth=1.3)[0]
            for index, curve in enumerate(self.curves)
        ]
        counts = sorted({x for curve in self.curves for x in curve.x})
        if len(counts) == 1 or np.diff(counts).min() >= np.ptp(counts) / 16:
            axes.set_xticks(counts)
        else:
            axes.locator_params(axis="x", integer=True)
        axes.grid(axis="y")
        _percent_axis(axes)
        base.legend_below(figure, handles, [curve.name for curve in self.curves])


class RunningAccuracy(Chart):
    """Entry i covers the first i + 1 repeats."""

    accuracy: list[float]
    mean: list[float]
    sd: list[float | None]

    @property
    def height(self) -> float:
        return 3.45

    def draw(self, figure: "Figure") -> None:
        upper, lower = figure.subplots(2, sharex=True, height_ratios=[2, 1])
        repeats = np.arange(1, len(self.mean) + 1)
        shown = slice(None, None, -(-len(repeats) // 500))
        upper.plot(repeats[shown], self.accuracy[shown], "o", color=GREY, alpha=0.5, ms=2.5, mew=0)
        upper.plot(repeats, self.mean, color=BLUE)
        lower.plot(repeats, np.array(self.sd, dtype=float), color=VERMILION)
        upper.set_ylabel("Running mean")
        lower.set(xlabel="Repeats", ylabel="Running SD", ylim=(0, None))
        lower.locator_params(axis="x", integer=True)
        for axes in (upper, lower):
            _percent_axis(axes)
        figure.align_ylabels()


class Histogram(Chart):
    x_label: str
    y_label: str
    edges: list[float]
    counts: list[int]
    observed: float | None = None
    expected: float | None = Field(None, description="The height of every bar, were there nothing to find")

    @property
    def height(self) -> float:
        return 3.3 if self.observed is None else 2.8

    def draw(self, figure: "Figure") -> None:
        axes = figure.add_subplot(xlabel=self.x_label, ylabel=self.y_label)
        axes.stairs(self.counts, self.edges, fill=True, color=base.SKY)
        axes.locator_params(axis="y", integer=True)
        axes.locator_params(axis="x", nbins=6)
        if self.expected is not None:
            axes.axhline(self.expected, color=GREY, linewidth=0.8, linestyle="--")
        if self.observed is not None:
            axes.axvline(self.observed, color=VERMILION, linewidth=2)
            axes.set_ylim(0, 1.15 * max(self.counts))
            side = -1 if self.observed > np.mean(axes.get_xlim()) else 1
            axes.annotate(
                "Observed",
                (self.observed, 1),
                (6 * side, -2),
                xycoords=("data", "axes fraction"),
                textcoords="offset points",
                ha="left" if side > 0 else "right",
                va="top",
            )


def _unit_square(figure: "Figure", x_label: str, y_label: str) -> "Axes":
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.plot([0, 1], [0, 1], color=FAINT, linewidth=0.8, linestyle="--")
    return axes


def _percent_axis(axes: "Axes") -> None:
    axes.locator_params(axis="y", steps=[1, 2, 5, 10])
    axes.yaxis.set_major_formatter(lambda value, _: f"{round(100 * value, 2):zg}%")
