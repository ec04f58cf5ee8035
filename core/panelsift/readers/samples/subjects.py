"""The options that choose samples and say who they came from."""

import re
from dataclasses import replace

import polars as pl

from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.data.dataset import Column, Dataset
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions

SUBJECT = "subject"
WILDCARDS = {"*": ".*", "?": ".", "#": "[0-9]+"}


def without_samples(dataset: Dataset, unwanted: list[str], notes: Notes) -> Dataset:
    """A reader that would stumble over such samples has dropped them already."""
    if unknown := [name for name in unwanted if name not in notes.dropped_samples and name not in dataset.samples]:
        raise unknown_name("sample", unknown[0], dataset.samples)
    gone = set(unwanted)
    rows = [row for row, name in enumerate(dataset.samples) if name not in gone]
    if len(rows) == len(dataset.samples):
        return dataset
    if not rows:
        raise InputError("`drop_samples` lists every sample. Keep some.")
    notes.drop("samples", "`drop_samples`", [name for name in dataset.samples if name in gone])
    return replace(
        dataset,
        values=dataset.values[rows],
        samples=[dataset.samples[row] for row in rows],
        annotations={name: [cells[row] for row in rows] for name, cells in dataset.annotations.items()},
    )


def with_subject(dataset: Dataset, options: UploadOptions, notes: Notes) -> Dataset:
    if options.subject_pattern is not None:
        if not dataset.has_ids:
            raise InputError("`subject_pattern` needs sample ids, and the table has none. Set `sample_id`.")
        name = options.subject or SUBJECT
        subjects = _subjects(dataset.samples, options.subject_pattern, notes)
        if dataset.annotations.get(name, subjects) != subjects:
            raise InputError(
                f"There is a column {name!r} already. Use it with `subject` alone, or set `subject` to a new name "
                "for the column that `subject_pattern` makes."
            )
        return replace(dataset, annotations=dataset.annotations | {name: subjects}, subject=name)
    if options.subject is not None and options.subject not in dataset.annotations:
        raise unknown_name("subject column", options.subject, dataset.annotations)
    return replace(dataset, subject=options.subject or dataset.subject)


def _subjects(samples: list[str], pattern: str, notes: Notes) -> Column:
    before, after = (
        "".join(WILDCARDS.get(sign) or f"\\x{{{ord(sign):x}}}" for sign in part) for part in pattern.split("{subject}")
    )
    ids = pl.Series(samples)  # Polars' regular expressions cannot be made to backtrack for ever
    longest = ids.str.extract(f"^{re.sub(r'[.][*]', '.*?', before)}(.+){after}$")
    shortest = ids.str.extract(f"^{before}(.+?){after}$")
    if longest.null_count() == len(ids):
        raise InputError(f"`subject_pattern` {pattern!r} fits none of the sample ids, such as {quoted(samples, 3)}.")
    # The wrong reading would split one person's samples, or join different people's.
    if len({longest.n_unique(), shortest.n_unique(), len(set(zip(longest, shortest, strict=True)))}) > 1:
        row = (longest != shortest).arg_true()[0]
        raise InputError(
            f"With `subject_pattern` {pattern!r}, the subject of {samples[row]!r} may be {shortest[row]!r} or "
            f"{longest[row]!r}. Spell out the rest of the id: `*` is any text, `?` one character and `#` a number."
        )
    if longest.null_count():
        notes.warn(
            "subject_pattern_unmatched",
            f"`subject_pattern` does not fit {quoted(ids.filter(longest.is_null()))}: each id is its own subject.",
        )
    return longest.fill_null(ids).to_list()
