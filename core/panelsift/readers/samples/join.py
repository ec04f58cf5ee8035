"""The join of a sample sheet to a dataset: by id, never by position or likeness."""

from collections import defaultdict
from dataclasses import replace

from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.data import vocabulary
from panelsift.data.dataset import Column, Dataset
from panelsift.data.vocabulary import is_named, run_name
from panelsift.readers.notes import EXAMPLES, Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.samples.sheets import SDRF_SAMPLE, Sheet
from panelsift.readers.tables.annotations import annotations

# In order of preference. A source is one specimen, and so belongs to one person.
SDRF_SUBJECTS = ("characteristics[individual]", SDRF_SAMPLE)
SDRF_ABOUT_SAMPLES = ("characteristics[", "factor value[", SDRF_SAMPLE)


def join_sheet(dataset: Dataset, sheet: Sheet, options: UploadOptions, notes: Notes) -> Dataset:
    name = sheet.table.name
    if not dataset.has_ids:
        raise InputError(
            f"The table has no column of sample ids, and {name} is never joined by position. "
            "Add such a column, or name it in `sample_id`."
        )
    id_name, ids = _id_column(dataset.samples, sheet, options.sample_sheet_id)
    rows = _rows_of(dataset.samples, ids)
    matched = {row for found in rows for row in found}
    unlisted = [sample for sample, found in zip(dataset.samples, rows, strict=True) if not found]
    gone = {run_name(sample) for sample in (*notes.dropped_samples, *options.drop_samples)}
    spare = [
        *dict.fromkeys(
            cell for row, cell in enumerate(ids) if cell and row not in matched and run_name(cell) not in gone
        )
    ]
    # Leftovers on both sides are most likely the same samples, spelled in two ways.
    if unlisted and (spare or not matched):
        raise InputError(
            f"{len(unlisted)} of {len(rows)} samples are not in {name}. "
            f"Only in the data: {quoted(unlisted, EXAMPLES)}. "
            f"Only in the sheet's column {id_name!r}: {quoted(spare, EXAMPLES)}. Give the sheet a column with the "
            "data's names, choose another column with `sample_sheet_id`, or leave samples out with `drop_samples`."
        )
    notes.warnings += sheet.table.notes.warnings
    if unlisted:
        notes.warn("not_in_sample_sheet", f"{name} has no row for {quoted(unlisted, EXAMPLES)}: they are unlabelled.")
    if spare:
        notes.warn("not_in_data", f"{name} lists samples that the data do not have: {quoted(spare, EXAMPLES)}.")

    keep_id = sheet.is_sdrf or is_named(vocabulary.SUBJECT_ID, id_name) or id_name == options.subject
    table = sheet.table
    table.notes = notes
    joined = {}
    for title, cells in annotations(table, (item for item in sheet.columns if keep_id or item[0] != id_name)).items():
        levels = [list(dict.fromkeys(cells[row] for row in found if cells[row])) for found in rows]
        clash = next((index for index, found in enumerate(levels) if len(found) > 1), None)
        if clash is None:
            # A clinical value of CRP must not hide the measured protein.
            joined[f"_{title}" if title in dataset.feature_index else title] = [
                next(iter(found), None) for found in levels
            ]
        elif not sheet.is_sdrf or title.lower().startswith(SDRF_ABOUT_SAMPLES):
            raise InputError(
                f"Duplicate sample id {dataset.samples[clash]!r} in {name}, with different values of {title!r}: "
                f"{quoted(levels[clash])}. Keep one row for each sample."
            )
    if replaced := [title for title, cells in joined.items() if dataset.annotations.get(title, cells) != cells]:
        notes.warn("sheet_overrules", f"{quoted(replaced)} differ between the data and {name}. The sheet's were kept.")
    subjects = [title for wanted in SDRF_SUBJECTS for title in joined if title.lower() == wanted and all(joined[title])]
    summary = {"id_column": id_name, "matched": len(rows) - len(unlisted), "sdrf": sheet.is_sdrf}
    summary |= {"columns": list(joined), "not_in_sheet": unlisted[:1000], "not_in_data": spare[:1000]}
    return replace(
        dataset,
        annotations=dataset.annotations | joined,
        subject=subjects[0] if subjects and sheet.is_sdrf else dataset.subject,
        details=dataset.details | {"sample_sheet": summary},
    )


def _rows_of(samples: list[str], ids: Column) -> list[list[int]]:
    """Each sample's rows. Folders and extensions are ignored, unless they are what tells the samples apart."""
    short = [run_name(sample) for sample in samples]
    shorten = len(set(short)) == len(samples)
    rows = defaultdict(list)
    for row, cell in enumerate(ids):
        if cell:
            rows[run_name(cell) if shorten else cell].append(row)
    return [rows.get(sample, []) for sample in (short if shorten else samples)]


def _id_column(samples: list[str], sheet: Sheet, chosen: str | None) -> tuple[str, Column]:
    if chosen is not None:
        if chosen not in dict(sheet.columns):
            raise unknown_name(f"column in {sheet.table.name} called", chosen, dict(sheet.columns))
        return chosen, dict(sheet.columns)[chosen]

    def rank(name: str) -> int:
        if vocabulary.squashed(name) == "commentdatafile":
            return 5
        patterns = (vocabulary.SAMPLE_ID, vocabulary.RUN_ID, vocabulary.SUBJECT_ID)
        by_name = next((4 - index for index, pattern in enumerate(patterns) if is_named(pattern, name)), 0)
        return by_name or int(vocabulary.squashed(name).endswith("id"))

    scored = []
    for name, cells in sheet.columns:
        # Samples called 1, 2, 3 would match a column of row numbers or run order, which is joining by position.
        by_chance = not rank(name) and all(cell.isdigit() for cell in cells if cell)
        rows = _rows_of(samples, [] if by_chance else cells)
        scored.append(((sum(map(bool, rows)), rank(name), len(set(cells))), rows, name, cells))
    score, rows, name, cells = max(scored, key=lambda item: item[0])
    if score[0] and (rivals := [item[2] for item in scored if item[0] == score and item[1] != rows]):
        raise InputError(
            f"Columns {quoted([name, *rivals])} of {sheet.table.name} all hold the sample ids, in different rows. "
            "Choose one with `sample_sheet_id`."
        )
    return name, cells
