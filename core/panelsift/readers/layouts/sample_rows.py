"""Plain tables with a row a sample."""

import re

import numpy as np

from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Ints
from panelsift.data import vocabulary
from panelsift.data.dataset import Column, Dataset
from panelsift.data.vocabulary import is_named
from panelsift.readers.layouts import roles
from panelsift.readers.tables.annotations import annotations, distinct_names, feature_info
from panelsift.readers.tables.cells import Cells
from panelsift.readers.tables.table import FileTable

# Fewer counts may rise in small steps by chance.
MIN_RISING_ROWS = 6


def read_sample_rows(cells: Cells, rows: Ints, used: Ints) -> Dataset:
    table = cells.table
    rows = _without_unwanted(table, rows, used)

    def texts(columns: list[int]) -> list[Column]:
        return [[column[row] for row in rows.tolist()] for column in table.texts(columns)]

    whole = slice(None) if len(rows) == len(cells.values) else rows
    reasons = roles.annotation_reasons(table, table.names, cells.values[whole], cells.states[whole], texts)
    blank = set(range(len(table.names))) - set(used.tolist())
    reasons = {column: reason for column, reason in reasons.items() if column not in blank}
    if reasons.get(used[0], roles.WHOLE) == roles.WHOLE and _holds_serial_numbers(cells, rows, used, reasons):
        reasons[used[0]] = roles.SERIAL
    typed = [column for column, reason in reasons.items() if reason not in (roles.CODES, roles.INDEX)]
    described = dict(zip(typed, texts(typed), strict=True))
    for column in reasons.keys() - described.keys():
        described[column] = [None if np.isnan(value) else f"{value:.0f}" for value in cells.values[rows, column]]
    for column in typed:
        if reasons[column] != roles.CHOSEN and table.names[column] in described[column][:50] and len(rows) > 2:
            _check_header(cells, column, rows[described[column].index(table.names[column])])

    id_column = _id_column(table, described, reasons)
    row_numbers = [table.row_number(row) for row in rows]
    if id_column is None:
        samples = [str(number + 1) for number in range(len(rows))]
    else:
        mend = " If these are replicates, set `sample_id` to a column that tells them apart."
        mend += " If they are blanks or pools, list them in `drop_samples`."
        mend += " If the column holds no ids, list it in `annotations`."
        mend += " If the table has a row for each measurement, set `layout` to `long`."
        samples = distinct_names(table, "sample id", table.column(id_column, rows), "row", row_numbers, mend)
        if not is_named(vocabulary.SUBJECT_ID, table.names[id_column]) and reasons.get(id_column) != roles.CHOSEN:
            described.pop(id_column, None)
    if not table.names[used[0]] and all((cell or "").isdigit() for cell in described.get(used[0], [""])):
        table.notes.drop("columns", "row numbers", [table.label(used[0])])
        del described[used[0]]
    counted = id_column is None or (
        not table.names[id_column] and not table.options.sample_id and all(map(str.isdigit, samples))
    )
    measured = np.array([column for column in used if column not in reasons and column != id_column], dtype=np.int64)
    roles.check_shape(table, len(rows), len(measured))
    values = cells.numbers(rows, measured, " If the column describes samples, list it in `annotations`.")
    features = distinct_names(
        table, "feature name", [table.names[column] for column in measured], "column", (measured + 1).tolist()
    )
    if unnamed := [table.label(column) for column in described if not table.names[column] and column != used[0]]:
        table.notes.warn("unnamed_columns", f"{quoted(unnamed)} have no header, so they were read as annotations.")
    table.notes.columns |= {
        "sample_id": None if id_column is None else table.label(id_column),
        "annotations": {table.label(column): reasons[column] for column in sorted(described)},
    }
    return Dataset(
        values=values,
        samples=samples,
        features=features,
        annotations=annotations(table, ((table.label(column), described[column]) for column in sorted(described))),
        feature_info=feature_info(features),
        has_ids=not counted,
    )


def _without_unwanted(table: FileTable, rows: Ints, used: Ints) -> Ints:
    """Blanks and pools go before anything is judged, since they may share one name and hold odd cells."""
    unwanted, chosen = set(table.options.drop_samples), table.options.sample_id
    if not unwanted:
        return rows
    patterns = (vocabulary.SAMPLE_ID, vocabulary.RUN_ID)
    named = [column for pattern in patterns for column in used.tolist() if is_named(pattern, table.names[column])]
    ids = table.column(table.find(chosen, "sample_id") if chosen else (*named, used[0])[0], rows)
    if not unwanted <= set(ids) or unwanted >= set(ids):
        return rows
    table.notes.drop("samples", "`drop_samples`", [name for name in ids if name in unwanted])
    return rows[[name not in unwanted for name in ids]]


def _holds_serial_numbers(cells: Cells, rows: Ints, used: Ints, reasons: dict[int, str]) -> bool:
    """Whether the first column, under a name that says nothing, numbers the samples: 007 or 1042 is no measurement."""
    table, name = cells.table, cells.table.names[used[0]]
    typed = table.column(used[0], rows)
    if name in table.options.features or not all(cell and cell.isdigit() for cell in typed):
        return False
    if any(re.match(r"0\d", cell or "") for cell in typed):
        return True
    # Unpadded numbers must be nearly all different, and count upwards or stand apart from the measurements.
    rest = [column for column in used[1:].tolist() if column not in reasons]
    if not rest or not _nearly_distinct(typed):
        return False
    stem = vocabulary.series(name)
    if stem and any(vocabulary.series(table.names[column]) == stem for column in rest):
        return False
    numbers = cells.values[rows, used[0]]
    is_run = len(rows) > 2 and np.ptp(numbers) == len(rows) - 1
    if len(rows) >= roles.MIN_INDEX_ROWS and is_run:
        return True
    if len(rows) >= MIN_RISING_ROWS and (np.diff(numbers) > 0).all() and np.ptp(numbers) < 2 * len(rows):
        return True
    return used[1] in reasons and bool(
        is_run or not roles.are_whole(cells.values[np.ix_(rows[:100], rest[:100])]).any()
    )


def _nearly_distinct(cells: Column) -> bool:
    """Ids with a slip or two, rather than labels or the subjects of replicates."""
    return len(set(cells)) >= 0.9 * len(cells)


def _check_header(cells: Cells, column: int, row: int) -> None:
    """A column that holds its own name has no header, or has it twice."""
    table = cells.table
    again = table.row_texts([row], range(len(table.names)))[0]
    if [cell or "" for cell in again] == table.names:
        raise InputError(f"Row {table.row_number(row)} of {table.name} repeats the header. Delete it.")
    if 2 * sum(map(bool, map(re.compile(r"[-+.,\deE]+").fullmatch, table.names))) >= len(table.names):
        raise InputError(f"The first row of {table.name} looks like data. Add a header row that names every column.")


def _id_column(table: FileTable, described: dict[int, Column], reasons: dict[int, str]) -> int | None:
    if table.options.sample_id is not None:
        return table.find(table.options.sample_id, "sample_id")
    free = [
        column
        for column in sorted(described)
        if table.names[column] not in table.options.annotations and any(described[column])
    ]
    unique = [
        column for column in free if all(described[column]) and len(set(described[column])) == len(described[column])
    ]

    def named(pattern: re.Pattern[str], among: list[int]) -> list[int]:
        return [column for column in among if is_named(pattern, table.names[column])]

    def is_counter(column: int) -> bool:
        return all((cell or "").isdigit() for cell in described[column])

    # pandas writes its index first in text, and last in Parquet.
    is_parquet = table.notes.file["type"] == "parquet"
    row_names = [
        column for column in free if not (table.names[column] if is_parquet else any(table.names[: column + 1]))
    ]
    by_content = (roles.WORDS, roles.SERIAL)
    # A column that is called the sample id is the id even if it repeats: that is an error to report.
    candidates = [
        *sorted(
            (
                column
                for column in named(vocabulary.SAMPLE_ID, free)
                if column in unique or reasons[column] != roles.CHOSEN
            ),
            key=lambda column: (column not in unique, -len(table.names[column])),
        ),
        *(column for column in row_names if not is_counter(column)),
        *named(vocabulary.RUN_ID, unique),
        *named(vocabulary.SUBJECT_ID, unique),
        *(column for column in unique if vocabulary.squashed(table.names[column]).endswith("id")),
        *(column for column in unique if reasons[column] in by_content and not any(table.names[:column])),
        *(column for column in row_names if column in unique),
        # Numbering the rows instead would hide a sample that was entered twice.
        *(
            column
            for column in free
            if not any(table.names[:column])
            and (reasons[column] in by_content or is_named(vocabulary.RUN_ID, table.names[column]))
            and _nearly_distinct(described[column])
        ),
    ]
    return candidates[0] if candidates else None
