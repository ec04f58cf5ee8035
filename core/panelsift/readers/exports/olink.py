"""Olink's long tables and wide workbooks, with their quality flags and limits of quantification."""

import re
from dataclasses import replace
from itertools import compress, islice

import numpy as np
import polars as pl

from panelsift.base.errors import InputError, quoted
from panelsift.base.schema import Bools, Floats
from panelsift.data.dataset import Column, Dataset
from panelsift.data.vocabulary import letters
from panelsift.readers.exports.advice import EXPORT_INSTEAD
from panelsift.readers.exports.description import Drop, LongExport
from panelsift.readers.exports.plates import read_plate
from panelsift.readers.files.grid import Grid
from panelsift.readers.notes import EXAMPLES, Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.tables.numbers import ABOVE_RANGE
from panelsift.readers.tables.table import FileTable, tidy

HEAD_ROWS = 12
QC_COLUMN = re.compile(r"(?:QC.?Warning|Sample.?QC)(?: \((?P<panel>.*)\))?", re.IGNORECASE)
# Assays whose name is the symbol of another gene, by accession: TF is tissue factor, and not transferrin.
GENE_OF = {"P13726": "F3"}

NPX = LongExport(
    format="olink",
    title="an Olink table",
    sample_id=("SampleID",),
    feature_id=("Assay", "OlinkID"),
    second_id=("OlinkID", "Panel"),
    accession=("UniProt", "Uniprot ID"),
    gene=("GeneID", "Assay"),
    about=("LOD", "ULOQ"),
    quantities=("NPX", "PCNormalizedNPX"),
    joined=("PlateID", "QC_Warning", "SampleQC"),
    zero_is_missing=False,
    logged=True,
    drops=(
        Drop("failed QC", "QC_Warning", "fail", "rows"),
        Drop("failed QC", "SampleQC", "fail", "rows"),
        Drop("control assay", "AssayType", r".*_ctrl$"),
        Drop("control assay", None, r"(?:inc|det|ext|amp)(?:ubation|ection|ension|lification)? (?:ctrl|control)"),
        Drop("control sample", "SampleType", r".*control$", "samples"),
        # Only the vendor's own names: `Control_1` may well be a healthy volunteer.
        Drop("control sample", None, r"control_sample|(?:neg|plate)_ctrl|(?:sample|negative|plate)_control", "samples"),
    ),
)
QUANTIFIED = replace(NPX, quantities=("Quantified_value",), logged=False)


def read_olink_workbook(grid: Grid, name: str, options: UploadOptions, notes: Notes) -> Dataset | None:
    """None if the grid is something else."""
    titles = {letters(title): title for title in ("Panel", "Assay", "Uniprot ID", "OlinkID")}
    found: dict[str, list[str]] = {}
    last, kind = 0, ""
    for number, row in enumerate(islice(grid.rows(), HEAD_ROWS), 1):
        first = letters(row[0]) if row else ""
        if first in titles:
            last, found[titles[first]] = number, [tidy(cell) for cell in row]
        elif first in ("quantifieddata", "ctdata"):
            kind = first
        elif len(row) > 1000 and not found and number > 3:
            break
    if not {"Assay", "OlinkID"} <= found.keys():
        return None
    if kind == "ctdata":
        raise InputError(f"{name} holds Ct values, which fall as a protein rises. {EXPORT_INSTEAD['olink']}")
    width = len(found["Assay"])
    found = {title: (cells + [""] * width)[:width] for title, cells in found.items()}
    measured = [column for column in range(1, width) if found["OlinkID"][column]]
    # `Plate ID` and `QC Warning` come once for each panel.
    header, panels = found["Assay"], found.get("Panel", [""] * width)
    names = [
        f"{title} ({panel})" if not assay and title and header.count(title) > 1 else title
        for title, panel, assay in zip(header, panels, found["OlinkID"], strict=True)
    ]
    table = FileTable(grid, name, options, notes, (last, ["SampleID", *names[1:]]))
    table.numbers.reads_limits = True
    about: dict[str, Column] = {title: [cells[column] or None for column in measured] for title, cells in found.items()}
    export = replace(QUANTIFIED if kind else NPX, about=(*NPX.about, "Panel"))
    dataset = read_plate(table, export, 0, measured, about)
    # A sample can fail in one panel and pass in another.
    panel_of = np.array(dataset.feature_info.get("Panel", [None] * len(dataset.features)))
    for title, cells in dataset.annotations.items():
        if match := QC_COLUMN.fullmatch(title):
            failed = _flagged(cells, "fail")[:, None] & (panel_of == match["panel"] if match["panel"] else True)
            np.copyto(dataset.values, np.nan, where=failed)
    return with_quality(dataset, table)


def with_quality(dataset: Dataset, table: FileTable) -> Dataset:
    """As Olink's own software: what failed QC goes, and what has a warning or lies below the LOD stays."""
    notes, values, info = table.notes, dataset.values, dataset.feature_info
    lod, uloq = (_numbers(table, info.get(key, [None] * values.shape[1])) for key in NPX.about)
    if (above := values == ABOVE_RANGE).any():
        if unknown := list(compress(dataset.features, above.any(axis=0) & np.isnan(uloq))):
            raise InputError(
                f"{table.name} has values above the upper limit for {quoted(unknown)}, but not the limit. Export it "
                "with the ULOQ, or list those cells' text in `missing_values`.",
                field="missing_values",
            )
        values = np.where(above, uloq, values)
        notes.warn("above_range", f"{above.sum():,} values lie above their assay's ULOQ, and were read as the ULOQ.")
    mostly_low = 2 * (values < lod).sum(axis=0) > (~np.isnan(values)).sum(axis=0)
    notes.columns["mostly_below_lod"] = list(compress(dataset.features, mostly_low))[:1000]
    if "gene" in info and "accession" in info:
        # An assay of a complex is named after all its genes: IL12A_IL12B.
        symbols = (gene and gene.replace("_", ";") for gene in info["gene"])
        info["gene"] = [GENE_OF.get(key or "", gene) for key, gene in zip(info["accession"], symbols, strict=True)]

    checks = [cells for title, cells in dataset.annotations.items() if QC_COLUMN.fullmatch(title)]
    verdicts: Column = [" ".join(cells[row] or "" for cells in checks) for row in range(len(values))]
    failed, empty = _flagged(verdicts, "fail"), np.isnan(values).all(axis=1)
    for code, which, what in (
        ("failed_samples", failed & empty, "failed Olink's QC, and were left out"),
        ("failed_samples", failed & ~empty, "failed Olink's QC in part: those values were left out"),
        ("flagged_samples", _flagged(verdicts, "warn") & ~failed, "have a QC warning, and were kept"),
    ):
        if which.any():
            notes.warn(code, f"{quoted(compress(dataset.samples, which), EXAMPLES)} {what}.")
    if (failed & empty).all():
        raise InputError(f"Every sample in {table.name} failed Olink's QC.")
    notes.drop("samples", "failed QC", list(compress(dataset.samples, failed & empty)))
    info = {key: cells for key, cells in info.items() if key in ("accession", "gene")}
    return replace(dataset, values=values, feature_info=info).with_samples(np.flatnonzero(~(failed & empty)))


def _flagged(cells: Column, word: str) -> Bools:
    return np.array([word in (cell or "").lower() for cell in cells], dtype=bool)


def _numbers(table: FileTable, cells: Column) -> Floats:
    return table.numbers.read(pl.Series(cells, dtype=pl.String))[0]
