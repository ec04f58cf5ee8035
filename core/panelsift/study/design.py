"""Which samples and features an experiment uses, their classes, and who they came from."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field

from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.base.schema import Bools, Finding, Floats, Ints, Schema
from panelsift.data.dataset import Column, Dataset, plain_level
from panelsift.data.fingerprints import all_marks
from panelsift.preprocessing import FittedPreprocessing, Preprocessing, fit_preprocessing

MAX_CLASSES = 50
_LARGEST_VALUE = 1e30


def _as_text(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.15g}"
    return plain_level(str(value)) if isinstance(value, int | str) else value


# A value in an annotation column. JSON numbers and booleans are accepted, since labels are often typed as such.
Level = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]


class Label(Schema):
    column: str
    positive: Level | None = Field(None, description="The class that a higher score means")
    classes: dict[Level, list[Level]] | None = Field(
        None, description="Classes made by joining the column's values; samples with other values are left out"
    )


class Design(Schema):
    """The fields of every kind that compares classes."""

    label: Label
    subject: str | None = Field(None, description="The column that marks replicates of one person")
    independent_samples: bool = Field(False, description="Overrules the replicate guard")
    batch: str | None = None
    where: dict[str, list[Level]] = Field(default_factory=dict)
    exclude_features: list[str] = Field(default_factory=list)

    def spelled_as_in(self, dataset: Dataset) -> Self:
        """Reading joins `Cancer` and `cancer` under one spelling, and the user may have asked for the other."""
        if not any(warning.code == "letter_case" for warning in dataset.warnings):
            return self
        label, labels = self.label, dataset.column(self.label.column)
        if label.classes is not None:
            classes = {name: _respelled(levels, labels) for name, levels in label.classes.items()}
            label = label.model_copy(update={"classes": classes})
        elif label.positive is not None:
            label = label.model_copy(update={"positive": _respelled([label.positive], labels)[0]})
        where = {name: _respelled(levels, dataset.column(name)) for name, levels in self.where.items()}
        return self.model_copy(update={"label": label, "where": where})


def _respelled(levels: list[str], column: Column) -> list[str]:
    """Only where one value of the column fits: `Aa` and `aa` may both be there."""
    spellings = defaultdict(list)
    for value in set(filter(None, column)):
        spellings[value.casefold()].append(value)
    return [found[0] if len(found := spellings[level.casefold()]) == 1 else level for level in levels]


class SampleCounts(Schema):
    used: int
    subjects: int
    by_class: dict[str, int]
    unlabelled: int
    left_out: int = Field(description="Labelled, but excluded by `where`, `label.classes` or the split")


@dataclass(frozen=True, eq=False)
class Study:
    """Labelled samples in id order and features in name order, so that the file's own order decides nothing."""

    dataset: Dataset
    rows: Ints
    values: Floats
    # Clinical variables, if any were asked for, come last.
    features: list[str]
    n_clinical: int
    # With two classes the positive one is class 1.
    classes: list[str]
    y: Ints
    # Codes from 0, in order of first appearance. Without a subject column, each sample is its own subject.
    subjects: Ints
    label_column: str | None
    subject_column: str | None
    batch_column: str | None
    batches: Ints | None
    n_unlabelled: int
    # None where the order of the classes is only that of their names.
    positive: str | None = None

    @property
    def samples(self) -> list[str]:
        return [self.dataset.samples[row] for row in self.rows]

    @cached_property
    def feature_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.features)}

    @cached_property
    def marks(self) -> list[str]:
        """Hashes by which these samples are recognised if they come again."""
        return all_marks(self.dataset, self.rows)

    @property
    def has_replicates(self) -> bool:
        return bool(self.subjects.max() + 1 < len(self.subjects))

    def column(self, name: str) -> Column:
        column = self.dataset.column(name)
        return [column[row] for row in self.rows]

    def subset(self, which: Ints | Bools) -> Self:
        """These samples alone, carrying no trace of the others."""
        return replace(
            self,
            rows=self.rows[which],
            values=self.values[which],
            y=self.y[which],
            subjects=codes(self.subjects[which].tolist()),
            batches=None if self.batches is None else codes(self.batches[which].tolist()),
        )

    def subjects_by_class(self) -> Ints:
        return np.array([len(np.unique(self.subjects[self.y == code])) for code in range(len(self.classes))])

    def counts(self) -> SampleCounts:
        return SampleCounts(
            used=len(self.y),
            subjects=len(np.unique(self.subjects)),
            by_class=dict(zip(self.classes, np.bincount(self.y, minlength=len(self.classes)).tolist(), strict=True)),
            unlabelled=self.n_unlabelled,
            left_out=len(self.dataset.samples) - self.n_unlabelled - len(self.y),
        )

    def fit_preprocessing(
        self,
        spec: Preprocessing,
        training: Ints | slice = slice(None),
        *,
        always_keep: Ints | None = None,
        only: Ints | None = None,
        ranked: bool = False,
    ) -> tuple[FittedPreprocessing, Floats]:
        values, logged = self.values[training], bool(self.dataset.logged)
        return fit_preprocessing(
            spec, values, logged=logged, n_clinical=self.n_clinical, always_keep=always_keep, only=only, ranked=ranked
        )


def codes(items: Sequence[object]) -> Ints:
    """Number the distinct items in order of first appearance."""
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(item, len(seen)) for item in items], dtype=np.int64)


def select_study(
    design: Design, dataset: Dataset, *, split_column: str | None = None, clinical: Sequence[str] = ()
) -> Study:
    """Apply a design to a dataset. `clinical` names annotations that are to be used beside the features."""
    subject_column = design.subject or dataset.subject
    labels = dataset.column(design.label.column)
    included = np.ones(len(labels), dtype=bool)
    for name, levels in design.where.items():
        included &= has_level(dataset.column(name), levels, name)
    class_of = _class_of_level(design.label, labels, included)
    included &= np.array([label in class_of for label in labels])
    classes = _ordered_classes(design.label, {class_of[labels[row]] for row in np.flatnonzero(included)})

    reserved = {design.label.column, subject_column, design.batch, split_column, *design.where}
    if misused := [name for name in clinical if name in reserved]:
        raise InputError(f"{quoted(misused)} is the label, subject, batch, split or a filter: it cannot be in a panel.")
    features = _usable_features(dataset, reserved, design.exclude_features)
    columns, rows = np.array([dataset.feature_index[name] for name in features]), np.flatnonzero(included)
    if dataset.has_ids:
        keys = [dataset.samples[row] for row in rows]
    else:
        keys = _content_keys(dataset.values[np.ix_(rows, columns)], labels, rows)
    rows = rows[sorted(range(len(rows)), key=keys.__getitem__)]
    values = dataset.values[np.ix_(rows, columns)]
    if clinical:
        values = np.column_stack([values, *(dataset.numbers(name)[rows] for name in clinical)])

    study = Study(
        dataset=dataset,
        rows=rows,
        values=values,
        features=[*features, *clinical],
        n_clinical=len(clinical),
        classes=classes,
        y=np.array([classes.index(class_of[labels[row]]) for row in rows]),
        subjects=np.arange(len(rows)) if subject_column is None else _subject_codes(dataset, subject_column, rows),
        label_column=design.label.column,
        subject_column=subject_column,
        batch_column=design.batch,
        batches=None if design.batch is None else codes(np.array(dataset.column(design.batch))[rows].tolist()),
        n_unlabelled=labels.count(None),
        positive=design.label.positive,
    )
    _check_magnitudes(study)
    return study


def has_level(column: Column, levels: Sequence[str], name: str) -> Bools:
    """Which samples have one of these values. A value that no sample has is a typing error."""
    known = {value for value in column if value is not None}
    for level in levels:
        if level not in known:
            raise unknown_name(f"value in column {name!r} called", level, sorted(known))
    wanted = set(levels)
    return np.array([value in wanted for value in column], dtype=bool)


def unlabelled_warning(counts: SampleCounts) -> list[Finding]:
    message = f"{counts.unlabelled} samples have no label and were left out."
    return [Finding(code="unlabelled_samples", message=message)] if counts.unlabelled else []


def _check_magnitudes(study: Study) -> None:
    """Such a number is a program's code for a missing value, and its square would overflow."""
    if max(np.fmax.reduce(study.values, axis=None), -np.fmin.reduce(study.values, axis=None)) > _LARGEST_VALUE:
        for row, column in np.argwhere((np.abs(study.values) > _LARGEST_VALUE) & np.isfinite(study.values))[:1]:
            raise InputError(
                f"Sample {study.samples[row]!r} has {study.values[row, column]:g} for {study.features[column]!r}, "
                "which no instrument measures. Empty the cell if it stands for a missing value, or rescale the table."
            )


def _class_of_level(label: Label, labels: Column, included: Bools) -> dict[str | None, str]:
    if label.classes is None:
        return {level: level for level, used in zip(labels, included, strict=True) if used and level is not None}
    class_of: dict[str | None, str] = {}
    for name, levels in label.classes.items():
        if not (has_level(labels, levels, label.column) & included).any():
            raise InputError(f"Class {name!r} has no samples. Give it values of {label.column!r}, or loosen `where`.")
        for level in levels:
            if class_of.setdefault(level, name) != name:
                raise InputError(f"label.classes puts {level!r} in both {class_of[level]!r} and {name!r}. Keep one.")
    return class_of


def _ordered_classes(label: Label, found: set[str]) -> list[str]:
    classes = sorted(found)
    if len(classes) < 2:
        held = f"only one class, {classes[0]!r}" if classes else "no class"
        raise InputError(f"Among the chosen samples, {label.column!r} has {held}. A comparison needs at least two.")
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"Column {label.column!r} has {len(classes)} different values, and at most {MAX_CLASSES} classes can be "
            "compared. Choose another column, or join values with label.classes."
        )
    if label.positive is not None and label.positive not in classes:
        raise unknown_name("class", label.positive, classes)
    return sorted(classes, key=lambda name: name == label.positive) if len(classes) == 2 else classes


def _usable_features(dataset: Dataset, reserved: set[str | None], excluded: list[str]) -> list[str]:
    for name in excluded:
        if name not in dataset.feature_index and name not in dataset.annotations:
            raise unknown_name("feature", name, dataset.features)
    unused = reserved | set(excluded)
    features = sorted([name for name in dataset.features if name not in unused])
    if not features:
        raise InputError("No feature is left once the label, subject, batch, split and excluded columns are set aside.")
    return features


def _content_keys(values: Floats, labels: Column, rows: Ints) -> list[str]:
    """An order for samples without ids. The label only separates samples whose values are all equal."""
    with np.errstate(over="ignore"):
        hashes = [hashlib.sha256(np.nan_to_num(row).astype(np.float32).tobytes()).hexdigest() for row in values]
    return [f"{digest}{labels[row]}" for digest, row in zip(hashes, rows, strict=True)]


def _subject_codes(dataset: Dataset, name: str, rows: Ints) -> Ints:
    column = dataset.column(name)
    if blank := [dataset.samples[row] for row in rows if column[row] is None]:
        raise InputError(f"Samples {quoted(blank)} have no value in the subject column {name!r}. Fill it in for each.")
    return codes([column[row] for row in rows])
