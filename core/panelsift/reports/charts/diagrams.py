"""Drawings that have no axes."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from panelsift.audit.merge import Overlap
from panelsift.base.wording import label
from panelsift.reports.charts import base
from panelsift.reports.charts.base import BLUE, INK, VERMILION, Chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Centres of circles of radius 1, by their number.
_CENTRES = {2: [(-0.55, 0.0), (0.55, 0.0)], 3: [(-0.55, 0.32), (0.55, 0.32), (0.0, -0.63)]}


class Venn(Chart):
    """For two or three cohorts. Areas are not to scale."""

    overlap: Overlap

    @property
    def height(self) -> float:
        return 3.4 if len(self.overlap.n_features) == 3 else 2.6

    def draw(self, figure: "Figure") -> None:
        from matplotlib.patches import Circle

        names = list(self.overlap.n_features)
        centres = np.array(_CENTRES[len(names)])
        axes = figure.add_subplot(xlim=(-2.2, 2.2), ylim=(centres[-1, 1] - 1.05, centres[0, 1] + 1.05), aspect="equal")
        axes.set_axis_off()
        circles = [
            axes.add_patch(Circle((x, y), 1, facecolor=(base.colour(index), 0.2), edgecolor=base.colour(index)))
            for index, (x, y) in enumerate(centres)
        ]
        counts = {frozenset(region.cohorts): region.n_features for region in self.overlap.regions}
        for bits in range(1, 2 ** len(names)):
            inside = [index for index in range(len(names)) if bits >> index & 1]
            x, y = centres[inside].mean(axis=0) * (1.65 if len(inside) == 1 else 1.9)
            count = counts.get(frozenset(names[index] for index in inside), 0)
            weight = "bold" if len(inside) == len(names) else "normal"
            axes.text(x, y, f"{count:,}", ha="center", va="center", fontsize=10, weight=weight)
        base.legend_below(figure, circles, [f"{name} ({total:,})" for name, total in self.overlap.n_features.items()])


class Network(Chart):
    inputs: list[str]
    outputs: list[str]
    hidden_weights: list[list[float]] = Field(description="A row a hidden unit and a column an input")
    output_weights: list[list[float]] = Field(description="A row an output and a column a hidden unit")

    @property
    def height(self) -> float:
        return float(np.clip(0.8 + 0.3 * max(len(self.inputs), len(self.outputs)), 3.0, 6.0))

    def draw(self, figure: "Figure") -> None:
        from matplotlib.collections import LineCollection

        axes = figure.add_subplot(xlim=(-0.12, 2.12), ylim=(1, 0))
        axes.set_axis_off()
        sizes = [len(self.inputs), len(self.hidden_weights), len(self.outputs)]
        places = [(np.arange(size) + 0.5) / size for size in sizes]
        for layer, weights in enumerate(map(np.array, (self.hidden_weights, self.output_weights))):
            ends = [[(layer, start), (layer + 1, end)] for end in places[layer + 1] for start in places[layer]]
            widths = 0.2 + 2.6 * np.abs(weights.ravel()) / (np.abs(weights).max() or 1)
            shades = [VERMILION if weight > 0 else BLUE for weight in weights.ravel()]
            axes.add_collection(LineCollection(ends, linewidths=widths.tolist(), colors=shades, alpha=0.75))
        for layer, place in enumerate(places):
            axes.plot([layer] * len(place), place, "o", color=INK, mfc="white", ms=min(15, 150 / len(place)))
        for name, place in zip(self.inputs, places[0], strict=True):
            axes.text(-0.14, place, label(name, 20), ha="right", va="center")
        for name, place in zip(self.outputs, places[2], strict=True):
            axes.text(2.14, place, label(name, 16), va="center")
        handles = [axes.plot([], [], color=shade)[0] for shade in (VERMILION, BLUE)]
        base.legend_below(figure, handles, ["Positive weight", "Negative weight"])
