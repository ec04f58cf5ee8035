"""A grid with its header found."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import SupportsInt

import polars as pl

from panelsift.base.errors import InputError, unknown_name
from panelsift.base.schema import Ints
from panelsift.data.dataset import Column
from panelsift.data.vocabulary import letters
from panelsift.readers import limits
from panelsift.readers.files.grid import Grid
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.tables.numbers import NumberReader, looks_like_number

# How far down the header may be. SomaScan puts a few rows above it for every plate.
HEAD_ROWS = 1000
# What pandas and R call a column that had no name.
NO_NAME = re.compile(r"Unnamed: \d+|\.\.\.\d+|__index_level_\d+__")
# Any cell that `tidy` might change.
UNTIDY = r'^$|^[ "]|  | $|[^ -~]'


def tidy(cell: str | None) -> str:
    """A cell without stray spaces, invisible characters or the quotes that a space before them left behind."""
    text = " ".join((cell or "").split())
    if not text.isascii():
        text = unicodedata.normalize("NFC", re.sub("[\ufeff\u200b]", "", text)).strip()
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1].replace('""', '"').strip()
    return text.replace("\0", "")


def as_text(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String)
    return text.str.strip_suffix(".0") if cells.dtype.is_float() else text


class FileTable:
    """Rows are counted from 0 below the header. `place` names them as a spreadsheet would."""

    def __init__(
        self, grid: Grid, name: str, options: UploadOptions, notes: Notes, header: tuple[int, list[str]] | None = None
    ) -> None:
        self.grid, self.name, self.options, self.notes = grid, name, options, notes
        self.header_rows, cells = header or find_header(grid, name)
        self._n_characters = 0
        typed = self.text(pl.Series(cells, dtype=pl.String))
        self.names = [text if text and not NO_NAME.fullmatch(text) else "" for text in typed]
        self.columns_by_letters = {letters(name): column for column, name in reversed(list(enumerate(self.names)))}
        self.numbers = NumberReader(grid.separator, options, notes)
        self._texts: dict[int, Column] = {}
        notes.file["header_row"] = self.header_rows

    def text(self, cells: pl.Series) -> Column:
        """Tidy cells, to be kept. Parquet can repeat a long text for next to nothing, so their size is counted."""
        text = as_text(cells)
        lengths = text.str.len_bytes().cast(pl.Int64).fill_null(0).to_numpy()
        self._n_characters += lengths.sum()
        limits.check_text(self.name, lengths.max(initial=0), self._n_characters)
        column: Column = text.to_list()
        for row in text.str.contains(UNTIDY).fill_null(False).arg_true():
            column[row] = tidy(column[row]) or None
        return column

    def label(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def row_number(self, row: SupportsInt) -> int:
        return self.header_rows + int(row) + 1

    def place(self, row: int, column: int) -> str:
        return f"row {self.row_number(row)}, column {self.label(column)!r} of {self.name}"

    def find(self, name: str, option: str | None = None) -> int:
        """The column that the user named in `option`."""
        labels = [self.label(column) for column in range(len(self.names))]
        if tidy(name) not in labels:
            raise unknown_name(f"column in {self.name} called", name, labels, field=option)
        return labels.index(tidy(name))

    def batches(self, columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        """The next batch is parsed while the caller works on this one."""
        batches = self.grid.batches(self.header_rows, len(self.names), columns)
        with ThreadPoolExecutor(1) as parser:
            pending = parser.submit(next, batches, None)
            while (batch := pending.result()) is not None:
                pending = parser.submit(next, batches, None)
                yield batch

    def remember(self, column: int, texts: Column) -> None:
        self._texts[column] = texts

    def texts(self, columns: Sequence[int]) -> list[Column]:
        """Whole columns as text. Those not yet seen cost one more pass over the file."""
        if unseen := sorted(set(map(int, columns)) - self._texts.keys()):
            self._texts |= {column: [] for column in unseen}
            for batch in self.batches(unseen):
                for column, cells in zip(unseen, batch, strict=True):
                    self._texts[column] += self.text(cells)
        return [self._texts[column] for column in columns]

    def column(self, column: int, rows: Ints) -> Column:
        cells = self.texts([column])[0]
        return [cells[row] for row in rows.tolist()]

    def row_texts(self, rows: Sequence[int], columns: Sequence[int]) -> list[Column]:
        """Some rows, in rising order, as text."""
        found: list[Column] = []
        start = 0
        for batch in self.batches(columns) if rows else ():
            chosen = batch[[row - start for row in rows if start <= row < start + batch.height]]
            found += map(list, zip(*map(self.text, chosen), strict=True))
            start += batch.height
            if len(found) == len(rows):
                break
        return found


def find_header(grid: Grid, name: str) -> tuple[int, list[str]]:
    """The header's row number and cells. Titles above it fill fewer cells than the rows below."""
    head: list[tuple[int, list[str], int]] = []
    n_cells = 0
    for number, row in enumerate(islice(grid.rows(), HEAD_ROWS), 1):
        if filled := len(list(filter(str.strip, row))):
            head.append((number, row, filled))
        n_cells += filled
        if sum(count > 1 for *_, count in head) >= 40 or (len(head) >= 3 and n_cells > 30_000):
            break
    if not head:
        raise InputError(f"{name} is empty. Upload a table with a header row.")
    for index, (number, row, filled) in enumerate(head[:-1]):
        below = head[index + 1 :]
        next_number, next_row, next_filled = below[0]
        fullest = max(count for _, _, count in below)
        numbers = [any(map(looks_like_number, cells)) for _, cells, _ in below[:2]]
        if numbers == [False, True] and row[0].strip() and next_filled >= 0.8 * fullest:
            narrower = filled < next_filled and not (len(next_row) == len(row) + 1 > 4)
            if narrower or (filled != next_filled and next_number > number + 1):
                continue
        if not numbers[0] and filled <= 3 and filled < next_filled and len(row) < len(next_row):
            continue
        # R writes no header cell for the row names.
        lacks_one = filled == len(row) and all(len(cells) == filled + 1 for _, cells, _ in below)
        if lacks_one and (numbers[0] or filled > 3) and any(cells[-1].strip() for _, cells, _ in below):
            return number, ["", *row]
        if filled >= 0.6 * fullest or (filled == fullest - 1 and not row[0].strip()):
            return number, row
    return head[0][:2]
