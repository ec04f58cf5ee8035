"""Delimited text, read a block at a time so that memory follows the values and not the file."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import IO

import chardet
import clevercsv
import polars as pl

from panelsift.errors import InputError
from panelsift.readers import limits
from panelsift.readers.notes import Notes
from panelsift.readers.sources import Source

BLOCK_CHARACTERS = 32 * 2**20
ENCODING_SAMPLE_BYTES = 8 * 2**20
# One accented letter cannot tell code pages apart, so only the commonest is a candidate.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
SEPARATORS = [",", "\t", ";", "|"]
DIALECT_SAMPLE_LINES = 30
# The start of a line, never ending inside quotes.
LINE_START = re.compile(r'(?:"[^"]*"|[^"\n]){0,1500}')

# MaxQuant lists every spectrum of a protein in one cell.
csv.field_size_limit(limits.MAX_LINE_CHARACTERS)


def find_encoding(source: Source) -> str:
    sample = source.read(ENCODING_SAMPLE_BYTES)
    found = chardet.detect(sample, max_bytes=ENCODING_SAMPLE_BYTES, include_encodings=ENCODINGS)["encoding"]
    if found is None:
        raise InputError(f"{source.name} is not text, a workbook or Parquet. Export the table as CSV, TSV or xlsx.")
    return "utf-8" if found == "ascii" else found


@contextmanager
def open_text(source: Source, encoding: str | None = None) -> Iterator[IO[str]]:
    encoding = encoding or find_encoding(source)
    with source.open() as stream:
        try:
            yield io.TextIOWrapper(stream, encoding=encoding)
        except UnicodeError as error:
            raise InputError(
                f"{source.name} is not {encoding} text throughout. Save it as UTF-8, or set `encoding`."
            ) from error


class TextGrid:
    def __init__(self, source: Source, notes: Notes, encoding: str | None, separator: str | None) -> None:
        self._source, self._notes = source, notes
        self._encoding = encoding or find_encoding(source)
        with open_text(source, self._encoding) as stream:
            lines = islice(self._lines(stream), DIALECT_SAMPLE_LINES)
            sample = "\n".join(start[0] for line in lines if (start := LINE_START.match(line)) and start[0].strip())
        dialect = clevercsv.Detector().detect(sample, delimiters=[separator] if separator else SEPARATORS)
        if dialect is None and separator is None:
            raise InputError(f"It is not clear what separates the columns of {source.name}. Set `separator`.")
        self._separator: str = separator or dialect.delimiter or ","
        self.separator: str | None = self._separator
        # Search engines write tabs and quote nothing, so a quotation mark in their descriptions is just a character.
        self._quoted = self._separator != "\t" or (dialect is not None and dialect.quotechar == '"')
        notes.file |= {"type": "text", "encoding": self._encoding.lower(), "separator": self._separator}

    def rows(self) -> Iterator[list[str]]:
        with open_text(self._source, self._encoding) as stream:
            yield from self._records(stream)

    def count_rows(self, most: int) -> int:
        count = 1
        with open_text(self._source, self._encoding) as stream:
            while count <= most and (block := stream.read(2**20)):
                count += block.count("\n")
        return count

    def batches(self, skip: int, width: int, columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        with open_text(self._source, self._encoding) as stream:
            n_rows = sum(1 for _ in islice(self._records(stream), skip))
            while block := self._block(stream, n_rows):
                batch = self._parse(block, width, columns, n_rows)
                n_rows += batch.height
                yield batch

    def _lines(self, stream: IO[str]) -> Iterator[str]:
        while line := stream.readline(limits.MAX_LINE_CHARACTERS + 1):
            limits.check_limit(self._source.name, len(line), limits.MAX_LINE_CHARACTERS, "characters in a line")
            yield line

    def _records(self, stream: IO[str]) -> Iterator[list[str]]:
        quoting = csv.QUOTE_MINIMAL if self._quoted else csv.QUOTE_NONE
        reader = csv.reader(self._lines(stream), delimiter=self._separator, quoting=quoting, skipinitialspace=True)
        try:
            for row in reader:
                limits.check_limit(self._source.name, len(row), limits.MAX_COLUMNS, "columns")
                yield row
        except csv.Error as error:
            raise InputError(f"Line {reader.line_num} of {self._source.name} cannot be read: {error}.") from error

    def _block(self, stream: IO[str], n_rows: int) -> bytes:
        """Whole rows. A row may span lines inside quotes."""
        lines = self._lines(stream)
        parts = [stream.read(BLOCK_CHARACTERS), next(lines, "")]
        quotes = sum(part.count('"') for part in parts if self._quoted and '"' in part)
        for line in islice(lines, 100 * (quotes % 2)):
            parts.append(line)
            quotes += line.count('"')
            if quotes % 2 == 0:
                break
        if quotes % 2:
            raise self._stray_quote("".join(parts).encode(), n_rows)
        return "".join(parts).encode()

    def _parse(self, block: bytes, width: int, columns: Sequence[int], n_rows: int) -> pl.DataFrame:
        n_lines = block.count(b"\n") + (not block.endswith(b"\n"))
        mend = "Most of its lines are blank or far shorter than the header: remove them."
        limits.check_limit(self._source.name, n_lines * width, max(4 * len(block), 20_000_000), "empty cells", mend)
        # A spare column catches a row that has more cells than the header.
        names = [f"column_{index}" for index in range(width + 1)]
        try:
            frame = pl.scan_csv(
                # Polars takes the number of columns from the first row.
                self._separator.encode() * width + b"\n" + block,
                has_header=False,
                separator=self._separator,
                quote_char='"' if self._quoted else None,
                schema=dict.fromkeys(names, pl.String),
                truncate_ragged_lines=True,
            )
            batch = (frame if list(columns) == list(range(width)) else frame.select(pl.nth(*columns, width))).collect()
        except pl.exceptions.PolarsError as error:
            raise self._stray_quote(block, n_rows) from error
        spare = batch.drop_in_place(names[-1])
        if spare.null_count() < len(spare) and len(overfull := (spare.str.strip_chars() != "").arg_true()):
            raise InputError(
                f"Row {n_rows + overfull[0]} of {self._source.name} has more cells than the header's {width}. Name "
                f"every column, and put quotes around any cell that contains {self._separator!r}."
            )
        if block.count(self._separator.encode()) < (width - 1) * n_lines:
            self._warn_of_short_row(block, width, n_rows)
        return batch.slice(1)

    def _warn_of_short_row(self, block: bytes, width: int, n_rows: int) -> None:
        if any(warning.code == "short_rows" for warning in self._notes.warnings):
            return
        for number, row in enumerate(self._records(io.StringIO(block.decode())), n_rows + 1):
            if 1 < len(row) < width:
                self._notes.warn(
                    "short_rows",
                    f"Row {number} of {self._source.name} has {len(row)} cells, and the header {width}. The last "
                    "cells of such rows were read as missing. Check that none was lost from the middle.",
                )
                return

    def _stray_quote(self, block: bytes, n_rows: int) -> InputError:
        separator = re.escape(self._separator.encode())
        cell = rb'(?:"(?:[^"]|"")*+"|[^"\n%b]*+)' % separator
        sound = re.match(rb"(?:%b[\n%b])*+" % (cell, separator), block)
        line = n_rows + 1 + block.count(b"\n", 0, sound.end() if sound else 0)
        return InputError(
            f"Line {line} of {self._source.name} has a quotation mark that does not enclose a whole cell. "
            "Remove it, or save the file again from a spreadsheet."
        )
