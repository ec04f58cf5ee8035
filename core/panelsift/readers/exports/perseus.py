"""Matrices saved by Perseus, whose columns have types: in a `#!{Type}` row, or before their names."""

import re
from dataclasses import replace
from itertools import islice, takewhile

from panelsift.base.errors import InputError
from panelsift.data.dataset import Column, Dataset
from panelsift.readers.exports import vendors
from panelsift.readers.exports.description import first_present
from panelsift.readers.exports.protein_rows import quantity_columns, read_protein_rows
from panelsift.readers.tables.annotations import annotations
from panelsift.readers.tables.numbers import NO_NUMBER, looks_like_number
from panelsift.readers.tables.table import HEAD_ROWS, FileTable, tidy

# Main (the samples), numerical, categorical, text, and several numbers.
MAIN, TEXT = "E", "T"
PREFIX = re.compile(r"([NCTM]): (.+)")
TITLED_ROW = re.compile(r"#!\{(.+?)\}(.*)")

_SOURCES = (
    vendors.MAXQUANT,
    vendors.DIANN_MATRIX,
    vendors.SPECTRONAUT_PIVOT,
    vendors.FRAGPIPE,
    vendors.PROTEOME_DISCOVERER,
)
_IDS = tuple(name for source in _SOURCES for name in source.feature_id)
PERSEUS = replace(
    vendors.MAXQUANT,
    format="perseus",
    title="a Perseus matrix",
    feature_id=_IDS,
    accession=(*vendors.MAXQUANT.accession, *_IDS),
    gene=tuple(name for source in _SOURCES for name in source.gene),
)


def read_perseus(table: FileTable) -> Dataset | None:
    """None if the table is something else."""
    grid, start = table.grid, table.header_rows
    names = table.names
    prefixes = [PREFIX.fullmatch(name) for name in names]
    types = [match[1] if match else MAIN for match in prefixes]

    def describes_samples(row: list[str]) -> bool:
        """Beside prefixed names, a row of groups has no title, and is empty but for words under the samples."""
        filled = [(kind, cell) for kind, cell in zip(types, map(tidy, row), strict=False) if cell]
        words = (
            kind == MAIN and not looks_like_number(cell) and cell.lower() not in NO_NUMBER for kind, cell in filled
        )
        return not filled or any(TITLED_ROW.match(cell) for _, cell in filled) or (TEXT in types and all(words))

    rows = list(takewhile(describes_samples, islice(grid.rows(), start, start + HEAD_ROWS)))
    titled: list[tuple[str, Column]] = []
    for row in ([tidy(cell) for cell in row] + [""] * len(names) for row in rows):
        if any(row):
            title = next((match[1] for match in map(TITLED_ROW.match, row) if match), "C:Group")
            titled.append((title, [TITLED_ROW.sub(r"\2", cell) or None for cell in row[: len(names)]]))
    if typed := dict(titled).get("Type"):
        types = [(cell or "")[:1].upper() for cell in typed]
    elif TEXT in types and MAIN in types:
        names = [match[2] if match else name for match, name in zip(prefixes, names, strict=True)]
    else:
        return None

    table = FileTable(grid, table.name, table.options, table.notes, (start + len(rows), names))
    table.notes.file["header_row"] = start
    main = [column for column, kind in enumerate(types) if kind == MAIN and names[column]]
    texts = [column for column, kind in enumerate(types) if kind == TEXT and names[column]]
    if not main or not texts:
        raise InputError(f"{table.name} is a Perseus matrix that needs main columns, and a text column of protein ids.")
    export = PERSEUS
    if first_present(table, export.feature_id) is None:
        complete = (
            column for column, cells in zip(texts, table.texts(texts), strict=True) if len(set(cells)) == len(cells)
        )
        export = replace(export, feature_id=(names[next(complete, texts[0])],))
    # The main columns keep MaxQuant's names unless they were renamed.
    quantities = quantity_columns(table, export, main)
    if sum(map(len, quantities.values())) < len(main):
        quantities = quantity_columns(table, replace(export, quantities={"Main": "(?P<sample>.+)"}), main)
    dataset, columns = read_protein_rows(table, export, quantities)
    described = [
        (title[2:], [cells[column] for column in columns]) for title, cells in titled if title[:2] in ("C:", "N:")
    ]
    return replace(dataset, annotations=dataset.annotations | annotations(table, described))
