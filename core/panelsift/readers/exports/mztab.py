"""mzTab 1.0: the protein section, with its assays named after their runs."""

import re
from dataclasses import replace
from urllib.parse import unquote

from panelsift.base.errors import InputError
from panelsift.data.dataset import Column, Dataset
from panelsift.data.vocabulary import run_name
from panelsift.readers import limits
from panelsift.readers.exports import vendors
from panelsift.readers.exports.advice import EXPORT_INSTEAD
from panelsift.readers.exports.description import first_present
from panelsift.readers.exports.protein_rows import quantity_columns, read_protein_rows
from panelsift.readers.files.grid import FrameGrid, Grid
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.tables.table import FileTable, tidy

LATER_SECTIONS = {"PEH", "PSH", "SMH"}


def read_mztab(grid: Grid, name: str, options: UploadOptions, notes: Notes) -> Dataset:
    metadata: dict[str, str] = {}
    header: tuple[int, list[str]] = (0, [""])
    # Other lines stay as empty rows, so that messages give the file's own line numbers.
    rows: list[list[str]] = []
    for number, row in enumerate(grid.rows(), 1):
        kind = row[0].strip() if row else ""
        if kind in LATER_SECTIONS:
            break
        if kind == "MTD" and len(row) > 2:
            metadata[tidy(row[1])] = tidy(row[2])
        if kind == "PRH":
            header = (number, row)
        rows.append(row if kind == "PRT" else [])
        limits.check_limit(name, number * max(len(header[1]), 25), limits.MAX_TEXT_CELLS, "cells of proteins")
    table = FileTable(FrameGrid.of_rows(rows, len(header[1])), name, options, notes, header)
    quantities = quantity_columns(table, vendors.MZTAB)
    if not quantities or first_present(table, vendors.MZTAB.feature_id) is None:
        raise InputError(
            f"{name} is an mzTab file with no protein abundances, only identifications. {EXPORT_INSTEAD['mztab']}"
        )
    dataset, _ = read_protein_rows(table, vendors.MZTAB, quantities)
    if notes.columns["quantity"] == "study_variable":
        notes.warn(
            "summary_values",
            f"{name} has one abundance for each study variable, not for each assay, so the samples are averages of "
            "groups. For a comparison, export the file in Complete mode.",
        )
    return replace(
        dataset,
        samples=_sample_ids(dataset.samples, metadata),
        annotations={"study_variable": _study_variables(dataset.samples, metadata)},
    )


def _sample_ids(assays: list[str], metadata: dict[str, str]) -> list[str]:
    """The runs' names, if each assay has a run of its own."""
    urls = [metadata.get(f"{metadata.get(f'{assay}-ms_run_ref')}-location", "") for assay in assays]
    runs = [run_name(unquote(url)) for url in urls]
    return runs if all(runs) and len(set(runs)) == len(runs) else assays


def _study_variables(assays: list[str], metadata: dict[str, str]) -> Column:
    variable_of: dict[str, str] = {}
    for key, value in metadata.items():
        if key.startswith("study_variable") and key.endswith("-assay_refs"):
            variable_of |= dict.fromkeys(re.findall(r"assay\[\d+\]", value), key.removesuffix("-assay_refs"))
    return [metadata.get(f"{variable_of.get(assay, assay)}-description", variable_of.get(assay)) for assay in assays]
