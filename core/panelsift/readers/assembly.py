"""A dataset from its file, its sample sheet and the options."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from panelsift.base.errors import InputError, quoted
from panelsift.data.dataset import Dataset
from panelsift.data.vocabulary import DATE
from panelsift.readers import limits
from panelsift.readers.chosen_roles import with_chosen_roles
from panelsift.readers.files.sources import Source
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.samples.join import join_sheet
from panelsift.readers.samples.sheets import read_sheet
from panelsift.readers.samples.subjects import with_subject, without_samples
from panelsift.readers.tables.numbers import are_too_low
from panelsift.readers.zeros import with_false_zeros_flagged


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
    if notes.columns:
        notes.columns.setdefault("layout_rule", "the format")
    if options.logged is not None:
        dataset = replace(dataset, logged=options.logged)
    dataset = with_false_zeros_flagged(dataset, notes)
    _check_names(dataset, notes)
    others = [name for name in notes.file.get("other_worksheets", []) if name != options.sample_worksheet]
    if others and options.sheet != notes.file["worksheet"]:
        notes.warn(
            "other_worksheets",
            f"Worksheet {notes.file['worksheet']!r} was read, and not {quoted(others)}. Choose another with `sheet`.",
        )
    read_as: dict[str, Any] = (
        {"file": notes.file, "columns": notes.columns, "dropped": notes.dropped} if notes.file else {}
    )
    below_limit = dataset.below_limit or are_too_low(notes.markers)
    if notes.file:
        read_as["values"] = {
            "summary": dataset.summary,
            "zeros_missing": dataset.zeros_missing,
            "below_limit": below_limit,
        }
    return replace(
        dataset,
        below_limit=below_limit,
        details=read_as | dataset.details,
        warnings=[*dataset.warnings, *notes.warnings],
    )


def _check_names(dataset: Dataset, notes: Notes) -> None:
    longest = max(map(len, [*dataset.samples, *dataset.annotations]))
    what = "characters in a sample's id or an annotation's name"
    limits.check_limit("The upload", longest, limits.MAX_NAME_CHARACTERS, what, "Shorten it.")
    features = dataset.features
    # A date that lost its format is a count of days. Among genes, no name is a bare number.
    counts = [name for name in features if len(name) == 5 and name.isdigit() and name[0] in "34"]
    dates = [name for name in features if DATE.fullmatch(name)] + (counts if 10 * len(counts) < len(features) else [])
    if dates:
        notes.warn(
            "names_changed_to_dates",
            f"Features {quoted(dates)} are named like dates. A spreadsheet changes names such as SEPT2 in this way, "
            "and they then match no gene set or other file. Upload the file as it was before it was opened in one.",
        )
