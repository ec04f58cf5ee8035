"""Affinity panels: a row a sample, under rows that describe the assays. Olink's workbook and SomaScan's ADAT."""

import numpy as np

from panelsift.data.dataset import Column, Dataset
from panelsift.data.vocabulary import ASSAY_ROW, is_named
from panelsift.readers import limits
from panelsift.readers.exports.description import Export, kept, named_features
from panelsift.readers.tables.annotations import annotations, distinct_names
from panelsift.readers.tables.cells import read_cells
from panelsift.readers.tables.numbers import MISSING
from panelsift.readers.tables.table import FileTable


def read_plate(
    table: FileTable, export: Export, id_column: int, measured: list[int], about: dict[str, Column]
) -> Dataset:
    """`about` holds the rows above the header, by their titles and for the `measured` columns."""
    described = sorted(set(np.flatnonzero([bool(name) for name in table.names]).tolist()) - {*measured, id_column})
    cells = read_cells(table, measured, {id_column, *described})
    all_ids = table.texts([id_column])[0]
    # A note under the table fills nothing but the ids' column.
    is_filled = np.any(cells.states != MISSING, axis=1)
    for texts in table.texts(described):
        is_filled |= np.array(list(map(bool, texts)), dtype=bool)
    has_id = np.array(list(map(bool, all_ids)), dtype=bool)
    is_sample = np.array([not is_named(ASSAY_ROW, name or "") for name in all_ids], dtype=bool)
    rows = np.flatnonzero(np.where(has_id, is_filled & is_sample, ~np.isnan(cells.values).all(axis=1)))
    below = [row for row, name in enumerate(all_ids) if name in export.about]
    about = about | {
        all_ids[row] or "": cells for row, cells in zip(below, table.row_texts(below, measured), strict=True)
    }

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
