"""The options that choose samples and say who they came from."""

from dataclasses import replace

import numpy as np

from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.data.dataset import Column, Dataset
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.samples.patterns import extracted

SUBJECT = "subject"


def without_samples(dataset: Dataset, unwanted: list[str], notes: Notes) -> Dataset:
    """A reader that would stumble over such samples has dropped them already."""
    if unknown := [name for name in unwanted if name not in notes.dropped_samples and name not in dataset.samples]:
        raise unknown_name("sample", unknown[0], dataset.samples, field="drop_samples")
    gone = set(unwanted)
    rows = [row for row, name in enumerate(dataset.samples) if name not in gone]
    if len(rows) == len(dataset.samples):
        return dataset
    if not rows:
        raise InputError("`drop_samples` lists every sample. Keep some.", field="drop_samples")
    notes.drop("samples", "`drop_samples`", [name for name in dataset.samples if name in gone])
    return dataset.with_samples(np.array(rows))


def with_subject(dataset: Dataset, options: UploadOptions, notes: Notes) -> Dataset:
    if options.subject_pattern is not None:
        if not dataset.has_ids:
            raise InputError(
                "`subject_pattern` needs sample ids, and the table has none. Set `sample_id`.", field="sample_id"
            )
        name = options.subject or SUBJECT
        subjects = _subjects(dataset.samples, options.subject_pattern, notes)
        if dataset.annotations.get(name, subjects) != subjects:
            raise InputError(
                f"There is a column {name!r} already. Use it with `subject` alone, or set `subject` to a new name "
                "for the column that `subject_pattern` makes.",
                field="subject",
            )
        return replace(dataset, annotations=dataset.annotations | {name: subjects}, subject=name)
    if options.subject is not None and options.subject not in dataset.annotations:
        raise unknown_name("subject column", options.subject, dataset.annotations, field="subject")
    return replace(dataset, subject=options.subject or dataset.subject)


def _subjects(samples: list[str], pattern: str, notes: Notes) -> Column:
    found = extracted(samples, pattern, "subject_pattern")
    if unfit := [sample for sample, subject in zip(samples, found, strict=True) if subject is None]:
        notes.warn(
            "subject_pattern_unmatched", f"`subject_pattern` does not fit {quoted(unfit)}: each id is its own subject."
        )
    return [subject or sample for sample, subject in zip(samples, found, strict=True)]
