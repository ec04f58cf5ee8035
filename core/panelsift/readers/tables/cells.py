"""The cells of a wide table as a matrix of numbers, with a record of those that were not numbers."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from panelsift.base.schema import Floats, Ints
from panelsift.readers import limits
from panelsift.readers.tables.numbers import MISSING, TEXT, States
from panelsift.readers.tables.table import FileTable

# Ids and annotations lie around the values, and a spreadsheet may pad a table with empty rows.
SPARE_CELLS = 10_000_000
MAX_ROWS = 2**20 + 1


@dataclass(frozen=True, eq=False)
class Cells:
    table: FileTable
    # The table's column for each column of `values` and `states`.
    columns: Sequence[int]
    values: Floats
    states: States

    def numbers(self, rows: Ints, positions: Ints, mend: str = "") -> Floats:
        """These cells, every one of which must be a number or missing."""
        bad = self.states.take(rows, axis=0).take(positions, axis=1) >= TEXT
        if bad.any():
            row, position = np.unravel_index(bad.argmax(), bad.shape)
            row, column = rows[row], self.columns[positions[position]]
            others = f" It is the first of {bad.sum():,} such cells." if bad.sum() > 1 else ""
            cell = self.table.texts([column])[0][row]
            raise self.table.numbers.error(self.table.place(int(row), column), cell, mend + others)
        every_row = len(rows) == len(self.values)
        return self.values.take(positions, axis=1) if every_row else self.values[np.ix_(rows, positions)]


def read_cells(table: FileTable, columns: Sequence[int], text_columns: Collection[int]) -> Cells:
    """Read `columns` as numbers. In the same pass, the table keeps the text of `text_columns` and of wordy columns."""
    most_cells = limits.MAX_VALUES + SPARE_CELLS
    most_rows = min(MAX_ROWS, most_cells // max(len(columns), 1))
    n_rows = max(table.grid.count_rows(table.header_rows + most_rows) - table.header_rows, 0)
    limits.check_limit(table.name, n_rows, MAX_ROWS, "rows")
    limits.check_limit(table.name, n_rows * len(columns) - SPARE_CELLS, limits.MAX_VALUES, "values")
    values = np.empty((n_rows, len(columns)))
    states = np.full(values.shape, MISSING, dtype=np.uint8)
    read = sorted({*columns, *text_columns})
    texts: dict[int, list[str | None]] = {column: [] for column in text_columns}
    start = 0
    for batch in table.batches(read):
        series = dict(zip(read, batch.get_columns(), strict=True))
        rows = slice(start, start + batch.height)
        types = dict(zip(read, map(type, batch.dtypes), strict=True))
        by_type = defaultdict(list)
        for position, column in enumerate(columns):
            by_type[types[column]].append(position)
        # Polars pays for each column, so all of one type are read as a single series.
        for positions in by_type.values():
            flat = pl.concat([series[columns[position]] for position in positions], rechunk=False)
            where = slice(None) if len(by_type) == 1 else positions
            results = table.numbers.read(flat, with_annotations=len(columns) == len(table.names))
            values[rows, where], states[rows, where] = (
                part.reshape(len(positions), batch.height).T for part in results
            )
        if start == 0:
            wordy = 2 * (states[rows] == TEXT).sum(axis=0) > (states[rows] != MISSING).sum(axis=0)
            texts |= {columns[position]: [] for position in np.flatnonzero(wordy)[:1000]}
        for column, cells in texts.items():
            cells += table.text(series[column])
        start = rows.stop
    for column, cells in texts.items():
        table.remember(column, cells)
    return Cells(table, columns, values[:start], states[:start])
