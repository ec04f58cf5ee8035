"""Excel workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import fastexcel
import polars as pl

from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.readers import limits
from panelsift.readers.files.grid import FrameGrid
from panelsift.readers.files.sources import ZIP, Source, check_entries, unpacking
from panelsift.readers.notes import Notes

MEND = "Delete stray cells far from the table, or save the sheet as CSV."
# A first worksheet with more different numbers than this is taken to be the measurements.
MANY_NUMBERS = 2000
FILLED_CELL = r"""\sr\s*=\s*["'][A-Za-z]+[0-9]+["'](?:[^>]*[^>/])?>"""
SHARED_TEXT = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d{1,9})""")


def read_workbook(
    source: Source, wanted: str | None, notes: Notes, spare: str | None, of_measurements: bool
) -> FrameGrid:
    """The `wanted` worksheet, or else the first that holds a table. The `spare` one is the sample sheet."""
    content = source.whole()
    if isinstance(content, Path):
        limits.check_limit(source.name, content.stat().st_size, limits.MAX_TEXT_BYTES, "bytes", MEND)
        content = content.read_bytes()
    if content.startswith(ZIP):
        _check_size(content, source)
    try:
        book = fastexcel.read_excel(content)
        if wanted is not None and wanted not in book.sheet_names:
            raise unknown_name(f"worksheet in {source.name} called", wanted, book.sheet_names, field="sheet")
        names = [name for name in book.sheet_names if name != spare] if wanted is None else [wanted]
        for name in names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.height > 1 and sheet.width > 1 and (sheet.visible == "visible" or wanted):
                break
        else:
            raise InputError(f"{source.name} has no table in {quoted([wanted] if wanted else book.sheet_names)}.")
        numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
        if of_measurements:
            _check_holds_the_data(source.name, book, names[names.index(name) :], numbers)
        cells = _exact(sheet.to_polars(), numbers)
    except fastexcel.FastExcelError as error:
        raise InputError(f"{source.name} cannot be opened as a workbook. Save it as xlsx, with no password.") from error
    notes.file |= {"type": "workbook", "worksheet": name}
    if len(book.sheet_names) > 1:
        notes.file["other_worksheets"] = [other for other in book.sheet_names if other != name]
    return FrameGrid(cells)


def _check_holds_the_data(filename: str, book: fastexcel.ExcelReader, names: list[str], first: pl.DataFrame) -> None:
    """A worksheet of settings or of samples may come before the measurements, which are far more numbers."""

    def count(numbers: pl.DataFrame) -> int:
        return pl.concat([pl.Series(dtype=pl.Float64), *numbers.get_columns()]).drop_nulls().n_unique()

    if len(names) == 1 or (own := count(first)) > MANY_NUMBERS:
        return
    for name in names[1:]:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float")
        if sheet.visible == "visible" and (other := count(sheet.to_polars())) > 5 * max(own, 5):
            raise InputError(
                f"Worksheet {names[0]!r} of {filename} holds {own:,} different numbers, and {name!r} holds {other:,}. "
                f"Set `sheet` to the one with the measurements: {quoted(names, 20)}.",
                field="sheet",
            )


def _exact(texts: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """Every cell as text. The library's own text has only nine decimals, and a time on every date."""
    text, number = (pl.concat(frame.get_columns(), rechunk=True) for frame in (texts, numbers))
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    text = text.str.strip_suffix(" 00:00:00").scatter(rounded.arg_true(), number.filter(rounded).cast(pl.String))
    height = texts.height
    return pl.DataFrame({name: text.slice(index * height, height) for index, name in enumerate(texts.columns)})


def _check_size(content: bytes, source: Source) -> None:
    """The library takes memory for the whole rectangle of a sheet and for every use of a shared text."""
    with unpacking(source.name), zipfile.ZipFile(io.BytesIO(content)) as book:
        check_entries(source.name, book.infolist(), source.path.stat().st_size)
        size = sum(entry.file_size for entry in book.infolist())
        limits.check_limit(source.name, size, limits.MAX_TEXT_BYTES, "bytes once unpacked", MEND)
        shared = [name for name in book.namelist() if name.lower().endswith("sharedstrings.xml")]
        lengths = [len(text) for name in shared for block in _blocks(book, name, b"si>") for text in _texts(block)]
        for part in set(book.namelist()) - set(shared):
            n_rows = n_columns = n_row_tags = n_characters = 0
            for block in _blocks(book, part, b"row>"):
                rows = block.split(b"row>")
                n_row_tags += len(rows) - 1 + block.count(b"row/>")
                last_row, last_column = _farthest_cell(block)
                # Cells that state no place follow one another.
                n_rows = max(n_rows, last_row, n_row_tags // 2)
                n_columns = max(n_columns, last_column, *(row.count(b"c>") // 2 for row in rows))
                uses = (int(index) for index in SHARED_TEXT.findall(block))
                n_characters += sum(lengths[index] for index in uses if index < len(lengths))
                limits.check_limit(source.name, n_rows * n_columns, limits.MAX_TEXT_CELLS, "cells in a sheet", MEND)
                limits.check_limit(source.name, n_characters, limits.MAX_TEXT_BYTES, "characters in a sheet", MEND)


def _blocks(book: zipfile.ZipFile, part: str, ending: bytes) -> Iterator[bytes]:
    """A part's XML in pieces that end with a whole element."""
    rest = b""
    with book.open(part) as stream:
        while more := stream.read(max(2**22, len(rest))):
            block, found, rest = (rest + more).rpartition(ending)
            yield block + found
    yield rest


def _texts(block: bytes) -> list[bytes]:
    return re.split(rb"</(?:\w+:)?si>", block)[:-1]


def _farthest_cell(block: bytes) -> tuple[int, int]:
    cells = pl.Series([block.decode(errors="replace")]).str.extract_all(FILLED_CELL)[0]
    places = cells.str.extract_groups(r"([A-Za-z]+)([0-9]+)[\"']").struct.unnest()
    letters = max(places["1"].unique().str.to_uppercase(), key=lambda name: (len(name), name), default="")
    column = sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters[:8])))
    return places["2"].str.head(12).cast(pl.Int64).max() or 0, column
