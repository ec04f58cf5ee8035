"""Delimited text, read a block at a time so that memory follows the values and not the file."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

import numpy as np
import polars as pl

from panelsift.base.errors import InputError
from panelsift.readers import limits
from panelsift.readers.files.decoding import find_separator
from panelsift.readers.files.sources import Source
from panelsift.readers.notes import Notes

BLOCK_BYTES = 16 * 2**20
MAX_LINES_IN_CELL = 100
DIALECT_LINES, DIALECT_CHARACTERS = 200, 16_000
# How many cells beyond the header's are checked to be empty.
SPARE_COLUMNS = 100

# MaxQuant lists every spectrum of a protein in one cell.
csv.field_size_limit(limits.MAX_LINE_BYTES)


class _Recoded(io.RawIOBase):
    """Text as UTF-8 with line feeds, which is all that Polars reads."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._text.read(max(len(buffer) // 4, 1)).encode()
        buffer[: len(data)] = data
        return len(data)


class TextGrid:
    def __init__(
        self, source: Source, notes: Notes, encoding: str, separator: str | None, header_row: int | None
    ) -> None:
        self._source, self._notes = source, notes
        self._encoding = codecs.lookup(encoding).name
        # Excel for Mac used to end lines with a carriage return alone.
        self._is_ready = self._encoding == "utf-8" and re.search(rb"\r[^\n]", source.read(2**20)) is None
        self.separator = separator or self._find_separator((header_row or 1) - 1)
        notes.file |= {"type": "text", "encoding": self._encoding, "separator": self.separator}

    def _find_separator(self, skip: int) -> str:
        with self._open() as stream:
            lines: list[str] = []
            for line in islice(filter(bytes.strip, islice(self._lines(stream), skip, None)), DIALECT_LINES):
                lines.append(line.decode().strip("\r\n"))
                if len(lines) > 3 and sum(map(len, lines)) > DIALECT_CHARACTERS:
                    break
        # The lines in between may be a long block of settings.
        return find_separator(lines[:4] + lines[4:][-20:])

    def rows(self) -> Iterator[list[str]]:
        with self._open() as stream:
            yield from self._records(stream)

    def count_rows(self, most: int) -> int:
        count = 1
        with self._open() as stream:
            while count <= most and (block := stream.read(2**20)):
                count += _count(block, "\n")
        return count

    def batches(self, skip: int, width: int, columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        with self._open() as stream:
            n_rows = sum(1 for _ in islice(self._records(stream), skip))
            while block := self._block(stream, width, n_rows):
                batch = self._parse(block, width, columns, n_rows)
                n_rows += batch.height
                yield batch

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        with self._source.open() as stream:
            try:
                if self._is_ready:
                    yield stream
                else:
                    with io.TextIOWrapper(stream, encoding=self._encoding) as text:
                        yield io.BufferedReader(_Recoded(text), 2**16)
            except UnicodeError as error:
                raise InputError(
                    f"{self._source.name} is not {self._encoding} text throughout. "
                    "Save it as UTF-8, or set `encoding`.",
                    field="encoding",
                ) from error

    def _lines(self, stream: IO[bytes]) -> Iterator[bytes]:
        while line := stream.readline(limits.MAX_LINE_BYTES + 1):
            limits.check_limit(self._source.name, len(line), limits.MAX_LINE_BYTES, "bytes in a line")
            yield line

    def _records(self, stream: IO[bytes]) -> Iterator[list[str]]:
        reader = csv.reader(
            (line.decode() for line in self._lines(stream)),
            delimiter=self.separator,
            skipinitialspace=self.separator != " ",
        )
        try:
            for row in reader:
                limits.check_limit(self._source.name, len(row), limits.MAX_COLUMNS, "columns")
                yield row
        except csv.Error as error:
            raise InputError(f"Line {reader.line_num} of {self._source.name} cannot be read: {error}.") from error

    def _block(self, stream: IO[bytes], width: int, n_rows: int) -> bytes:
        """Whole rows, after an empty one from which Polars takes the number of columns."""
        lines = self._lines(stream)
        # Polars pays for each column of each block, so a wide table gets larger blocks.
        size = BLOCK_BYTES * min(1 + width // 2000, 8)
        parts = [self.separator.encode() * width + b"\n", stream.read(size), next(lines, b"")]
        quotes = sum(_count(part, '"') for part in parts) if any(map(self._quotes_cells, parts)) else 0
        for line in islice(lines, MAX_LINES_IN_CELL if quotes % 2 else 0):
            parts.append(line)
            quotes += line.count(b'"')
            if quotes % 2 == 0:
                break
        if quotes % 2:
            raise self._stray_quote(b"".join(parts), n_rows)
        return b"".join(parts) if parts[1] else b""

    def _quotes_cells(self, text: bytes) -> bool:
        """Search engines quote nothing, so a quotation mark inside one of their descriptions is just a character."""
        return b'"' in text and (text[:1] == b'"' or b'\n"' in text or self.separator.encode() + b'"' in text)

    def _parse(self, block: bytes, width: int, columns: Sequence[int], n_rows: int) -> pl.DataFrame:
        """These columns. Any beyond the header's are read as well, and must be empty."""
        n_lines = _count(block, "\n") + (not block.endswith(b"\n"))
        is_regular = _count(block, self.separator) == (width - 1) * n_lines + 1
        widest = width + 1 if is_regular else self._widest(block, width, n_rows)
        mend = "Most of its lines are blank or far shorter than the header: remove them."
        limits.check_limit(self._source.name, n_lines * widest, max(4 * len(block), 20_000_000), "empty cells", mend)
        frame = pl.scan_csv(
            self.separator.encode() * (widest - width - 1) + block if widest > width + 1 else block,
            has_header=False,
            separator=self.separator,
            quote_char='"' if self._quotes_cells(block) else None,
            schema={f"column_{index}": pl.String for index in range(widest)},
            truncate_ragged_lines=True,
        )
        try:
            batch = (
                frame if list(columns) == list(range(width)) else frame.select(pl.nth(*columns, *range(width, widest)))
            ).collect()
        except pl.exceptions.PolarsError as error:
            raise self._stray_quote(block, n_rows) from error
        for spare in (batch.drop_in_place(f"column_{index}") for index in range(width, widest)):
            if spare.null_count() < len(spare) and len(overfull := (spare.str.strip_chars() != "").arg_true()):
                raise InputError(
                    f"Row {n_rows + overfull[0]} of {self._source.name} has more cells than the header's {width}. "
                    f"Name every column, and put quotes around any cell that contains {self.separator!r}."
                )
        return batch.slice(1)

    def _widest(self, block: bytes, width: int, n_rows: int) -> int:
        """How many columns to read, so that a surplus cell is seen. Warns of the first line that is too short."""
        lines = block.split(b"\n")
        counts = np.array([line.count(self.separator.encode()) + 1 for line in lines])
        if not any(warning.code == "short_rows" for warning in self._notes.warnings):
            short = np.flatnonzero((counts < width) & (counts > 2)).tolist()
            # An odd number of quotes is a cell that goes on in another line.
            for row in (row for row in short if lines[row].count(b'"') % 2 == 0):
                if sum(map(bool, lines[row].strip().split(self.separator.encode()))) > 2:
                    self._notes.warn(
                        "short_rows",
                        f"Row {n_rows + row} of {self._source.name} has {counts[row]} cells, and the header {width}. "
                        "The last cells of such rows were read as missing. Check that none was lost from the middle.",
                    )
                    break
        return min(int(counts.max()), width + SPARE_COLUMNS)

    def _stray_quote(self, block: bytes, n_rows: int) -> InputError:
        lines = block.decode().split("\n")  # undecodable text is the other reason why Polars gives up
        row = next((row for row, line in enumerate(lines) if line.count('"') % 2), None)
        place = "A line" if row is None else f"Line {n_rows + row}"
        return InputError(
            f"{place} of {self._source.name} has a quotation mark that does not enclose a whole cell. "
            "Remove it, or save the file again from a spreadsheet."
        )


def _count(block: bytes, character: str) -> int:
    """Several times faster than `bytes.count`."""
    codes = np.frombuffer(block, dtype=np.uint8)
    return sum(int(np.count_nonzero(codes[at : at + 2**18] == ord(character))) for at in range(0, len(codes), 2**18))
