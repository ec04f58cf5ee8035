"""One self-contained page for each experiment. `kinds` says what is on it, `charts` draws, and `render` joins them."""

from panelsift.reports.page import Experiment
from panelsift.reports.render import (
    figure_data,
    figure_names,
    render_assay_sheet,
    render_everything,
    render_figure,
    render_report,
)

__all__ = [
    "Experiment",
    "figure_data",
    "figure_names",
    "render_assay_sheet",
    "render_everything",
    "render_figure",
    "render_report",
]
