"""What all charts share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from panelsift.base.schema import Schema
from panelsift.base.wording import label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness. Their yellow is too faint.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INK, GREY, FAINT = "#1c2430", "#6b7480", "#c5ccd4"
_COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK)
_SHAPES = "os^Dv"

# In inches. At this width, text is still legible on a phone.
WIDTH = 4.6


class Chart(Schema):
    @property
    def height(self) -> float:
        return 3.3

    @abstractmethod
    def draw(self, figure: "Figure") -> None: ...


def framed(
    figure: "Figure", x_label: str, y_label: str, *, left: float = 0.66, right: float = 0.15, below: float = 0
) -> "Axes":
    """Axes with these margins, in inches. Where they are known, that is twice as fast as having them measured."""
    figure.set_layout_engine("none")
    width, height, bottom = WIDTH, figure.get_figheight(), 0.46 + below
    box = (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + 0.08) / height)
    axes = figure.add_axes(box, xlabel=x_label, ylabel=y_label)
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
    return axes


def square(figure: "Figure", x_label: str, y_label: str, low: float = 0, high: float = 1, **margins: float) -> "Axes":
    """With one range on both axes, and their diagonal."""
    axes, limits = framed(figure, x_label, y_label, **margins), (low - (high - low) / 50, high + (high - low) / 50)
    axes.set(xlim=limits, ylim=limits)
    axes.plot([low, high], [low, high], color=FAINT, linewidth=0.8, linestyle="--")
    return axes


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def shape(index: int) -> str:
    return _SHAPES[index % len(_SHAPES)]


def legend_below(figure: "Figure", handles: Sequence[Any], names: Sequence[str]) -> None:
    shown = [label(name, 44) for name in names]
    figure.legend(handles, shown, loc="outside lower center", ncols=legend_columns(names))


def legend_columns(names: Sequence[str]) -> int:
    return max(1, min(len(names), 70 // (max(map(len, names)) + 7)))


def legend_height(names: Sequence[str]) -> float:
    return 0.1 + 0.18 * -(-len(names) // legend_columns(names))
