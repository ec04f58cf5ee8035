"""SomaScan's ADAT files."""

from dataclasses import replace
from itertools import compress, islice

from panelsift.base.errors import InputError, quoted
from panelsift.data.dataset import Column, Dataset
from panelsift.readers.exports.advice import EXPORT_INSTEAD
from panelsift.readers.exports.description import Drop, Export
from panelsift.readers.exports.plates import read_plate
from panelsift.readers.files.grid import Grid
from panelsift.readers.notes import EXAMPLES, Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.tables.table import HEAD_ROWS, FileTable, tidy

SOMASCAN = Export(
    format="somascan",
    title="a SomaScan ADAT file",
    feature_id=("SeqId",),
    accession=("UniProt",),
    gene=("EntrezGeneSymbol",),
    about=("ColCheck",),
    drops=(
        Drop("control reagent", "Type", r"(?!protein$)"),
        Drop("not a human protein", "Organism", r"(?!human$|homo sapiens$)"),
        Drop("for the vendor's own use", "TargetFullName", "internal use only"),
        Drop("calibrator, buffer or QC well", "SampleType", r"(?!sample$)", "samples"),
    ),
)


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
            table = FileTable(
                grid, name, options, notes, (number, [*row[:gap], *[""] * (gap + 1 - len(row[:gap])), *ids])
            )
            about = {title: (cells + [None] * len(ids))[: len(ids)] for title, cells in about.items()}
            measured = list(range(gap + 1, len(table.names)))
            id_column = table.find(options.sample_id or "SampleId", "sample_id")
            return _with_flags(read_plate(table, SOMASCAN, id_column, measured, about), notes)
    raise InputError(f"{name} has no table of SeqIds after ^TABLE_BEGIN. {EXPORT_INSTEAD['somascan']}")


def _with_flags(dataset: Dataset, notes: Notes) -> Dataset:
    def flagged(names: list[str], checks: Column) -> list[str]:
        return list(compress(names, ((check or "PASS").upper() != "PASS" for check in checks)))

    if samples := flagged(dataset.samples, dataset.annotations.get("RowCheck", [])):
        notes.warn(
            "flagged_samples",
            f"SomaScan flagged {quoted(samples, EXAMPLES)} in RowCheck, since their signal needed unusual scaling. Its "
            "maker's own preprocessing leaves such samples out: to do so, list them in `drop_samples`.",
        )
    info = dict(dataset.feature_info)
    notes.columns["flagged_features"] = flagged(dataset.features, info.pop("ColCheck", []))[:1000]
    return replace(dataset, feature_info=info)
