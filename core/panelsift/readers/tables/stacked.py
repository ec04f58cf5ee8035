"""Files that hold several tables, one under another, as plate readers write them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice

from panelsift.base.errors import InputError, quoted
from panelsift.readers import limits
from panelsift.readers.files.grid import FrameGrid, Grid
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.tables.numbers import looks_like_number
from panelsift.readers.tables.table import FileTable, find_header, tidy

# How much of every file is searched. The rest is searched only where it turns out to have empty rows.
HEAD_CELLS = 50_000
# A table is judged by its first rows.
TOP_ROWS = 12


@dataclass(frozen=True)
class Block:
    """A table between empty rows. Rows are counted from 1."""

    first_row: int
    header_row: int
    header: list[str]
    title: str


def chosen_table(grid: Grid, name: str, options: UploadOptions, notes: Notes) -> FileTable:
    """The file's only table, or the one that `header_row` names."""
    if (number := options.header_row) is None:
        header = find_header(grid, name)
        blocks = only_table(_head(grid), name)
        # Under a long block of settings, the first rows say nothing about the table.
        if blocks and blocks[0].header_row > header[0] and _filled(header[1]) < 0.6 * _filled(blocks[0].header):
            header = blocks[0].header_row, blocks[0].header
        return FileTable(grid, name, options, notes, header)
    cells = next(islice(grid.rows(), number - 1, None), [])
    if not _filled(cells):
        raise InputError(f"Row {number} of {name} is empty, so it is no header.", field="header_row")
    blocks = list(_tables(grid.rows()))
    notes.file["other_tables"] = [block.header_row for block in blocks if block.header_row != number][:100]
    if later := [block.first_row for block in blocks if block.first_row > number]:
        limits.check_limit(name, later[0] * len(cells), limits.MAX_TEXT_CELLS, "cells")
        grid = FrameGrid.of_rows(list(islice(grid.rows(), later[0] - 1)), len(cells), grid.separator)
    return FileTable(grid, name, options, notes, (number, cells))


def only_table(rows: Iterable[list[str]], name: str) -> list[Block]:
    """The one table among these rows, if any can be made out. Several are refused."""
    blocks = list(islice(_tables(rows), 20))
    if len(blocks) > 1:
        listed = "; ".join(f"row {block.header_row}, {block.title}" for block in blocks)
        raise InputError(
            f"{name} holds several tables, with headers in {listed}. Choose one with `header_row`.", field="header_row"
        )
    return blocks


def _head(grid: Grid) -> Iterator[list[str]]:
    n_cells = 0
    for row in grid.rows():
        yield row
        if (n_cells := n_cells + len(row) + 1) > HEAD_CELLS:
            return


def _tables(rows: Iterable[list[str]]) -> Iterator[Block]:
    """A table has three columns or more: different names in its header, and two rows of numbers under it."""
    for is_filled, block in groupby(enumerate(rows, 1), lambda item: any(map(str.strip, item[1]))):
        if not is_filled:
            continue
        top = list(islice(block, TOP_ROWS))
        fullest = max(_filled(row) for _, row in top)
        at = next(index for index, (_, row) in enumerate(top) if _filled(row) >= 0.6 * fullest)
        names = [name for name in map(tidy, top[at][1][:100]) if name]
        with_numbers = sum(sum(map(looks_like_number, row[:100])) > 1 for _, row in top[at + 1 :])
        if len(set(names)) == len(names) > 2 and with_numbers > 1 and not any(map(looks_like_number, names)):
            title = " ".join(filter(None, map(tidy, top[at - 1][1])))[:60] if at else ""
            yield Block(top[0][0], *top[at], f"under {title!r}" if title else f"starting {quoted(names[:3])}")


def _filled(row: list[str]) -> int:
    return sum(map(bool, map(str.strip, row)))
