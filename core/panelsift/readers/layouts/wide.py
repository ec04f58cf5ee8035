"""Plain wide tables: which rows hold data, and whether the reading is plausible."""

from collections.abc import Collection
from itertools import combinations

import numpy as np

from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Ints
from panelsift.data import vocabulary
from panelsift.data.dataset import Dataset
from panelsift.data.vocabulary import is_named
from panelsift.readers.layouts.orientation import ASSUMED, COLUMNS, ROWS, TEXT_COLUMN, Sides, orientation
from panelsift.readers.layouts.sample_columns import read_sample_columns
from panelsift.readers.layouts.sample_rows import read_sample_rows
from panelsift.readers.tables.cells import Cells, read_cells
from panelsift.readers.tables.numbers import MISSING, NUMBER
from panelsift.readers.tables.stacked import only_table
from panelsift.readers.tables.table import FileTable

# A table of another structure, read with a row a sample, has no more "features" than this.
HANDFUL = 30
MOST_CLASSES = 20


def read_wide(table: FileTable, sheet_ids: Collection[str]) -> Dataset:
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
    options = table.options
    if options.header_row is None and (np.diff(rows) > 1).any():
        only_table(table.grid.rows(), table.name)
    if options.layout != "auto":
        rule, layout = "option", str(options.layout)
    elif options.feature_id or options.sample_id:
        rule, layout = "option", COLUMNS if options.feature_id else ROWS
    else:
        rule, layout = orientation(Sides.of(cells, rows, used, sheet_ids))
    table.notes.columns |= {"layout": layout, "layout_rule": rule}
    if layout == COLUMNS:
        return read_sample_columns(cells, rows, used, sheet_ids)
    dataset = read_sample_rows(cells, rows, used)
    if rule != "option":
        _check_not_long(dataset, table)
    if rule in (TEXT_COLUMN, ASSUMED):
        _check_not_turned(dataset, table, rule)
    return dataset


def _check_not_long(dataset: Dataset, table: FileTable) -> None:
    """Names that repeat down a column are features if they are called so, or if they cross another column's."""
    n_rows = len(dataset.samples)
    if len(dataset.features) > HANDFUL or len(dataset.annotations) > 2 * HANDFUL:
        return
    repeating = {name: cells for name, cells in dataset.annotations.items() if 2 <= len(set(cells)) <= n_rows / 2}
    # `target` is also what a label is called.
    unexplained = [name for name in repeating if not vocabulary.describes_samples(name)]
    found = [
        name
        for name in unexplained
        if vocabulary.names_features(name) or all(map(vocabulary.accessions, repeating[name]))
    ]
    if dataset.has_ids:
        found = [name for name in found if is_named(vocabulary.ACCESSION, name)]
    if not found and len(dataset.features) <= 2:
        for pair in combinations(repeating, 2):
            if len(set(zip(*(repeating[name] for name in pair), strict=True))) == n_rows:
                found += [name for name in pair if name in unexplained and len(set(repeating[name])) > 2]
    if found:
        raise InputError(
            f"The names in {quoted(found, 3)} of {table.name} repeat as in a long table, with a row for each "
            f"measurement. If it is one, set `layout` to `long`, and `sample_id`, `feature_id` and `quantity` from "
            f"{quoted(filter(None, table.names), 20)}. If each row is a sample, set `layout` to `samples_in_rows`.",
            field="layout",
        )


def _check_not_turned(dataset: Dataset, table: FileTable, rule: str) -> None:
    n_samples, n_features = dataset.values.shape
    has_label = any(
        2 <= len(set(cells) - {None}) <= min(MOST_CLASSES, n_samples - 1) for cells in dataset.annotations.values()
    )
    examples = quoted(dataset.samples, 3)
    if n_samples >= 10 * max(n_features, 10) and not has_label:
        raise InputError(
            f"{table.name} would have {n_samples:,} samples ({examples}), only {n_features} features and no labels. "
            "Set `layout` to `samples_in_columns` if its rows are features, or else to `samples_in_rows`.",
            field="layout",
        )
    if rule == ASSUMED or not has_label:
        table.notes.warn(
            "layout_assumed",
            f"Nothing in {table.name} shows whether its rows or its columns are the samples. Its rows ({examples}) "
            "were read as samples. If they are features, set `layout` to `samples_in_columns`.",
        )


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
    limits = {row for row in rows[:5] + rows[-10:] if is_named(vocabulary.ASSAY_ROW, first[row] or "")}
    table.notes.drop("rows", "an assay's limit or unit", [first[row] or "" for row in sorted(limits)])
    rows = [row for row in rows if row not in limits]
    if not rows:
        raise InputError(f"{table.name} has a header but no rows of data under it.")
    return np.array(rows)
