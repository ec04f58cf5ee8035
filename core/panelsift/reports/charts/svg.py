"""Draws a chart as SVG whose text stays text, and whose bytes depend on the chart alone."""

import re
import warnings
from io import StringIO
from threading import Lock
from typing import Any

from matplotlib import style
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from panelsift.reports.charts.base import FAINT, GREY, INK, WIDTH, Chart

_STYLE: dict[str, Any] = {
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.hspace": 0.05,
    # Measured in the font that matplotlib ships. A viewer without it falls back on narrower ones, which still fit.
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 8.5,
    "grid.color": FAINT,
    "grid.linewidth": 0.4,
    "legend.columnspacing": 1.4,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.handlelength": 1.8,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
    "ytick.labelsize": 8,
}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
# Styles and fonts are global to matplotlib, so a server's threads take turns.
_DRAWING = Lock()


def to_svg(chart: Chart, name: str) -> str:
    """`name` keeps the ids of this figure apart from those of others on the same page."""
    stream = StringIO()
    with _DRAWING, style.context(["default", _STYLE | {"svg.hashsalt": name}]), warnings.catch_warnings():
        # The viewer's fonts draw the text, so a letter that ours lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(WIDTH, chart.height), layout="constrained")
        chart.draw(figure)
        # `savefig` would draw everything twice.
        FigureCanvasSVG(figure).print_svg(stream, metadata=_NO_METADATA)  # type: ignore[no-untyped-call]
    svg = stream.getvalue()
    return re.sub(r'<g id="[^"]*"', "<g", re.sub(r"\n\s*<", "<", svg[svg.index("<svg") :]))
