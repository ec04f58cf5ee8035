"""From a file to its grid of cells, whether it is text, a workbook or Parquet."""

from panelsift.base.errors import InputError
from panelsift.readers.files.decoding import SAMPLE_BYTES, find_encoding
from panelsift.readers.files.grid import Grid, ParquetGrid
from panelsift.readers.files.sources import OLD_WORKBOOK, PARQUET, ZIP, Source
from panelsift.readers.files.text import TextGrid
from panelsift.readers.files.workbook import read_workbook
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions

# Formats that are not rectangular, by the start of one of their first lines. They are always tab-separated.
SECTIONED = {"somascan": "^HEADER", "mztab": "MTD\tmzTab-version\t"}


def open_grid(source: Source, options: UploadOptions, notes: Notes) -> tuple[Grid, str | None]:
    """The grid, and its format if that is one with sections."""
    start = source.read(SAMPLE_BYTES)
    if not start:
        raise InputError(f"{source.name} is empty. Upload a table with a header row.")
    if start.startswith((ZIP, OLD_WORKBOOK)):
        return read_workbook(source, None if options.sheet == source.member else options.sheet, notes), None
    if start.startswith(PARQUET):
        notes.file["type"] = "parquet"
        return ParquetGrid(source), None
    if (encoding := options.encoding or find_encoding(start)) is None:
        raise InputError(f"{source.name} is not text, a workbook or Parquet. Export the table as CSV, TSV or xlsx.")
    lines = start[: 2**16].decode(encoding, errors="replace").splitlines()
    format = next((name for name, mark in SECTIONED.items() if any(line.startswith(mark) for line in lines)), None)
    return TextGrid(source, notes, encoding, "\t" if format else options.separator), format
