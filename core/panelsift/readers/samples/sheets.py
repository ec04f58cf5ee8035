"""Sample sheets, SDRF included, and other small tables of text."""

import re
from dataclasses import dataclass
from pathlib import Path

from panelsift.base.errors import InputError
from panelsift.data.dataset import Column
from panelsift.data.vocabulary import run_name
from panelsift.readers import limits
from panelsift.readers.files.opening import open_grid
from panelsift.readers.files.sources import Source
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.tables.table import FileTable, find_header

SDRF_SAMPLE = "source name"
SDRF_COLUMN = re.compile(r"(?:characteristics|comment|factor value) ?\[")


@dataclass(frozen=True)
class Sheet:
    table: FileTable
    # As typed, without the empty rows and columns.
    columns: list[tuple[str, Column]]

    @property
    def is_sdrf(self) -> bool:
        titles = [name.lower() for name, _ in self.columns]
        return SDRF_SAMPLE in titles and any(map(SDRF_COLUMN.match, titles))

    def run_names(self) -> set[str]:
        return {run_name(cell) for _, cells in self.columns for cell in cells if cell}


def read_sheet(source: Source, options: UploadOptions, header: bool = True) -> Sheet:
    notes = Notes()
    grid, _ = open_grid(source.entered(options.sheet), options, notes, of_measurements=False)
    number, cells = find_header(grid, source.name)
    table = FileTable(grid, source.name, options, notes, (number, cells) if header else (number - 1, [""] * len(cells)))
    n_cells = max(len(cells), 10) * grid.count_rows(limits.MAX_TEXT_CELLS // len(cells))
    limits.check_limit(source.name, n_cells, limits.MAX_TEXT_CELLS, "cells")
    texts = table.texts(range(len(cells)))
    rows = [row for row, found in enumerate(zip(*texts, strict=True)) if any(found)]
    columns = [(table.label(column), [found[row] for row in rows]) for column, found in enumerate(texts) if any(found)]
    if not columns:
        raise InputError(f"{source.name} has a header but no rows of data under it.")
    return Sheet(table, columns)


def read_text_table(path: Path, filename: str, header: bool = True) -> dict[str, Column]:
    """Any small table, as text by column. Without a header, the columns are called `column 1` and so on."""
    return dict(read_sheet(Source(path, filename), UploadOptions(), header).columns)
