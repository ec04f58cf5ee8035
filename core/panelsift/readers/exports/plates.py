"""Affinity panels: a row a sample, under rows that describe the assays. Olink's workbook and SomaScan's ADAT."""

import re
from dataclasses import replace
from itertools import islice

import numpy as np

from panelsift.base.errors import InputError
from panelsift.data.dataset import Column, Dataset
from panelsift.data.vocabulary import squashed
from panelsift.readers import limits
from panelsift.readers.exports import vendors
from panelsift.readers.exports.description import Export, kept, named_features
from panelsift.readers.files.grid import Grid
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.tables.annotations import annotations, distinct_names
from panelsift.readers.tables.cells import read_cells
from panelsift.readers.tables.table import HEAD_ROWS, Table, tidy

OLINK_HEAD_ROWS = 12


def read_somascan(grid: Grid, name: str, options: UploadOptions, notes: Notes) -> Dataset:
    rows = enumerate(islice(grid.rows(), HEAD_ROWS), 1)
    any(row[:1] == ["^TABLE_BEGIN"] for _, row in rows)
    # Each row about the reagents starts with its title, in the column between the samples' fields and the values.
    about: dict[str, Column] = {}
    gap = 0
    for number, row in rows:
        start = next((column for column, cell in enumerate(row) if cell.strip()), None)
        if start:
            gap, about[row[start].strip()] = start, [tidy(cell) or None for cell in row[start + 1 :]]
        elif start == 0 and "SeqId" in about:
            ids = [cell for cell in about["SeqId"] if cell]
            table = Table(grid, name, options, notes, (number, [*row[:gap], *[""] * (gap + 1 - len(row[:gap])), *ids]))
            about = {title: (cells + [None] * len(ids))[: len(ids)] for title, cells in about.items()}
            measured = list(range(gap + 1, len(table.names)))
            return _read(table, vendors.SOMASCAN, table.find(options.sample_id or "SampleId"), measured, about)
    raise InputError(f"{name} has no table of SeqIds after ^TABLE_BEGIN. {vendors.EXPORT_INSTEAD['somascan']}")


def read_olink_workbook(grid: Grid, name: str, options: UploadOptions, notes: Notes) -> Dataset | None:
    """None if the grid is something else."""
    export = vendors.OLINK_WIDE
    titles = {squashed(title): title for title in ("Panel", *export.feature_id, *export.accession, *export.second_id)}
    found: dict[str, list[str]] = {}
    last = 0
    for number, row in enumerate(islice(grid.rows(), OLINK_HEAD_ROWS), 1):
        first = squashed(row[0]) if row else ""
        if first in titles:
            last, found[titles[first]] = number, [tidy(cell) for cell in row]
        elif first in ("quantifieddata", "ctdata"):
            export = replace(export, logged=first == "ctdata")
        elif len(row) > 1000 and not found and number > 3:
            break
    if not {"Assay", "OlinkID"} <= found.keys():
        return None
    width = len(found["Assay"])
    found = {title: (cells + [""] * width)[:width] for title, cells in found.items()}
    measured = [column for column in range(1, width) if found["OlinkID"][column]]
    # `Plate ID` and `QC Warning` come once for each panel.
    header, panels = found["Assay"], found.get("Panel", [""] * width)
    names = [
        f"{title} ({panel})" if not assay and title and header.count(title) > 1 else title
        for title, panel, assay in zip(header, panels, found["OlinkID"], strict=True)
    ]
    table = Table(grid, name, options, notes, (last, ["SampleID", *names[1:]]))
    about: dict[str, Column] = {title: [cells[column] or None for column in measured] for title, cells in found.items()}
    return _read(table, export, 0, measured, about)


def _read(table: Table, export: Export, id_column: int, measured: list[int], about: dict[str, Column]) -> Dataset:
    described = sorted(set(np.flatnonzero([bool(name) for name in table.names]).tolist()) - {*measured, id_column})
    cells = read_cells(table, measured, {id_column, *described})
    all_ids = table.texts([id_column])[0]
    has_values = (~np.isnan(cells.values)).sum(axis=1)
    rows = np.flatnonzero(
        [
            not re.fullmatch(vendors.OLINK_ASSAY_ROWS, name, re.IGNORECASE) if name else filled
            for name, filled in zip(all_ids, has_values, strict=True)
        ]
    )

    def fields() -> dict[str, Column]:
        columns = zip(described, table.texts(described), strict=True)
        return {table.names[column]: [texts[row] for row in rows] for column, texts in columns}

    rows = rows[kept(table, export, "samples", [all_ids[row] for row in rows], fields())]
    ids = about[export.feature_id[0]]
    keep = kept(table, export, "features", ids, about)
    limits.check_shape(table.name, len(rows), int(keep.sum()))
    names, info = named_features(export, ids, about, keep)
    mend = " Or leave it out with `drop_samples`, or set `sample_id` to a column that tells them apart."
    row_numbers = [table.row_number(row) for row in rows]
    table.notes.columns |= {"layout": "samples_in_rows", "sample_id": table.label(id_column)}
    return Dataset(
        values=cells.numbers(rows, np.flatnonzero(keep)),
        samples=distinct_names(table, "sample id", [all_ids[row] for row in rows], "row", row_numbers, mend),
        features=distinct_names(table, "assay", names, "column", (np.array(measured)[keep] + 1).tolist()),
        annotations=annotations(table, ((name, texts) for name, texts in fields().items() if any(texts))),
        feature_info=info,
        format=export.format,
        logged=export.logged,
    )
