"""Plain wide tables: which rows hold data, and along which side the samples lie."""

import re
from collections.abc import Collection

import numpy as np

from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Ints
from panelsift.data import vocabulary
from panelsift.data.dataset import Dataset
from panelsift.data.vocabulary import is_named, run_name
from panelsift.readers.layouts.sample_columns import read_sample_columns
from panelsift.readers.layouts.sample_rows import read_sample_rows
from panelsift.readers.tables.cells import Cells, read_cells
from panelsift.readers.tables.numbers import MISSING, NUMBER, TEXT
from panelsift.readers.tables.table import Table

LIKE_SAMPLE = re.compile(
    r"(?i:(?:s|sample|run|patient|pt|subject|ctrl|control|case|healthy|normal|tumou?r|cancer|wt|ko|qc)[ _.-]?\d.*)"
)


def read_wide(table: Table, sheet_ids: Collection[str]) -> Dataset:
    """`sheet_ids` is every run name in the sample sheet, which shows along which side the samples lie."""
    columns = range(len(table.names))
    described = [column for column in columns if vocabulary.describes_samples(table.names[column])]
    cells = read_cells(table, columns, {0, *described[:200]})
    filled = cells.states != MISSING
    used = np.array([column for column in columns if table.names[column] or filled[:, column].any()], dtype=np.int64)
    if len(used) < 2:
        raise InputError(
            f"{table.name} has only one column. A table needs ids or labels beside its measurements, separated by "
            "commas, semicolons or tabs."
        )
    rows = _data_rows(cells, used)
    layout = table.options.layout if table.options.layout != "auto" else _layout(cells, rows, used, sheet_ids)
    table.notes.columns["layout"] = layout
    if layout == "samples_in_rows":
        return read_sample_rows(cells, rows, used)
    return read_sample_columns(cells, rows, used, sheet_ids)


def _data_rows(cells: Cells, used: Ints) -> Ints:
    """Without empty rows, totals, and notes under the table."""
    table = cells.table
    n_filled = (cells.states != MISSING).sum(axis=1)
    first = table.texts([used[0]])[0]
    rows = np.flatnonzero(n_filled).tolist()
    end = len(rows)
    for index in range(len(rows) - 1, 0, -1):
        row = rows[index]
        if not (text := first[row]):
            break
        after_gap = not n_filled[rows[0] : row].all()
        is_note = n_filled[row] == 1 and (text.count(" ") > 1 or not text[0].isalnum() or after_gap)
        is_note |= after_gap and n_filled[row] <= 3 and not (cells.states[row] == NUMBER).any()
        # MAX is a protein.
        is_statistic = is_named(vocabulary.STATISTIC_ROW, text) and text != "MAX"
        if (
            is_note
            or is_named(vocabulary.SUMMARY_ROW, text)
            or (is_statistic and ("%" in text or not n_filled[row - 1]))
        ):
            end = index
        elif not (is_statistic or text == "MAX"):
            break
    rows, footer = rows[:end], [first[row] or "" for row in rows[end:]]
    table.notes.drop("rows", "a total or a note under the table", footer)
    if not rows:
        raise InputError(f"{table.name} has a header but no rows of data under it.")
    return np.array(rows)


def _layout(cells: Cells, rows: Ints, used: Ints, sheet_ids: Collection[str]) -> str:
    table, options = cells.table, cells.table.options
    if options.feature_id or options.sample_id:
        return "samples_in_columns" if options.feature_id else "samples_in_rows"
    header = [table.names[column] for column in used[1:]]
    first = [cell for cell in table.column(used[0], rows) if cell]
    is_text, is_filled = (
        (found if len(rows) == len(found) else found[rows]).take(used, axis=1)
        for found in (cells.states == TEXT, cells.states != MISSING)
    )
    # Where samples are in columns, a row of labels has text right across.
    n_text = is_text[:, 1:].sum(axis=1)
    of_labels = is_filled[:, 0] & (n_text > 1) & (n_text == is_filled[:, 1:].sum(axis=1))
    wordy = 2 * is_text[~of_labels].sum(axis=0) > is_filled[~of_labels].sum(axis=0)
    text_names = [table.names[column] for column in used[wordy]]

    def in_sheet(found: list[str]) -> float:
        return sum(run_name(name) in sheet_ids for name in found) / max(len(found), 1) if sheet_ids else 0

    def described(found: list[str]) -> bool:
        return any(
            not (LIKE_SAMPLE.fullmatch(name) or vocabulary.names_features(name))
            for name in filter(vocabulary.describes_samples, found)
        )

    def like_samples(found: list[str]) -> bool:
        matches = [LIKE_SAMPLE.fullmatch(name) or run_name(name) != name for name in found[:200]]
        return 2 * sum(map(bool, matches)) > len(matches)

    def like_features(found: list[str]) -> bool:
        return 2 * sum(bool(vocabulary.accessions(name)) for name in found[:200]) > len(found[:200])

    # The first piece of evidence decides: True for samples in columns, False for samples in rows.
    evidence = [
        (in_sheet(header) > max(0.5, in_sheet(first)), True),
        (of_labels.all() or (in_sheet(first) > 0.5 and wordy[0]), False),
        (any(is_named(vocabulary.SAMPLE_ID, name) and vocabulary.squashed(name) != "id" for name in header), False),
        (
            of_labels.any()
            and not (of_labels.all() or wordy[1:].any() or like_samples(first) or table.names[used[0]] in first),
            True,
        ),
        (any(map(vocabulary.names_features, text_names)) and not described(text_names[1:]), True),
        (vocabulary.names_features(table.names[used[0]]) and not described(header), True),
        (
            described(
                [
                    name
                    for name in filter(vocabulary.describes_samples, header)
                    if not is_named(vocabulary.ABOUT_FEATURES, name)
                ]
            ),
            False,
        ),
        (like_samples(header) and not like_samples(first), True),
        (like_features(first) and not like_features(header), True),
        (any(name in first for name in options.annotations), True),
        (bool(wordy[1:].any()) or like_samples(first) or like_features(header), False),
        (described(first[:100] + first[-100:]), True),
        (vocabulary.describes_samples(table.names[used[0]]) or not wordy[0], False),
    ]
    for holds, in_columns in evidence:
        if holds:
            return "samples_in_columns" if in_columns else "samples_in_rows"
    table.notes.warn(
        "layout_assumed",
        f"Nothing in {table.name} shows whether its rows or its columns are the samples. Its rows ({quoted(first, 3)}) "
        "were read as samples. If they are features, set `layout` to `samples_in_columns`.",
    )
    return "samples_in_rows"
