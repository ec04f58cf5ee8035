"""Charts of how well something predicts."""

from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from panelsift.base.schema import Schema
from panelsift.base.wording import decimal, decimal_range, label
from panelsift.reports.charts import base
from panelsift.reports.charts.base import BLUE, GREY, INK, VERMILION, Chart
from panelsift.stats.intervals import Interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


# Hides what a heading would run into.
_PLATE = {"facecolor": "white", "linewidth": 0, "pad": 1}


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
        return [
            *dict.fromkeys(curve.name for curve in self.curves),
            *(["At the threshold"] if self.operating_point else []),
        ]

    @property
    def height(self) -> float:
        return 3.3 + base.legend_height(self._names)

    def draw(self, figure: "Figure") -> None:
        axes = base.square(figure, "1 \N{MINUS SIGN} specificity", "Sensitivity", below=base.legend_height(self._names))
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


class Predictions(Chart):
    predicted: list[float]
    observed: list[float]

    def draw(self, figure: "Figure") -> None:
        both = [*self.predicted, *self.observed]
        axes = base.square(figure, "Observed", "Predicted", min(both), max(both), left=0.85)
        axes.ticklabel_format(scilimits=(-3, 5))
        axes.plot(self.observed, self.predicted, "o", color=BLUE, alpha=0.55, ms=3.6, mew=0)


class Point(Schema):
    name: str
    value: float | None
    interval: Interval | None = None
    members: list[float] = Field(default_factory=list, description="The values of which this is the mean")
    heading: str | None = Field(None, description="Neighbours with the same heading belong together")


class Comparison(Chart):
    """A forest plot. The first point is the one that the others are compared with."""

    points: list[Point]
    metric: str = "AUC"
    chance: float = 0.5

    @property
    def _lines(self) -> list[Point | str]:
        lines: list[Point | str] = []
        for heading, points in groupby(self.points, lambda point: point.heading):
            lines += filter(None, [heading, *points])
        return lines

    @property
    def height(self) -> float:
        return 0.6 + len(self._lines) * min(0.34, max(0.21, 2.6 / len(self._lines)))

    def draw(self, figure: "Figure") -> None:
        from matplotlib.transforms import blended_transform_factory

        lines, first = self._lines, self.points[0]
        left = 0.15 + 0.068 * max(len(point.name) for point in self.points)
        axes = base.framed(figure, f"{self.metric} on unseen samples", "", left=max(left, 1.0), right=1.45)
        axes.axvline(self.chance, color=GREY, linewidth=0.7, linestyle="--")
        if first.interval:
            axes.axvspan(*first.interval, color=BLUE, alpha=0.08, linewidth=0)
        # Text is placed across the figure and down the axes.
        beside = blended_transform_factory(figure.transFigure, axes.transData)
        for row, line in enumerate(lines):
            if isinstance(line, str):
                axes.text(
                    0.01, row, label(line, 44), transform=beside, va="center", fontsize=8, color=GREY, bbox=_PLATE
                )
                continue
            shade = BLUE if line is first else INK
            figures = (
                f"{decimal(line.value)} ({decimal_range(line.interval)})" if line.interval else decimal(line.value)
            )
            axes.text(0.03 if line.heading else 0.01, row, line.name, transform=beside, va="center", fontsize=8)
            axes.text(0.995, row, figures, transform=beside, va="center", ha="right", fontsize=7.5, color=shade)
            if line.members:
                axes.plot(line.members, [row] * len(line.members), "|", color=GREY, ms=8, mew=0.5)
            if line.value is not None:
                ends = line.interval or (line.value, line.value)
                axes.plot(
                    [ends[0], line.value, ends[1]],
                    [row] * 3,
                    "o-",
                    color=shade,
                    markevery=[1],
                    ms=6,
                    mec="white",
                    lw=1.2,
                )
        # R squared has no floor, and one wild interval must not squeeze the rest.
        drawn = [
            x for point in self.points for x in (point.value, *point.members, *(point.interval or ())) if x is not None
        ]
        lowest = max(-1.0, min([self.chance, *drawn]))
        axes.set(xlim=(lowest - 0.03, 1.02), ylim=(len(lines) - 0.5, -0.5), yticks=[])
        axes.locator_params(axis="x", nbins=4)
        axes.spines["left"].set_visible(False)


class SizeCurve(Chart):
    metric: str
    sizes: list[int]
    values: list[float]
    intervals: list[Interval]

    @property
    def height(self) -> float:
        return 2.6

    def draw(self, figure: "Figure") -> None:
        axes, places = base.framed(figure, "Markers", self.metric), np.log(self.sizes)
        axes.fill_between(places, *np.transpose(self.intervals), color=BLUE, alpha=0.12, linewidth=0)
        axes.plot(places, self.values, "o-", color=BLUE, ms=5, mec="white", mew=0.6)
        for place, value in zip(places, self.values, strict=True):
            axes.annotate(decimal(value), (place, value), (0, 6), textcoords="offset points", ha="center", fontsize=7.5)
        axes.set_xticks(places, map(str, self.sizes))
        axes.margins(0.06, 0.1)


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


def _percent_axis(axes: "Axes") -> None:
    axes.locator_params(axis="y", steps=[1, 2, 5, 10])
    axes.yaxis.set_major_formatter(lambda value, _: f"{round(100 * value, 2):zg}%")
