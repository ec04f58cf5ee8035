"""A dataset from its file, its sample sheet and the options."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from panelsift.base.errors import InputError, quoted
from panelsift.data.dataset import Dataset
from panelsift.readers.chosen_roles import with_chosen_roles
from panelsift.readers.files.sources import Source
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.samples.join import join_sheet
from panelsift.readers.samples.sheets import read_sheet
from panelsift.readers.samples.subjects import with_subject, without_samples
from panelsift.readers.zeros import without_false_zeros


def assemble(
    read: Callable[[Notes, Collection[str]], Dataset], sheet_source: Source | None, options: UploadOptions
) -> Dataset:
    """`read` gives the measurements. It gets the notes to fill, and the names in the sample sheet."""
    notes = Notes()
    sheet = None
    if sheet_source is not None:
        # The sheet was saved by another program, so nothing said about the table's text holds for it.
        sheet = read_sheet(sheet_source, UploadOptions(sheet=options.sample_worksheet))
    dataset = read(notes, sheet.run_names() if sheet else ())
    if all(np.isnan(row).all() for row in dataset.values):
        raise InputError("Every value in the file is missing. Export it again with its quantities.")
    dataset = without_samples(dataset, options.drop_samples, notes)
    if sheet is not None:
        dataset = join_sheet(dataset, sheet, options, notes)
    # Plain wide tables need these options while they are read.
    if dataset.format != "table" or notes.columns["layout"] == "long":
        dataset = with_chosen_roles(dataset, options)
    dataset = with_subject(dataset, options, notes)
    if options.logged is not None:
        dataset = replace(dataset, logged=options.logged)
    dataset = without_false_zeros(dataset, notes)
    if others := [name for name in notes.file.get("other_worksheets", []) if name != options.sample_worksheet]:
        notes.warn(
            "other_worksheets",
            f"Worksheet {notes.file['worksheet']!r} was read, and not {quoted(others)}. Choose another with `sheet`.",
        )
    read_as = {"file": notes.file, "columns": notes.columns, "dropped": notes.dropped} if notes.file else {}
    return replace(
        dataset,
        details=read_as | dataset.details,
        warnings=[*dataset.warnings, *notes.warnings],
    )
