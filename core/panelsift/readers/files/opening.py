"""From a file to its grid of cells, whether it is text, a workbook or Parquet."""

import re

from panelsift.base.errors import InputError
from panelsift.readers.files.decoding import SAMPLE_BYTES, find_encoding
from panelsift.readers.files.grid import Grid, ParquetGrid
from panelsift.readers.files.sources import OLD_WORKBOOK, PARQUET, UNREAD_PACKING, ZIP, Source
from panelsift.readers.files.text import TextGrid
from panelsift.readers.files.workbook import read_workbook
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions

# Formats that are not rectangular, by the start of one of their first lines. They are always tab-separated.
SECTIONED = {"somascan": "^HEADER", "mztab": "MTD\tmzTab-version\t"}


def open_grid(
    source: Source, options: UploadOptions, notes: Notes, of_measurements: bool = True
) -> tuple[Grid, str | None]:
    """The grid, and its format if that is one with sections."""
    start = source.read(SAMPLE_BYTES)
    if not start:
        raise InputError(f"{source.name} is empty. Upload a table with a header row.")
    if start.startswith((ZIP, OLD_WORKBOOK)):
        wanted = None if options.sheet == source.member else options.sheet
        return read_workbook(source, wanted, notes, options.sample_worksheet, of_measurements), None
    if packing := UNREAD_PACKING.get(start[:4]):
        raise InputError(
            f"{source.name} is packed with {packing}, which is not read. Upload it plain, gzipped or zipped."
        )
    if start.startswith(PARQUET):
        notes.file["type"] = "parquet"
        return ParquetGrid(source), None
    if (encoding := options.encoding or find_encoding(start)) is None:
        raise InputError(f"{source.name} is not text, a workbook or Parquet. Export the table as CSV, TSV or xlsx.")
    lines = start[: 2**19].decode(encoding, errors="replace").splitlines()
    if options.header_row is None and (found := _geo_header(lines)):
        raise InputError(
            f"{source.name} is a GEO series matrix or SOFT file, whose table lies under a block of metadata. "
            f"Set `header_row` to {found} to read it.",
            field="header_row",
        )
    format = next((name for name, mark in SECTIONED.items() if any(line.startswith(mark) for line in lines)), None)
    return TextGrid(source, notes, encoding, "\t" if format else options.separator, options.header_row), format


def _geo_header(lines: list[str]) -> int | None:
    """From the samples' titles on, a series matrix has a column a sample, with their characteristics as rows."""
    if not lines or not lines[0].lstrip('"').startswith(("!Series_", "^DATABASE", "^DATASET")):
        return None
    for number, line in enumerate(lines, 1):
        if match := re.match(r'"?!(?:(Sample_title)"?[\t,;]|\w+_table_begin)', line):
            return number if match[1] else number + 1
    return None
