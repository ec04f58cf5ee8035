"""Keeps the samples that made a model, and other samples of the same people, out of its evaluation."""

from dataclasses import replace

import numpy as np

from panelsift.audit.replicates import Evidence, replicate_evidence
from panelsift.base.errors import InputError, quoted
from panelsift.base.groups import codes
from panelsift.base.schema import Finding, Ints
from panelsift.data.fingerprints import recognised
from panelsift.models.model import Model
from panelsift.outcomes import Classes
from panelsift.study.design import Design
from panelsift.study.study import Study

_MEND = "Choose unseen subjects with `where`, or use another dataset."
_OVERRULE = 'If these really are other people, set "independent_samples": true.'


def check_unseen(model: Model, design: Design, study: Study) -> list[Finding]:
    """Lesser or overruled signs come back as warnings.

    Subjects are compared only within the dataset, since another file may number other people alike.
    """
    dataset = study.dataset
    if len(reused := _development_rows(model, study, study.rows)):
        raise InputError(
            f"At least {len(reused)} of these samples helped to make the model, so they would flatter it: "
            f"{quoted(dataset.samples[row] for row in reused)}. "
            "Choose unseen samples with `where`, or use another dataset."
        )
    others = np.setdiff1d(np.arange(len(dataset.samples)), study.rows)
    if not len(others) or not len(development := _development_rows(model, study, others)):
        return []

    present = {*dataset.annotations, *dataset.features}
    named = [name for name in dict.fromkeys([study.subject_column, model.subject_column]) if name and name in present]
    messages = []
    for name in named:
        who = dataset.column(name)
        if shared := sorted(filter(None, {who[row] for row in development} & {who[row] for row in study.rows})):
            messages.append(
                f"By column {name!r}, other samples of {len(shared)} of these subjects helped to make the model, so "
                f"they would flatter it: {quoted(shared)}."
            )
            if name == study.subject_column:
                raise InputError(f"{messages[-1]} {_MEND}")
            if not design.independent_samples:
                raise InputError(f"{messages[-1]} {_MEND} {_OVERRULE}")
    for sign in [] if messages else _signs_across(design, study, development):
        messages.append(f"Some of these samples seem to be from people who helped to make the model. {sign.message}")
        if sign.decisive and not named and not design.independent_samples:
            raise InputError(f"{messages[-1]} {_MEND} {_OVERRULE}")
    return [Finding(code="development_subjects", message=message) for message in messages]


def _development_rows(model: Model, study: Study, rows: Ints) -> Ints:
    return recognised(model.development_samples, study.dataset, rows, [model.features])


def _signs_across(design: Design, study: Study, development: Ints) -> list[Evidence]:
    """The replicate guard's signs. Each side counts as one subject, so that only groups which span both are found."""
    dataset, rows = study.dataset, np.r_[study.rows, development]
    keys = dataset.samples if dataset.has_ids else dataset.fingerprints
    rows = np.array(sorted(rows, key=keys.__getitem__))

    def column_codes(name: str) -> Ints:
        column = dataset.column(name)
        return codes([column[row] for row in rows])

    y = column_codes(study.outcome_columns[-1])
    both = replace(
        study,
        rows=rows,
        outcome=Classes(y, [str(code) for code in range(y.max() + 1)]),
        subjects=codes(np.isin(rows, development).tolist()),
        batches=None if design.batch is None else column_codes(design.batch),
    )
    return replicate_evidence(both, cohorts=both.subjects)
