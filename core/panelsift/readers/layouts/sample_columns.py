"""Plain tables with a column a sample."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Bools, Ints
from panelsift.data import vocabulary
from panelsift.data.dataset import Dataset
from panelsift.data.vocabulary import is_named
from panelsift.readers.layouts import roles
from panelsift.readers.layouts.statistics import statistics_columns
from panelsift.readers.tables.annotations import annotations, distinct_names, feature_info
from panelsift.readers.tables.cells import Cells
from panelsift.readers.tables.numbers import GARBLED, NUMBER
from panelsift.readers.tables.table import FileTable

_KIND = (
    "(?P<quantity>#?(?:(?:raw|norm|normali[sz]ed|log2|lfq|maxlfq|total|unique|spectral|psm|peptides?|spec)[ _.]?){0,2}"
    "(?:abundances?|intensity|area|height|ibaq|lfq|top3|quantity|counts?|psms|spec|spectra|peptides|coverage|raw|normali[sz]ed))"
)
QUANTITY = [
    re.compile(pattern, re.I) for pattern in (f"{_KIND}[ _.:]+(?P<sample>.+)", f"(?P<sample>.+?)[ _.:]+{_KIND}")
]


def read_sample_columns(cells: Cells, rows: Ints, used: Ints, sheet_ids: Collection[str]) -> Dataset:
    table, options = cells.table, cells.table.options
    # Rows of labels have no numbers, or a name that gives them away, and say nothing about the columns.
    titles = table.column(used[0], rows)
    has_numbers = np.isin(cells.states[rows][:, used[1:]], (NUMBER, GARBLED)).any(axis=1)
    plain = rows[has_numbers & ~np.array([vocabulary.describes_samples(title or "") for title in titles])]
    among = np.isin(np.arange(len(table.names)), used)
    wordy = roles.holds_words(
        cells.values[plain],
        cells.states[plain],
        among,
        lambda columns: [table.column(column, plain) for column in columns],
    )
    about = [
        column
        for column in used.tolist()
        if wordy[column]
        or not table.names[column]
        or column == used[0]
        or vocabulary.names_features(table.names[column])
    ]
    unwanted = [column for column in used.tolist() if table.names[column] in options.drop_samples]
    numeric = np.setdiff1d(used, [*about, *unwanted]).tolist()
    glimpse = cells.values[plain[:: len(plain) // 1000 + 1]]
    others, sample_of = _other_quantities(table, numeric)
    numeric = [column for column in numeric if column not in others]
    about = sorted({*about, *statistics_columns(table.names, glimpse, numeric, sheet_ids, table.notes)})
    table.texts(about)
    id_column = (
        table.find(options.feature_id, "feature_id")
        if options.feature_id
        else _feature_column(table, about, wordy, plain)
    )
    table.notes.drop("samples", "`drop_samples`", [table.names[column] for column in unwanted])
    measured = np.setdiff1d(used, [*about, id_column, *unwanted, *others])
    roles.check_shape(table, len(measured), len(rows))

    titles = [own or first for own, first in zip(table.column(id_column, rows), titles, strict=True)]
    reasons = roles.annotation_reasons(
        table,
        [title or "?" for title in titles],
        cells.values[np.ix_(rows, measured)].T,
        cells.states[np.ix_(rows, measured)].T,
        lambda found: table.row_texts(rows[found].tolist(), measured.tolist()),
    )
    if again := [index for index in reasons if titles[index] == table.names[id_column]]:
        raise InputError(
            f"Row {table.row_number(rows[again[0]])} of {table.name} is a second header. Delete it, or put an empty "
            "row above it and choose a table with `header_row`."
        )
    described = table.row_texts(rows[list(reasons)].tolist(), measured.tolist())
    feature_rows = np.delete(rows, list(reasons))
    roles.check_shape(table, len(measured), len(feature_rows))
    values = cells.numbers(feature_rows, measured, " If the column is no sample, list it in `drop_samples`.")
    mend = " Or set `feature_id` to a column whose names are all different."
    mend += " If the table has a row for each measurement, set `layout` to `long`."
    row_numbers = [table.row_number(row) for row in feature_rows]
    features = distinct_names(table, "feature name", table.column(id_column, feature_rows), "row", row_numbers, mend)
    header = vocabulary.run_names([sample_of.get(column, table.names[column]) for column in measured])
    info = [
        next((table.column(column, feature_rows) for column in about if is_named(pattern, table.names[column])), None)
        for pattern in (vocabulary.ACCESSION, vocabulary.GENE)
    ]
    table.notes.columns |= {
        "feature_id": table.label(id_column),
        "annotations": {titles[index] or "?": reason for index, reason in reasons.items()},
        "not_samples": [table.label(column) for column in about if column != id_column],
    }
    return Dataset(
        values=np.ascontiguousarray(values.T),
        samples=distinct_names(
            table,
            "sample id",
            [*header],
            "column",
            (measured + 1).tolist(),
            " If the ids are in another row, set `header_row`.",
        ),
        features=features,
        annotations=annotations(table, zip((titles[index] or "?" for index in reasons), described, strict=True)),
        feature_info=feature_info(
            features, info[0] if info[0] and any(map(vocabulary.accessions, info[0])) else None, info[1]
        ),
    )


def _other_quantities(table: FileTable, columns: list[int]) -> tuple[set[int], dict[int, str]]:
    """Where each sample has a column for several quantities: those not chosen, and the chosen ones' sample names."""
    found: dict[str, dict[int, str]] = {}
    for column in columns:
        if match := next(filter(None, (pattern.fullmatch(table.names[column][:200]) for pattern in QUANTITY)), None):
            found.setdefault(match["quantity"], {})[column] = match["sample"]
    sets = Counter(frozenset(samples.values()) for samples in found.values())
    found = {
        kind: samples for kind, samples in found.items() if len(samples) > 1 and sets[frozenset(samples.values())] > 1
    }
    if not found:
        return set(), {}
    if (chosen := table.options.quantity) not in found:
        raise InputError(
            f"{table.name} has several quantities for each sample: {quoted(found)}. Choose one with `quantity`.",
            field="quantity",
        )
    samples = found.pop(chosen)
    table.notes.columns |= {"quantity": chosen, "other_quantities": list(found)}
    table.notes.headers |= {table.names[column]: name for column, name in samples.items()}
    return {column for other in found.values() for column in other}, samples


def _feature_column(table: FileTable, about: list[int], wordy: Bools, rows: Ints) -> int:
    """The first column that names every feature once, accessions first. Failing that, the first that should have."""
    likely = [column for column in about if wordy[column] or vocabulary.names_features(table.names[column])]
    likely = [column for column in likely if vocabulary.squashed(table.names[column]) != "description"] or about
    likely.sort(key=lambda column: not is_named(vocabulary.ACCESSION, table.names[column]))
    complete = (column for column in likely if len(set(filter(None, table.column(column, rows)))) == len(rows))
    return next(complete, likely[0])
