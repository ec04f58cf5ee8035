"""Delimited text, read a block at a time so that memory follows the values and not the file."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

import chardet
import clevercsv
import numpy as np
import polars as pl

from panelsift.errors import InputError
from panelsift.readers import limits
from panelsift.readers.notes import Notes
from panelsift.readers.sources import Source

BLOCK_BYTES = 16 * 2**20
MAX_LINES_IN_CELL = 100
ENCODING_SAMPLE_BYTES = 8 * 2**20
# One accented letter cannot tell code pages apart, so only the commonest is a candidate.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
SEPARATORS = [",", "\t", ";", "|"]
DIALECT_SAMPLE_LINES = 24
# The start of a line, never ending inside quotes.
LINE_START = re.compile(r'(?:"[^"]*"|[^"\r\n]){0,800}')

# MaxQuant lists every spectrum of a protein in one cell.
csv.field_size_limit(limits.MAX_LINE_BYTES)


def find_encoding(source: Source) -> str:
    sample = source.read(ENCODING_SAMPLE_BYTES)
    found = chardet.detect(sample, max_bytes=ENCODING_SAMPLE_BYTES, include_encodings=ENCODINGS)["encoding"]
    if found is None:
        raise InputError(f"{source.name} is not text, a workbook or Parquet. Export the table as CSV, TSV or xlsx.")
    return "utf-8" if found == "ascii" else found


def _find_separator(sample: str, name: str) -> str:
    # Other punctuation would be tried as quotes and escapes, which tables do not use.
    sample = re.sub(r"[^\w\s.,;|+-]", "x", re.sub(r'"[^"\n]*"', "x", sample))
    dialect = clevercsv.Detector().detect(sample, delimiters=SEPARATORS)
    if dialect is None:
        raise InputError(f"It is not clear what separates the columns of {name}. Set `separator`.")
    return dialect.delimiter or ","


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
    def __init__(self, source: Source, notes: Notes, encoding: str | None, separator: str | None) -> None:
        self._source, self._notes = source, notes
        self._encoding = codecs.lookup(encoding or find_encoding(source)).name
        # Excel for Mac used to end lines with a carriage return alone.
        self._is_ready = self._encoding == "utf-8" and re.search(rb"\r[^\n]", source.read(2**20)) is None
        with self._open() as stream:
            starts = (LINE_START.match(line.decode()) for line in islice(self._lines(stream), DIALECT_SAMPLE_LINES))
            lines = [start[0] for start in starts if start and start[0].strip()]
        sample = "\n".join(lines[: 8 if sum(map(len, lines)) > 8000 else None])
        self._separator = separator or _find_separator(sample, source.name)
        self.separator: str | None = self._separator
        notes.file |= {"type": "text", "encoding": self._encoding, "separator": self._separator}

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
                    f"{self._source.name} is not {self._encoding} text throughout. Save it as UTF-8, or set `encoding`."
                ) from error

    def _lines(self, stream: IO[bytes]) -> Iterator[bytes]:
        while line := stream.readline(limits.MAX_LINE_BYTES + 1):
            limits.check_limit(self._source.name, len(line), limits.MAX_LINE_BYTES, "bytes in a line")
            yield line

    def _records(self, stream: IO[bytes]) -> Iterator[list[str]]:
        reader = csv.reader(
            (line.decode() for line in self._lines(stream)),
            delimiter=self._separator,
            skipinitialspace=self._separator != " ",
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
        parts = [self._separator.encode() * width + b"\n", stream.read(size), next(lines, b"")]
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
        return b'"' in text and (text[:1] == b'"' or b'\n"' in text or self._separator.encode() + b'"' in text)

    def _parse(self, block: bytes, width: int, columns: Sequence[int], n_rows: int) -> pl.DataFrame:
        n_lines = _count(block, "\n") + (not block.endswith(b"\n"))
        mend = "Most of its lines are blank or far shorter than the header: remove them."
        limits.check_limit(self._source.name, n_lines * width, max(4 * len(block), 20_000_000), "empty cells", mend)
        # A spare column catches a row that has more cells than the header.
        names = [f"column_{index}" for index in range(width + 1)]
        try:
            frame = pl.scan_csv(
                block,
                has_header=False,
                separator=self._separator,
                quote_char='"' if self._quotes_cells(block) else None,
                schema=dict.fromkeys(names, pl.String),
                truncate_ragged_lines=True,
            )
            batch = (frame if list(columns) == list(range(width)) else frame.select(pl.nth(*columns, width))).collect()
        except pl.exceptions.PolarsError as error:
            block.decode()  # the other possible cause
            raise self._stray_quote(block, n_rows) from error
        spare = batch.drop_in_place(names[-1])
        if spare.null_count() < len(spare) and len(overfull := (spare.str.strip_chars() != "").arg_true()):
            raise InputError(
                f"Row {n_rows + overfull[0]} of {self._source.name} has more cells than the header's {width}. Name "
                f"every column, and put quotes around any cell that contains {self._separator!r}."
            )
        if batch.to_series(-1).null_count() > 1 and _count(block, self._separator) <= (width - 1) * n_lines:
            self._warn_of_short_row(block, width, n_rows)
        return batch.slice(1)

    def _warn_of_short_row(self, block: bytes, width: int, n_rows: int) -> None:
        if any(warning.code == "short_rows" for warning in self._notes.warnings):
            return
        for number, row in enumerate(self._records(io.BytesIO(block)), n_rows):
            if len(row) < width and sum(map(bool, row)) > 2:
                self._notes.warn(
                    "short_rows",
                    f"Row {number} of {self._source.name} has {len(row)} cells, and the header {width}. The last "
                    "cells of such rows were read as missing. Check that none was lost from the middle.",
                )
                return

    def _stray_quote(self, block: bytes, n_rows: int) -> InputError:
        separator = re.escape(self._separator.encode())
        cell = rb'(?:"(?:[^"]|"")*+"\r?|[^"\n%b]*+)' % separator
        sound = re.match(rb"(?:%b[\n%b])*+" % (cell, separator), block)
        line = n_rows + block.count(b"\n", 0, sound.end() if sound else 0)
        return InputError(
            f"Line {line} of {self._source.name} has a quotation mark that does not enclose a whole cell. "
            "Remove it, or save the file again from a spreadsheet."
        )


def _count(block: bytes, character: str) -> int:
    """Several times faster than `bytes.count`."""
    codes = np.frombuffer(block, dtype=np.uint8)
    return sum(int(np.count_nonzero(codes[at : at + 2**18] == ord(character))) for at in range(0, len(codes), 2**18))
