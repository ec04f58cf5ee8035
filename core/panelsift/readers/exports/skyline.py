"""Skyline reports that were pivoted by replicate, which are made long again."""

import re

import polars as pl

from panelsift.base.errors import InputError
from panelsift.data.vocabulary import letters
from panelsift.readers import limits
from panelsift.readers.exports import vendors
from panelsift.readers.exports.description import first_present, present
from panelsift.readers.files.grid import FrameGrid
from panelsift.readers.tables.table import FileTable

_LEVELS = (vendors.SKYLINE_PROTEINS, vendors.SKYLINE, vendors.SKYLINE_PRECURSORS, vendors.SKYLINE_PEPTIDES)
QUANTITIES = [name for export in _LEVELS for name in export.quantities]
RESULTS = [*QUANTITIES, *vendors.SKYLINE.at_most, "Truncated", "Condition", "BioReplicate", "Sample Type"]
RESULT_COLUMN = re.compile(f"(?P<replicate>.+?) (?P<result>{'|'.join(name.replace(' ', ' ?') for name in RESULTS)})")


def unpivoted(table: FileTable) -> FileTable:
    """Any other table is returned as it is."""
    if first_present(table, vendors.SKYLINE.feature_id) is None or present(table, vendors.SKYLINE.sample_id):
        return table
    replicates: dict[str, dict[str, int]] = {}
    for column, name in enumerate(table.names):
        if match := RESULT_COLUMN.fullmatch(name[:1000]):
            replicates.setdefault(match["replicate"], {})[match["result"]] = column
    quantities = QUANTITIES if present(table, vendors.SKYLINE.peptide[0]) else vendors.SKYLINE_PROTEINS.quantities
    wanted = set(map(letters, quantities))
    replicates = {name: columns for name, columns in replicates.items() if wanted & set(map(letters, columns))}
    if not replicates:
        return table
    if any(re.search(r"(?:^| )(?:light|heavy)(?: |$)", name) for name in replicates):
        raise InputError(f"{table.name} is a Skyline report pivoted by isotope label. Export it without that pivot.")
    describing = [name for export in _LEVELS for choices in export.peptide for name in choices]
    describing += [*vendors.SKYLINE.feature_id, *vendors.SKYLINE.gene, *vendors.SKYLINE.isotope]
    shared = present(table, describing + [drop.column for drop in vendors.SKYLINE.drops if drop.column])
    n_cells = table.grid.count_rows(limits.MAX_TEXT_CELLS) * len(table.names)
    limits.check_limit(table.name, n_cells, limits.MAX_TEXT_CELLS, "cells", "Export it without the pivot.")
    wide = pl.concat([pl.DataFrame(), *table.batches(range(len(table.names)))], how="diagonal").cast(pl.String)
    parts = (
        wide.select(Replicate=pl.lit(name), **{title: pl.nth(column) for title, column in (shared | columns).items()})
        for name, columns in replicates.items()
    )
    long = pl.concat(parts, how="diagonal")
    header = table.header_rows
    table = FileTable(FrameGrid(long, table.grid.separator), table.name, table.options, table.notes, (0, long.columns))
    table.notes.file["header_row"] = header
    return table
