"""The join of a sample sheet to a dataset: by id, never by position or likeness."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, islice

from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.data import vocabulary
from panelsift.data.dataset import Column, Dataset
from panelsift.data.vocabulary import is_named, run_name
from panelsift.readers.notes import EXAMPLES, Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.samples.patterns import extracted, patterns_around
from panelsift.readers.samples.sheets import SDRF_SAMPLE, Sheet
from panelsift.readers.tables.annotations import annotations

Columns = list[tuple[str, Column]]

SDRF_INDIVIDUAL = "characteristics[individual]"
SDRF_ABOUT_SAMPLES = ("characteristics[", "factor value[", SDRF_SAMPLE)
# Beside "not available" and "not applicable", which are missing in any table.
SDRF_RESERVED = ["anonymized", "pooled"]
# Columns in which the rows for a sample's fractions or injections differ.
ABOUT_RUNS = re.compile(r".*(?:fraction|injection|techrep|technicalreplicate|file|path).*|ms(?:run)?|runorder|order")


def join_sheet(dataset: Dataset, sheet: Sheet, options: UploadOptions, notes: Notes) -> Dataset:
    name = sheet.table.name
    if not dataset.has_ids:
        raise InputError(
            f"The table has no column of sample ids, and {name} is never joined by position. "
            "Add such a column, or name it in `sample_id`.",
            field="sample_id",
        )
    keys = _keys(dataset.samples, options.sample_sheet_pattern)
    columns = [(title, [notes.headers.get(cell or "", cell) for cell in cells]) for title, cells in sheet.columns]
    id_name, ids = _id_column(keys, columns, name, options)
    rows = _rows_of(keys, ids)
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
            f"Only in the sheet's column {id_name!r}: {quoted(spare, EXAMPLES)}. "
            f"{_suggested_pattern(dataset.samples, columns)}Give the sheet a column with the data's names, choose "
            "another column with `sample_sheet_id`, or leave samples out with `drop_samples`.",
            field="sample_sheet_id",
        )
    notes.warnings += sheet.table.notes.warnings
    if unlisted:
        notes.warn("not_in_sample_sheet", f"{name} has no row for {quoted(unlisted, EXAMPLES)}: they are unlabelled.")
    if spare:
        notes.warn("not_in_data", f"{name} lists samples that the data do not have: {quoted(spare, EXAMPLES)}.")

    keep_id = (
        sheet.is_sdrf
        or options.sample_sheet_pattern
        or is_named(vocabulary.SUBJECT_ID, id_name)
        or id_name == options.subject
    )
    table = sheet.table
    table.notes = notes
    if sheet.is_sdrf:
        table.options = UploadOptions(missing_values=SDRF_RESERVED)
    joined = {}
    for title, cells in annotations(table, (item for item in sheet.columns if keep_id or item[0] != id_name)).items():
        levels = [list(dict.fromkeys(cells[row] for row in found if cells[row])) for found in rows]
        clash = next((index for index, found in enumerate(levels) if len(found) > 1), None)
        if clash is None:
            # A clinical value of CRP must not hide the measured protein.
            joined[f"_{title}" if title in dataset.feature_index else title] = [
                next(iter(found), None) for found in levels
            ]
        elif title.lower().startswith(SDRF_ABOUT_SAMPLES) if sheet.is_sdrf else not _is_about_runs(title, cells):
            raise InputError(
                f"Duplicate sample id {dataset.samples[clash]!r} in {name}, with different values of {title!r}: "
                f"{quoted(levels[clash])}. Keep one row for each sample."
            )
        else:
            notes.drop("columns", "differs between a sample's rows in the sheet", [title])
    if replaced := [title for title, cells in joined.items() if dataset.annotations.get(title, cells) != cells]:
        notes.warn("sheet_overrules", f"{quoted(replaced)} differ between the data and {name}. The sheet's were kept.")
    subject = _sdrf_subject(joined, dataset.samples) if sheet.is_sdrf else None
    summary = {"id_column": id_name, "matched": len(rows) - len(unlisted), "sdrf": sheet.is_sdrf}
    summary |= {"columns": list(joined), "not_in_sheet": unlisted[:1000], "not_in_data": spare[:1000]}
    return replace(
        dataset,
        annotations=dataset.annotations | joined,
        subject=subject or dataset.subject,
        details=dataset.details | {"sample_sheet": summary},
    )


def _sdrf_subject(joined: dict[str, Column], samples: list[str]) -> str:
    """The individual, or where there is none the source, which is one specimen. Adds a column if that takes both."""
    titles = {title.lower(): title for title in joined}
    people, sources = (
        joined.get(titles.get(title, ""), [None] * len(samples)) for title in (SDRF_INDIVIDUAL, SDRF_SAMPLE)
    )
    if all(people) or (all(sources) and not any(people)):
        return titles[SDRF_INDIVIDUAL if all(people) else SDRF_SAMPLE]
    joined["subject"] = [
        person or f"source {source or sample}" for person, source, sample in zip(people, sources, samples, strict=True)
    ]
    return "subject"


def _is_about_runs(title: str, cells: Column) -> bool:
    filled = list(filter(None, cells))
    names_each_row = is_named(vocabulary.RUN_ID, title) and len(set(filled)) == len(filled)
    return names_each_row or is_named(ABOUT_RUNS, title) or all(run_name(cell) != cell for cell in filled)


def _keys(samples: list[str], pattern: str | None) -> list[str]:
    """What the sheet is to call each sample."""
    parts = extracted(samples, pattern, "sample_sheet_pattern") if pattern else samples
    return [part or sample for part, sample in zip(parts, samples, strict=True)]


def _suggested_pattern(samples: list[str], columns: Columns) -> str:
    """Advice, if every sample's name holds an id of one column between separators. The user must say that it is one."""
    name = samples[0][:200]
    words = list(islice(re.finditer("[A-Za-z0-9]+", name), 20))
    spans = [(first.start(), last.end()) for first, last in [*zip(words, words, strict=True), *combinations(words, 2)]]
    found = []
    for title, cells in columns[:100]:
        ids = set(filter(None, cells))
        # Many runs to one value are a group or a batch, and a count of the rows would join by position.
        if len(ids) < max(2, len(samples) / 10) or (
            not _rank(title) and cells == [str(row + 1) for row in range(len(cells))]
        ):
            continue
        patterns = (pattern for span in spans if name[slice(*span)] in ids for pattern in patterns_around(name, *span))
        for pattern in islice(patterns, 100):
            with suppress(InputError):
                if (keys := set(_keys(samples, pattern))) <= ids and 2 * len(keys) > len(ids):
                    found.append((len(keys) / len(ids), len(keys), title, pattern))
                    break
    if not found:
        return ""
    *_, title, pattern = max(found)
    return (
        f"Each name in the data holds a value of the sheet's column {title!r}. If those are the ids, set "
        f'`sample_sheet_pattern` to "{pattern}" and `sample_sheet_id` to "{title}". If not: '
    )


def _rows_of(samples: list[str], ids: Column) -> list[list[int]]:
    """Each sample's rows. Folders and extensions are ignored, unless they are what tells the samples apart."""
    short = [run_name(sample) for sample in samples]
    shorten = len(set(short)) == len(set(samples))
    rows = defaultdict(list)
    for row, cell in enumerate(ids):
        if cell:
            rows[run_name(cell) if shorten else cell].append(row)
    return [rows.get(sample, []) for sample in (short if shorten else samples)]


def _rank(title: str) -> int:
    """How much a column's name sounds like that of the ids."""
    if vocabulary.squashed(title) == "commentdatafile":
        return 5
    patterns = (vocabulary.SAMPLE_ID, vocabulary.RUN_ID, vocabulary.SUBJECT_ID)
    by_name = next((4 - index for index, pattern in enumerate(patterns) if is_named(pattern, title)), 0)
    return by_name or int(vocabulary.squashed(title).endswith("id"))


def _id_column(samples: list[str], columns: Columns, filename: str, options: UploadOptions) -> tuple[str, Column]:
    if (chosen := options.sample_sheet_id) is not None:
        if chosen not in dict(columns):
            raise unknown_name(f"column in {filename} called", chosen, dict(columns), field="sample_sheet_id")
        return chosen, dict(columns)[chosen]
    scored = []
    for name, cells in columns:
        # Samples called 1, 2, 3 would match a column of row numbers or run order, which is joining by position.
        by_chance = not (_rank(name) or options.sample_sheet_pattern) and all(cell.isdigit() for cell in cells if cell)
        rows = _rows_of(samples, [] if by_chance else cells)
        scored.append(((sum(map(bool, rows)), _rank(name), len(set(cells))), rows, name, cells))
    score, rows, name, cells = max(scored, key=lambda item: item[0])
    if score[0] and (others := [item[2] for item in scored if item[0] == score and item[1] != rows]):
        raise InputError(
            f"Columns {quoted([name, *others])} of {filename} all hold the sample ids, in different rows. "
            "Choose one with `sample_sheet_id`.",
            field="sample_sheet_id",
        )
    return name, cells
