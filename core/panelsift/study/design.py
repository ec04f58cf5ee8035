"""Applies an experiment's design to a dataset."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from panelsift.base.errors import InputError, quoted
from panelsift.base.groups import codes
from panelsift.base.schema import Floats, Ints, Schema
from panelsift.data.dataset import Column, Dataset
from panelsift.outcomes import AnyOutcomeSpec, Label, Level, OutcomeSpec
from panelsift.outcomes.base import has_level, read_column
from panelsift.study.study import Study, Variable

_MOST_LEVELS = 20


class Design(Schema):
    """The fields of every kind that relates features to an outcome."""

    label: Label | None = Field(None, description="The classes to tell apart")
    outcome: AnyOutcomeSpec | None = Field(None, description="In place of `label`: a time to an event, or a number")
    subject: str | None = Field(None, description="The column that marks replicates of one person")
    independent_samples: bool = Field(False, description="Overrules the replicate guard")
    batch: str | None = None
    where: dict[str, list[Level]] = Field(default_factory=dict)
    exclude_features: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _one_outcome(self) -> Self:
        if (self.label is None) == (self.outcome is None):
            raise ValueError("Give either `label` or `outcome`")
        return self

    @property
    def question(self) -> OutcomeSpec:
        """Whichever of `label` and `outcome` was given."""
        return self.label or self.outcome  # type: ignore[return-value]

    def spelled_as_in(self, dataset: Dataset) -> Self:
        """Reading joins `Cancer` and `cancer` under one spelling, and the user may have asked for the other."""
        if not any(warning.code == "letter_case" for warning in dataset.warnings):
            return self
        if label := self.label:
            labels = dataset.column(label.column)
            if label.classes is not None:
                classes = {name: _respelled(levels, labels) for name, levels in label.classes.items()}
                label = label.model_copy(update={"classes": classes})
            elif label.positive is not None:
                label = label.model_copy(update={"positive": _respelled([label.positive], labels)[0]})
        where = {name: _respelled(levels, dataset.column(name)) for name, levels in self.where.items()}
        return self.model_copy(update={"label": label, "where": where})


def select_study(
    design: Design,
    dataset: Dataset,
    *,
    reserved: Sequence[str | None] = (),
    clinical: Sequence[str] = (),
    covariates: Sequence[str] = (),
) -> Study:
    """`reserved` columns are never features. `clinical` names numeric annotations that may join a panel."""
    subject_column, question = design.subject or dataset.subject, design.question
    included = np.ones(len(dataset.samples), dtype=bool)
    for name, levels in design.where.items():
        included &= has_level(read_column(dataset, name, "where"), levels, name, "where")
    rows, outcome = question.read(dataset, included)

    set_aside = {*question.columns, subject_column, *design.where, *reserved}
    if misused := [name for name in (*clinical, *covariates) if name in set_aside]:
        raise InputError(
            f"{quoted(misused)} is the outcome, subject, split, held-out group or a filter: it cannot be in a model.",
            field="covariates" if misused[0] in covariates else "required_features",
        )
    variables = {Variable(name): dataset.numbers(name) for name in clinical if name not in covariates}
    for name in covariates:
        variables |= _covariate(dataset, name, rows)
    excluded = {feature for name in design.exclude_features for feature in _excluded(dataset, name)}
    unused = set_aside | {design.batch, *excluded, *(variable.source for variable in variables)}
    features = sorted({name for name in dataset.features if name not in unused})
    if not features:
        raise InputError("No feature is left once the label, subject, batch, split and excluded columns are set aside.")

    study = Study(dataset, rows, features, outcome, np.arange(len(rows)), question.columns, clinical=variables)
    keys = study.samples if dataset.has_ids else _content_keys(study)
    study = study.subset(np.array(sorted(range(len(rows)), key=keys.__getitem__)))
    in_every_model = [variable.name for variable in variables if variable.source in covariates]
    in_every_model += [name for name in covariates if name in features]
    if lost := [name for name in covariates if name in excluded]:
        raise InputError(f"{quoted(lost)} is both a covariate and excluded. Keep it in one list.", field="covariates")
    answers = zip(*map(dataset.column, question.columns), strict=True)
    return replace(
        study,
        subjects=study.subjects if subject_column is None else group_codes(study, subject_column, "subject"),
        subject_column=subject_column,
        batch_column=design.batch,
        batches=None
        if design.batch is None
        else codes(np.array(read_column(dataset, design.batch, "batch"))[study.rows].tolist()),
        covariates=np.array(sorted(study.index[name] for name in in_every_model), dtype=np.int64),
        n_unlabelled=sum(None in answer for answer in answers),
    )


def group_codes(study: Study, name: str, field: str) -> Ints:
    """For a column that every sample must have a value in."""
    read_column(study.dataset, name, field)
    column = study.column(name)
    if blank := [sample for sample, value in zip(study.samples, column, strict=True) if value is None]:
        message = f"Samples {quoted(blank)} have no value in the {field} column {name!r}. Fill it in for each."
        raise InputError(message, field=field)
    return codes(column)


def level_columns(name: str, column: Column, levels: Sequence[str]) -> dict[Variable, Floats]:
    """A column of 1 and 0 for each level, NaN where the category is missing."""
    missing, text = np.array([value is None for value in column]), np.array(column, dtype=object)
    return {Variable(name, level): np.where(missing, np.nan, text == level) for level in levels}


def _covariate(dataset: Dataset, name: str, rows: Ints) -> dict[Variable, Floats]:
    """Nothing for a marker, which is preprocessed with the others. A category's commonest level gets no column."""
    column = read_column(dataset, name, "covariates")
    counts = Counter(value for row in rows if (value := column[row]) is not None)
    n_numbers = sum(count for value, count in counts.items() if _is_number(value))
    problem = None
    if counts.total() < len(rows) / 2:
        problem = f"is missing for {len(rows) - counts.total()} of {len(rows)} samples. Fill it in, or leave it out"
    elif len(counts) < 2:
        problem = "is the same for every sample, so it cannot explain anything. Leave it out"
    elif counts.total() / 2 < n_numbers < counts.total() and len(counts) > 5:
        words = quoted(value for value in counts if not _is_number(value))
        problem = f"holds numbers, but also {words}. Give numbers there, or empty those cells"
    elif n_numbers < counts.total() and len(counts) > _MOST_LEVELS:
        problem = f"has {len(counts)} different values, and a category may have {_MOST_LEVELS}. Join some of them"
    if problem:
        raise InputError(f"Covariate {name!r} {problem}.", field="covariates")
    if n_numbers < counts.total():
        return level_columns(name, column, sorted(counts, key=lambda level: (-counts[level], level))[1:])
    # A feature that holds a few whole numbers is a code, such as 0 and 1, which must not be logged.
    if name in dataset.annotations or (len(counts) <= 10 and all(value.isdigit() for value in counts)):
        return {Variable(name): np.array([float(value) if value in counts else np.nan for value in column])}  # type: ignore[arg-type]
    return {}


def _is_number(text: str) -> bool:
    try:
        return bool(np.isfinite(float(text)))
    except ValueError:
        return False


def _excluded(dataset: Dataset, name: str) -> list[str]:
    """A gene symbol excludes every feature of that gene."""
    return dataset.matches(name) or [dataset.resolve(name, field="exclude_features")]


def _respelled(levels: list[str], column: Column) -> list[str]:
    """Only where one value of the column fits: `Aa` and `aa` may both be there."""
    spellings = defaultdict(list)
    for value in set(filter(None, column)):
        spellings[value.casefold()].append(value)
    return [found[0] if len(found := spellings[level.casefold()]) == 1 else level for level in levels]


def _content_keys(study: Study) -> list[str]:
    """An order for samples without ids. The outcome only separates samples whose values are all equal."""
    with np.errstate(over="ignore"):
        blocks = (study.raw(slice(start, start + 256)) for start in range(0, len(study), 256))
        rows = (row for block in blocks for row in np.nan_to_num(block).astype(np.float32))
        hashes = [hashlib.sha256(row.tobytes()).hexdigest() for row in rows]
    return [f"{digest}{label}" for digest, label in zip(hashes, study.column(study.outcome_columns[0]), strict=True)]
