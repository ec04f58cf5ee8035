"""What a report is made from, and the parts that it is made of. Every string here is plain text, never markup."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from panelsift.base.table import Table
from panelsift.data.dataset import Dataset
from panelsift.data.gene_sets import GeneSets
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
    # Its id map gives gene symbols to a dataset that has none.
    gene_sets: GeneSets | None = None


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
    holds: Literal["text", "number", "selection", "name", "code"] = "number"
    why_shaded: str = "selection score"


@dataclass(frozen=True)
class Entry:
    text: str
    note: str = ""
    strong: bool = False


def named(feature: str, names: Mapping[str, str], strong: bool = False) -> Entry:
    """The short name, with the name in the dataset under it where that differs."""
    return Entry(names[feature], note="" if names[feature] == feature else feature, strong=strong)


@dataclass(frozen=True)
class Download:
    """A file that is held in the page itself."""

    file_name: str
    text: str
    media_type: str
    content: bytes


@dataclass(frozen=True)
class Tabulation:
    """A table as it is shown. The first cell of each row is its heading."""

    title: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[str | Entry]]
    download: Download | None = None

    @property
    def is_narrow(self) -> bool:
        """Whether it fits half of a printed page."""
        texts = [[cell if isinstance(cell, str) else cell.text for cell in row] for row in self.rows]
        words = sum(max(map(len, column.title.split()), default=0) for column in self.columns)
        return len(self.columns) <= 4 and words <= 40 and all(sum(map(len, row)) <= 56 for row in texts)


Block = Figure | Tabulation | None


@dataclass(frozen=True)
class Section:
    """Blocks that are None do not apply to this experiment, and are left out."""

    title: str
    blocks: Sequence[Block]
    paragraphs: Sequence[str] = ()


@dataclass(frozen=True)
class Stat:
    label: str
    value: str
    note: str = ""


def estimated(label: str, value: str, interval: str) -> Stat:
    return Stat(label, value, interval and f"95% interval {interval}")


@dataclass(frozen=True)
class Page:
    summary: Sequence[str]
    stats: Sequence[Stat]
    sections: Sequence[Section]
    # Paragraphs.
    methods: Sequence[str]
    # Shown under the headline: the panel, or whatever else the experiment named.
    markers: Sequence[Entry] = ()

    @property
    def figures(self) -> dict[str, Figure]:
        return {block.name: block for part in self.sections for block in part.blocks if isinstance(block, Figure)}
