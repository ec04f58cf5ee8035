"""Which reader a file gets, judged by its content."""

from collections.abc import Collection
from dataclasses import replace

from panelsift.base.errors import InputError, quoted
from panelsift.data.dataset import Dataset
from panelsift.data.vocabulary import letters
from panelsift.readers.exports import advice, olink, vendors
from panelsift.readers.exports.description import LongExport, WideExport, first_present, present
from panelsift.readers.exports.long import read_long
from panelsift.readers.exports.mztab import read_mztab
from panelsift.readers.exports.perseus import read_perseus
from panelsift.readers.exports.protein_rows import quantity_columns, read_protein_rows
from panelsift.readers.exports.skyline import unpivoted
from panelsift.readers.exports.somascan import read_somascan
from panelsift.readers.files.opening import open_grid
from panelsift.readers.files.sources import Source
from panelsift.readers.layouts.long_columns import plain_long_table
from panelsift.readers.layouts.wide import read_wide
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.tables.stacked import chosen_table
from panelsift.readers.tables.table import FileTable


def read_measurements(source: Source, options: UploadOptions, notes: Notes, sheet_ids: Collection[str]) -> Dataset:
    grid, sectioned = open_grid(source, options, notes)
    wanted = (sectioned or "auto") if options.format == "auto" else options.format
    if wanted in ("somascan", "mztab"):
        return (read_somascan if wanted == "somascan" else read_mztab)(grid, source.name, options, notes)
    if wanted in ("auto", "olink") and (dataset := olink.read_olink_workbook(grid, source.name, options, notes)):
        return dataset
    table = chosen_table(grid, source.name, options, notes)
    if wanted in ("auto", "perseus") and (dataset := read_perseus(table)):
        return dataset
    if wanted in ("auto", "skyline"):
        table = unpivoted(table)
    export = (None if wanted == "table" else _export(table, wanted)) or plain_long_table(table)
    if export is None:
        return read_wide(table, sheet_ids)
    if isinstance(export, WideExport):
        return read_protein_rows(table, export, quantity_columns(table, export), sheet_ids)[0]
    table.numbers.reads_limits = export.format == "olink"
    dataset = read_long(table, export)
    return olink.with_quality(dataset, table) if export.format == "olink" else dataset


def _export(table: FileTable, wanted: str) -> LongExport | WideExport | None:
    def has(columns: tuple[str | tuple[str, ...], ...]) -> bool:
        return all(present(table, [choices] if isinstance(choices, str) else choices) for choices in columns)

    def refusal(format: str, what: str) -> InputError:
        return InputError(f"{table.name} {what}. {advice.EXPORT_INSTEAD[format]}")

    candidates = [export for export in vendors.EXPORTS if wanted in ("auto", export.format) and has(export.signature)]
    # A user who names the format may have cut the file down to its ids and quantities.
    candidates += [export for export in reversed(vendors.EXPORTS) if export.format == wanted]
    candidates = [export for export in candidates if first_present(table, export.feature_id) is not None]
    long = [
        export for export in candidates if isinstance(export, LongExport) and has((export.sample_id, export.quantities))
    ]
    if long:
        asked = letters(table.options.quantity or "")
        chosen = next((export for export in long if asked in map(letters, export.quantities)), long[0])
        return replace(chosen, other_quantities=tuple(name for export in long for name in export.quantities))
    for format, what, columns in advice.NOT_PROTEINS:
        if has(columns):
            raise refusal(format, f"lists {what}, not protein quantities")
    for export in candidates:
        if isinstance(export, WideExport) and quantity_columns(table, export):
            return export
    for format, columns in advice.NO_QUANTITIES:
        if has(columns):
            raise refusal(format, "lists identified proteins, but no abundances for each sample")
    if wanted != "auto":
        raise refusal(wanted, f"does not have the columns of format {wanted!r}: it has {quoted(table.names)}")
    return None
