"""Exports with a row a protein and a column a sample."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.data.dataset import Dataset
from panelsift.data.vocabulary import run_names
from panelsift.readers import limits
from panelsift.readers.exports.description import WideExport, first_present, kept, named_features, present
from panelsift.readers.layouts.statistics import statistics_columns
from panelsift.readers.tables.annotations import annotations, distinct_names
from panelsift.readers.tables.cells import read_cells
from panelsift.readers.tables.numbers import MISSING, TEXT
from panelsift.readers.tables.table import FileTable

Quantities = dict[str, dict[int, re.Match[str]]]


def quantity_columns(table: FileTable, export: WideExport, among: Sequence[int] | None = None) -> Quantities:
    """Each kind of quantity that the table has, best first, with its columns."""
    if among is None:
        before = -1 if export.after is None else present(table, [export.after]).get(export.after, len(table.names))
        among = range(before + 1, len(table.names))
    names = ((column, table.names[column]) for column in among)
    candidates = [
        (column, name)
        for column, name in names
        if len(name) < 1000 and not re.fullmatch(export.not_samples, name, re.I)
    ]
    found = {}
    for kind, pattern in export.quantities.items():
        fullmatch = re.compile(pattern, re.IGNORECASE).fullmatch
        found[kind] = {column: match for column, name in candidates if (match := fullmatch(name))}
    return {kind: columns for kind, columns in found.items() if columns}


def read_protein_rows(
    table: FileTable, export: WideExport, quantities: Quantities, sheet_ids: Collection[str] = ()
) -> tuple[Dataset, list[int]]:
    """The dataset, and the table's column for each of its samples."""
    kind = table.options.quantity or next(iter(quantities))
    if kind not in quantities:
        raise unknown_name(f"quantity in {table.name} called", kind, quantities, field="quantity")
    id_column = first_present(table, export.feature_id, table.options.feature_id)
    assert id_column is not None
    matches = _without_totals(table, kind, quantities[kind]) if export.format == "maxquant" else quantities[kind]
    about = export.feature_columns(table)
    cells = read_cells(table, list(matches), {id_column, *about.values()})
    ids = table.texts([id_column])[0]
    columns = dict(zip(about, table.texts(list(about.values())), strict=True))

    keep = kept(table, export, "features", ids, columns)
    # Excel breaks MaxQuant's long lists of spectrum numbers over several rows, and people add notes below.
    nameless = np.array([not re.search("[A-Za-z]", name or "") or (name or "").count(" ") > 1 for name in ids])
    debris = keep & nameless & (cells.states == MISSING).all(axis=1)
    table.notes.drop("rows", "no protein id and no values", count=sum(bool(ids[row]) for row in np.flatnonzero(debris)))
    keep &= ~debris
    samples = run_names([match["sample"] for match in matches.values()])
    rows, positions = np.flatnonzero(keep), np.flatnonzero(kept(table, export, "samples", [*samples], {}))
    # Where a sample's column has no prefix, columns that were added in a spreadsheet fit the pattern too.
    titles = [match[0] for match in matches.values()]
    if export.format != "perseus" and titles == [match["sample"] for match in matches.values()]:
        glimpse = cells.values[rows[:: len(rows) // 1000 + 1]]
        added = sorted(statistics_columns(titles, glimpse, positions.tolist(), sheet_ids, table.notes))
        table.notes.drop("columns", "a statistic", [titles[position] for position in added])
        states = cells.states[rows[:1000]]
        remarks = np.flatnonzero((states == TEXT).any(axis=0) & np.isin(states, (TEXT, MISSING)).all(axis=0))
        table.notes.drop("columns", "text", [titles[position] for position in remarks])
        positions = np.setdiff1d(positions, [*added, *remarks])
        if not len(positions):
            raise InputError(f"{table.name} has no samples: {quoted(titles)} are statistics or text.")
    limits.check_shape(table.name, len(positions), len(rows))
    values = cells.numbers(rows, positions).T.copy()
    export = replace(export, zero_is_missing=False) if "count" in kind.lower() else export.holding(values)
    zeros = (values == 0) & export.zero_is_missing
    values[zeros] = np.nan
    if np.isnan(values).all() and len(quantities) > 1:
        others = [other for other in quantities if other != kind]
        raise InputError(
            f"Every {kind} in {table.name} is zero or empty. Set `quantity` to one of {quoted(others)}.",
            field="quantity",
        )

    if kind in export.averages:
        table.notes.warn(
            "summary_values",
            f"The {kind} of {table.name} are averages of groups, so each sample is a group. For a comparison, export "
            "the abundances of each sample.",
        )
    names, info = named_features(export, ids, columns, keep)
    header = list(matches.items())
    described = [
        (group, [header[position][1][group] or None for position in positions])
        for group in header[0][1].re.groupindex
        if group != "sample"
    ]
    for found in quantities.values():
        table.notes.headers |= {match[0]: match["sample"] for match in found.values()}
    table.notes.columns |= {
        "layout": "samples_in_columns",
        "feature_id": table.label(id_column),
        "quantity": kind,
        "other_quantities": [other for other in quantities if other != kind],
    }
    numbers = [header[position][0] + 1 for position in positions]
    dataset = Dataset(
        values=values,
        samples=distinct_names(table, "sample id", [samples[position] for position in positions], "column", numbers),
        features=distinct_names(table, "protein id", names, "row", [table.row_number(row) for row in rows]),
        annotations=annotations(table, (item for item in described if any(item[1]))),
        feature_info=info,
        format=export.format,
        logged=export.logged,
        zeros_missing=export.zero_is_missing,
        below_limit=bool(zeros.any()),
    )
    return dataset, [number - 1 for number in numbers]


def _without_totals(table: FileTable, kind: str, matches: dict[int, re.Match[str]]) -> dict[int, re.Match[str]]:
    """With labels, MaxQuant adds sums beside `L A` and `H A`: `L` and `H` of each channel, and `A` of an experiment."""
    labelled = re.compile(r"(\d+)[ ._](.+)" if kind.startswith("Reporter") else r"([LMH])[ ._](.+)")
    channels = defaultdict(set)
    for match in matches.values():
        if parts := labelled.fullmatch(match["sample"]):
            channels[parts[2]].add(parts[1])
    sums = {experiment: found for experiment, found in channels.items() if len(found) > 1}
    names = set().union(*sums.values(), () if kind.startswith("Reporter") else sums)
    totals = [column for column, match in matches.items() if match["sample"] in names]
    table.notes.drop("columns", "a sum of other columns", [table.names[column] for column in totals])
    return {column: match for column, match in matches.items() if column not in totals}
