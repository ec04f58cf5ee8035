"""What a report is made from, and the parts that it is made of. Every string here is plain text, never markup."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from panelsift.base.table import Table
from panelsift.data.dataset import Dataset
from panelsift.models.model import Model
from panelsift.reports.charts.base import Chart


@dataclass(frozen=True, eq=False, kw_only=True)
class Experiment:
    """A finished experiment, with its resolved spec and its result as the pydantic models of its kind."""

    spec: Any
    result: Any
    dataset: Dataset
    id: str | None = None
    dataset_name: str | None = None
    tables: Mapping[str, Table] = field(default_factory=dict)
    # A search's reported panels, or the model that was evaluated.
    models: Sequence[Model] = ()
    parent: "Experiment | None" = None


@dataclass(frozen=True)
class Figure:
    # Names the figure in its address.
    name: str
    title: str
    caption: str
    chart: Chart


@dataclass(frozen=True)
class Column:
    title: str
    # A selection score helped to choose something, and is set apart so that nobody quotes it as performance.
    holds: Literal["text", "number", "selection"] = "number"


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""
    strong: bool = False


@dataclass(frozen=True)
class Grid:
    """A table. The first cell of each row is its heading."""

    title: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[str | Cell]]

    @property
    def is_narrow(self) -> bool:
        """Whether it fits half of a printed page."""
        texts = [[cell if isinstance(cell, str) else cell.text for cell in row] for row in self.rows]
        words = sum(max(map(len, column.title.split()), default=0) for column in self.columns)
        return len(self.columns) <= 4 and words <= 40 and all(sum(map(len, row)) <= 44 for row in texts)


@dataclass(frozen=True)
class Section:
    """Blocks that are None do not apply to this experiment, and are left out."""

    title: str
    blocks: Sequence[Figure | Grid | None]


@dataclass(frozen=True)
class Stat:
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Page:
    headline: str
    summary: Sequence[str]
    stats: Sequence[Stat]
    sections: Sequence[Section]
    # Paragraphs.
    methods: Sequence[str]
    # Shown under the headline: the panel, or whatever else the experiment named.
    markers: Sequence[Cell] = ()

    @property
    def figures(self) -> dict[str, Figure]:
        return {block.name: block for part in self.sections for block in part.blocks if isinstance(block, Figure)}
