"""Charts of the features themselves."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from panelsift.base.groups import evenly_spaced
from panelsift.base.schema import Bools, Floats, Schema, optional
from panelsift.base.wording import label
from panelsift.reports.charts import base
from panelsift.reports.charts.base import BLUE, FAINT, GREY, INK, VERMILION, Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Each dot is an element of the page, so a figure of thousands is thinned.
_MOST_DOTS = 1200


class Bars(Chart):
    x_label: str
    names: list[str]
    values: list[float]
    highlighted: list[bool]
    as_percent: bool = True

    @property
    def height(self) -> float:
        return 0.7 + 0.24 * len(self.names)

    def draw(self, figure: "Figure") -> None:
        axes = figure.add_subplot(xlabel=self.x_label)
        rows = range(len(self.names))
        axes.barh(rows, self.values, height=0.66, color=[BLUE if flag else FAINT for flag in self.highlighted])
        axes.set_yticks(rows, [label(name, 26 if self.as_percent else 36) for name in self.names])
        axes.set_ylim(len(rows) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")
        if self.as_percent:
            axes.set_xticks(np.linspace(0, 1, 5), ["0%", "25%", "50%", "75%", "100%"])
        else:
            axes.locator_params(axis="x", nbins=4)


class Marker(Schema):
    name: str
    values: list[list[list[float]]] = Field(description="By cohort, then class")
    n_missing: list[list[int]]


class Markers(Chart):
    y_label: str
    classes: list[str]
    cohorts: list[str]
    markers: list[Marker]

    @property
    def counts_missing(self) -> bool:
        """Whether there is room under each box for its number of missing values."""
        digits = len(str(max(np.max(marker.n_missing) for marker in self.markers)))
        return len(self.cohorts) * len(self.classes) * self._columns * (digits + 1) <= 48

    @property
    def _columns(self) -> int:
        boxes = len(self.cohorts) * len(self.classes)
        return min(len(self.markers), 3 if boxes <= 2 else 2 if boxes <= 12 else 1)

    @property
    def height(self) -> float:
        return max(2.6, 1.45 * -(-len(self.markers) // self._columns)) + base.legend_height(self.classes)

    def draw(self, figure: "Figure") -> None:
        from matplotlib.patches import Patch

        n_rows = -(-len(self.markers) // self._columns)
        for position, marker in enumerate(self.markers):
            axes = figure.add_subplot(n_rows, self._columns, position + 1)
            axes.set_title(label(marker.name, 48 // self._columns), pad=3)
            self._draw_marker(axes, marker)
            longest = 50 // self._columns // len(self.cohorts)
            axes.set_xticks(range(len(self.cohorts)), [label(name, max(3, longest)) for name in self.cohorts])
            axes.set_xlim(-0.55, len(self.cohorts) - 0.45)
            axes.tick_params(axis="x", length=0, labelsize=7.5)
            axes.locator_params(axis="y", nbins=3)
        figure.supylabel(self.y_label, fontsize=8.5)
        swatches = [Patch(color=base.colour(code)) for code in range(len(self.classes))]
        base.legend_below(figure, swatches, self.classes)

    def _draw_marker(self, axes: "Axes", marker: Marker) -> None:
        width = 0.84 / len(self.classes)
        most = max(3, _MOST_DOTS // (len(self.markers) * len(self.cohorts) * len(self.classes)))
        size = 2.4 if max(len(values) for by_class in marker.values for values in by_class) > 15 else 3.4
        boxes: list[tuple[float, float]] = []
        medians: list[tuple[float, float]] = []
        for code in range(len(self.classes)):
            dots = [np.empty((0, 2))]
            for cohort, by_class in enumerate(marker.values):
                if not len(values := np.sort(by_class[code])):
                    continue
                centre = cohort - 0.42 + (code + 0.5) * width
                shown = values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)]
                # Steps of the golden ratio scatter neighbours evenly, and the same way every time.
                dots.append(
                    np.column_stack([centre + ((np.arange(len(shown)) * 0.618 + 0.5) % 1 - 0.5) * 0.6 * width, shown])
                )
                low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
                left, right, gap = centre - 0.42 * width, centre + 0.42 * width, (np.nan, np.nan)
                boxes += [(left, low), (right, low), (right, high), (left, high), (left, low), gap]
                medians += [(left, middle), (right, middle), gap]
            axes.plot(*np.vstack(dots).T, base.shape(code), color=base.colour(code), ms=size, mew=0, alpha=0.7)
        for points, weight in ((boxes, 0.5), (medians, 1.4)):
            axes.plot(*np.reshape(points, (-1, 2)).T, color=INK, linewidth=weight, solid_capstyle="butt")
        if np.any(marker.n_missing) and self.counts_missing:
            low, high = axes.get_ylim()
            axes.set_ylim(low - 0.12 * (high - low), high)
            for (cohort, code), count in np.ndenumerate(marker.n_missing):
                at = (cohort - 0.42 + (code + 0.5) * width, 0.02)
                axes.text(*at, str(count), transform=axes.get_xaxis_transform(), ha="center", fontsize=6.5, color=GREY)


class Volcano(Chart):
    """Features come smallest p first."""

    names: list[str]
    x_label: str = "log2 fold change"
    log2_fold_change: list[float] | None = optional()
    effect: list[float] | None = optional("In its place, where the outcome has no classes")
    p_value: list[float]
    significant: list[bool]

    def draw(self, figure: "Figure") -> None:
        axes = figure.add_subplot(xlabel=self.x_label, ylabel="\N{MINUS SIGN}log10 p")
        x, y = np.array(self.log2_fold_change or self.effect), -np.log10(np.maximum(self.p_value, 1e-300))
        significant, visible = np.array(self.significant), _uncovered(x, y)
        for which, shade in ((~significant, FAINT), (significant & (x < 0), BLUE), (significant & (x >= 0), VERMILION)):
            axes.plot(x[which & visible], y[which & visible], "o", color=shade, ms=3.4, mew=0)
        reach = 1.1 * np.abs(x).max() or 1.0
        left = -reach if x.min() < 0 else -0.03 * reach
        top = 1.12 * y.max() or 1.0
        axes.set(xlim=(left, reach), ylim=(0, top))
        if significant.any():
            axes.axhline(y[significant].min(), color=GREY, linewidth=0.6, linestyle="--")
        first = np.flatnonzero(significant)[:8]
        _name_points(axes, [(self.names[row], x[row], y[row]) for row in first])


class Spectrum(Chart):
    mz: list[float]
    intensity: list[float]
    peaks: list[float]
    highlighted: dict[str, float] = Field(description="The m/z of the peaks that the experiment named")

    def draw(self, figure: "Figure") -> None:
        axes = figure.add_subplot(xlabel="m/z", ylabel="Mean intensity")
        axes.plot(self.mz, self.intensity, color=INK, linewidth=0.6)
        peaks = np.array(self.peaks)[evenly_spaced(len(self.peaks), _MOST_DOTS)]
        top = 1.3 * max(self.intensity)
        axes.plot(peaks, np.full(len(peaks), -0.03 * top), "|", color=GREY, ms=5, mew=0.4)
        masses = sorted(self.highlighted.values())
        heights = np.interp(masses, self.mz, self.intensity)
        axes.plot(masses, heights, "o", color=VERMILION, mec="white", mew=0.5, ms=5)
        axes.set(xlim=(self.mz[0], self.mz[-1]), ylim=(-0.06 * top, top))
        axes.locator_params(axis="x", nbins=6)
        # Names go in a row above the trace, pushed apart where peaks are close.
        room = (self.mz[-1] - self.mz[0]) / 24
        steps = room * np.arange(len(masses))
        places = np.minimum(np.maximum.accumulate(masses - steps) + steps, self.mz[-1] - steps[::-1])
        for mass, height, place in zip(masses, heights, np.maximum(places, self.mz[0] + room / 2 + steps), strict=True):
            axes.plot([mass, mass, place], [height, 0.78 * top, 0.84 * top], color=VERMILION, linewidth=0.4)
            axes.text(place, 0.85 * top, f"{mass:.0f}", rotation=90, ha="center", va="bottom", fontsize=7.5)


def _uncovered(x: Floats, y: Floats) -> Bools:
    """The first point in each cell of a grid that is finer than a dot. The others would be hidden under it."""
    cells = np.column_stack([((axis - axis.min()) / (np.ptp(axis) or 1) * 90).round() for axis in (x, y)])
    return np.isin(np.arange(len(x)), np.unique(cells, axis=0, return_index=True)[1])


def _name_points(axes: "Axes", points: list[tuple[str, float, float]]) -> None:
    """Write each name over its point, unless it would run into an earlier name or point."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    taken = [((x - left) / (right - left), (y - bottom) / (top - bottom), 0.0) for _, x, y in points]
    for (name, _, _), (x, y, _) in zip(points, list(taken), strict=True):
        text = label(name, 18)
        half = 0.0095 * len(text) + 0.008
        for across, up in ((0, 0.035), (half + 0.012, 0), (-half - 0.012, 0)):
            at = (x + across, y + up)
            clear = (
                abs(at[0] - u) > half + reach or abs(at[1] - v) > (0.045 if reach else 0.025) for u, v, reach in taken
            )
            if half <= at[0] <= 1 - half and all(clear):
                axes.text(*at, text, transform=axes.transAxes, ha="center", va="center", fontsize=7.5)
                taken.append((*at, half))
                break
