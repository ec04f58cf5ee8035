"""Rows of cells, before any of them is known to be the header. Text, workbooks and Parquet all give this."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, Self

import polars as pl

from panelsift.base.errors import InputError
from panelsift.readers import limits
from panelsift.readers.files.sources import Source

BATCH_CELLS = 8_000_000
# Some encodings are unpacked row by row, so the first rows of text are measured before a whole batch is.
PROBED_ROWS = 16


class Grid(Protocol):
    @property
    def separator(self) -> str | None:
        """None where the file stores numbers as numbers, so that no separator or decimal mark is in doubt."""

    def rows(self) -> Iterator[list[str]]:
        """The first rows, for finding the header. An empty cell is an empty string."""

    def count_rows(self, most: int) -> int:
        """At least the number of rows. Counting stops soon after `most`."""

    def batches(self, skip: int, width: int, columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        """These columns, in this order, of the rows after the first `skip`. The header has `width` cells."""


class FrameGrid:
    """Cells that are in memory already, all as text."""

    def __init__(self, frame: pl.DataFrame, separator: str | None = None) -> None:
        self._frame, self.separator = frame, separator

    @classmethod
    def of_rows(cls, rows: list[list[str]], width: int, separator: str | None = None) -> Self:
        cells = {str(column): [row[column] if column < len(row) else None for row in rows] for column in range(width)}
        return cls(pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String)), separator)

    def rows(self) -> Iterator[list[str]]:
        return ([cell or "" for cell in row] for row in self._frame.iter_rows(buffer_size=32))

    def count_rows(self, most: int) -> int:
        return self._frame.height

    def batches(self, skip: int, width: int, columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        return self._frame[skip:, list(columns)].iter_slices(max(1, BATCH_CELLS // len(columns)))


class ParquetGrid:
    """The column names are the only row that `rows` gives."""

    separator: str | None = None

    def __init__(self, source: Source) -> None:
        self._name, self._size = source.name, source.path.stat().st_size
        with self._reading():
            self._frame = pl.scan_parquet(source.whole(), glob=False, hive_partitioning=False)
            self._types = self._frame.collect_schema()
            self._height: int = self._frame.select(pl.len()).collect().item()

    def rows(self) -> Iterator[list[str]]:
        yield self._types.names()

    def count_rows(self, most: int) -> int:
        return self._height + 1

    def batches(self, skip: int, width: int, columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        names, types = self._types.names(), self._types.dtypes()
        if nested := [names[column] for column in columns if types[column].is_nested()]:
            raise InputError(f"Column {nested[0]!r} of {self._name} holds lists. Save the table without it.")
        casts = {dtype: pl.String for dtype in set(types) if not dtype.is_numeric() and not dtype.is_nested()}
        chosen = self._frame.select(pl.nth(columns))
        size = max(1, 4 * BATCH_CELLS // len(columns))
        # Parquet stores a repeated cell once, so it is weighed like an archive: a cell takes two bytes of text or more.
        limits.check_unpacked(self._name, unpacked := 2 * self._height * len(columns), self._size)
        texts = pl.nth([position for position, column in enumerate(columns) if types[column] in casts])
        if casts:
            with self._reading():
                self._text_bytes(chosen.select(texts).head(PROBED_ROWS).collect())
        for start in range(0, self._height, size):
            with self._reading():
                batch = chosen.slice(start, size).collect()
                unpacked += self._text_bytes(batch.select(texts))
                limits.check_unpacked(self._name, unpacked, self._size)
                batch = batch.cast(casts)  # type: ignore[arg-type]
            yield batch

    def _text_bytes(self, frame: pl.DataFrame) -> int:
        """Categories are measured before they become text, which would copy them into every row."""
        total = 0
        for cells in frame:
            counts: pl.Series | int = 1
            if cells.dtype in (pl.Categorical, pl.Enum):
                cells, counts = cells.alias("cell").value_counts().get_columns()
            lengths = cells.cast(pl.String).str.len_bytes().cast(pl.Int64).fill_null(0)
            limits.check_text(self._name, lengths.to_numpy().max(initial=0), 0)
            total += int((lengths * counts).sum())
        return total

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(f"{self._name} is not a sound Parquet file. Export it again.") from error
