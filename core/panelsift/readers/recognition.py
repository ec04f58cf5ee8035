"""Which reader a file gets, judged by its content."""

from collections.abc import Collection

from panelsift.base.errors import InputError, quoted
from panelsift.data.dataset import Dataset
from panelsift.readers.exports import vendors
from panelsift.readers.exports.description import LongExport, WideExport, first_present, present
from panelsift.readers.exports.long import read_long
from panelsift.readers.exports.mztab import read_mztab
from panelsift.readers.exports.plates import read_olink_workbook, read_somascan
from panelsift.readers.exports.protein_rows import quantity_columns, read_protein_rows
from panelsift.readers.files.opening import open_grid
from panelsift.readers.files.sources import Source
from panelsift.readers.layouts.long_columns import plain_long_table
from panelsift.readers.layouts.wide import read_wide
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.tables.table import Table


def read_measurements(source: Source, options: UploadOptions, notes: Notes, sheet_ids: Collection[str]) -> Dataset:
    grid, sectioned = open_grid(source, options, notes)
    wanted = (sectioned or "auto") if options.format == "auto" else options.format
    if wanted in ("somascan", "mztab"):
        return (read_somascan if wanted == "somascan" else read_mztab)(grid, source.name, options, notes)
    if wanted in ("auto", "olink") and (dataset := read_olink_workbook(grid, source.name, options, notes)):
        return dataset
    table = Table(grid, source.name, options, notes)
    export = (None if wanted == "table" else _export(table, wanted)) or plain_long_table(table)
    if export is None:
        dataset = read_wide(table, sheet_ids)
    elif isinstance(export, LongExport):
        dataset = read_long(table, export)
    else:
        dataset = read_protein_rows(table, export, sheet_ids)
    notes.file["decimal"] = table.numbers.mark or "."
    return dataset


def _export(table: Table, wanted: str) -> LongExport | WideExport | None:
    def has(columns: tuple[str, ...]) -> bool:
        return len(present(table, columns)) == len(columns)

    def refusal(format: str, what: str) -> InputError:
        return InputError(f"{table.name} {what}. {vendors.EXPORT_INSTEAD[format]}")

    # A user who names the format may have cut the file down to its ids and quantities.
    candidates = [
        export
        for export in vendors.EXPORTS
        if (export.format == wanted or (wanted == "auto" and has(export.signature)))
        and first_present(table, export.feature_id) is not None
    ]
    for export in candidates:
        if isinstance(export, LongExport) and present(table, export.sample_id) and present(table, export.quantities):
            return export
    for format, what, columns in vendors.NOT_PROTEINS:
        if has(columns):
            raise refusal(format, f"lists {what}, not protein quantities")
    for export in candidates:
        if isinstance(export, WideExport) and quantity_columns(table, export):
            return export
    for format, columns in vendors.NO_QUANTITIES:
        if has(columns):
            raise refusal(format, "lists identified proteins, but no abundances for each sample")
    if wanted != "auto":
        raise refusal(wanted, f"does not have the columns of format {wanted!r}: it has {quoted(table.names)}")
    return None
