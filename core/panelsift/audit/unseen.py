"""Keeps the samples that made a model, and other samples of the same people, out of its evaluation."""

from dataclasses import replace

import numpy as np

from panelsift.audit.columns import Coded
from panelsift.audit.profiles import log_profiles
from panelsift.audit.repeats import measure_repeats
from panelsift.audit.replicates import Evidence, evidence_in_values, replicate_evidence
from panelsift.base.errors import InputError, quoted
from panelsift.base.groups import codes, evenly_spaced
from panelsift.base.schema import Finding, Ints
from panelsift.data.dataset import Column, Dataset
from panelsift.data.fingerprints import are_exact, development_marks, recognised, rounded_copies
from panelsift.models.model import Model
from panelsift.outcomes import Classes
from panelsift.study.design import Design
from panelsift.study.study import Study

_MEND = "Choose unseen subjects with `where`, or use another dataset."
_OVERRULE = 'If these really are other people, set "independent_samples": true.'
_SEEM_SEEN = "Some of these samples seem to be from people who helped to make the model."
_CODE = "development_subjects"
# Of each of two datasets that are compared.
_MOST_SAMPLES, _MOST_FEATURES = 2000, 500


def check_unseen(model: Model, design: Design, study: Study, origin: Dataset | None = None) -> list[Finding]:
    """Refuses the model's own samples and subjects. Lesser or overruled signs come back as warnings.

    `origin` is the dataset that the model was made from, where that is still at hand. An id proves something only
    within one dataset, since another file may number other people alike: between two, the values must bear it out.
    """
    dataset, marks, panels = study.dataset, model.development_samples, [model.features]
    in_origin = np.empty(0, dtype=np.int64)
    if origin is not None and origin is not dataset:
        in_origin = recognised(marks, origin, np.arange(len(origin.samples)), panels)
        if len(in_origin) and are_exact(marks):
            marks = [*marks, *development_marks(origin, in_origin, model.features)]
    reused = recognised(marks, dataset, study.rows, panels)
    if origin is not None and len(in_origin) and not len(reused):
        reused = rounded_copies(origin, in_origin, dataset, study.rows, model.features)
    if len(reused):
        raise InputError(
            f"At least {len(reused)} of these samples helped to make the model, so they would flatter it: "
            f"{quoted(dataset.samples[row] for row in reused)}. "
            "Choose unseen samples with `where`, or use another dataset.",
            code="development_samples",
            field="dataset_id",
        )
    others = np.setdiff1d(np.arange(len(dataset.samples)), study.rows)
    if len(others) and len(development := recognised(marks, dataset, others, panels)):
        return _check_within(model, design, study, development)
    return _check_between(model, design, study, origin, in_origin) if origin is not None and len(in_origin) else []


def _check_within(model: Model, design: Design, study: Study, development: Ints) -> list[Finding]:
    """The study's dataset also holds the model's own samples, at the rows `development`."""
    dataset, findings = study.dataset, []
    named = [name for name in dict.fromkeys([study.subject_column, model.subject_column]) if _has(dataset, name)]
    for name in filter(None, named):
        who = dataset.column(name)
        if shared := sorted(filter(None, {who[row] for row in development} & {who[row] for row in study.rows})):
            message = (
                f"By column {name!r}, other samples of {len(shared)} of these subjects helped to make the model, so "
                f"they would flatter it: {quoted(shared)}."
            )
            if name == study.subject_column:
                raise InputError(f"{message} {_MEND}", code=_CODE, field="where")
            findings.append(_judged(design, message, is_decisive=True))
    return findings or [
        _judged(design, f"{_SEEM_SEEN} {sign.message}", is_decisive=sign.decisive and not named)
        for sign in _signs_across(design, study, development)
    ]


def _signs_across(design: Design, study: Study, development: Ints) -> list[Evidence]:
    """The replicate guard's signs. Each side counts as one subject, so that only groups which span both are found."""
    dataset, rows = study.dataset, np.r_[study.rows, development]
    keys = dataset.samples if dataset.has_ids else dataset.fingerprints
    rows = np.array(sorted(rows, key=keys.__getitem__))

    def column_codes(name: str) -> Ints:
        column = dataset.column(name)
        return codes([column[row] for row in rows])

    has_strata = len(study.outcome_columns) > 1 or isinstance(study.outcome, Classes)
    strata = column_codes(study.outcome_columns[-1]) if has_strata else np.zeros(len(rows), dtype=np.int64)
    both = replace(
        study,
        rows=rows,
        outcome=Classes(strata, [str(code) for code in range(strata.max() + 1)]),
        subjects=codes(np.isin(rows, development).tolist()),
        batches=None if design.batch is None else column_codes(design.batch),
    )
    return replicate_evidence(both, log_profiles(both).centred(both.subjects))


def _check_between(model: Model, design: Design, study: Study, origin: Dataset, development: Ints) -> list[Finding]:
    """Finds later visits and new measurements of the model's own people, in a dataset that was uploaded by itself."""
    common = [name for name in study.features if name in origin.feature_index]
    if not common:
        return []
    features = [common[place] for place in evenly_spaced(len(common), _MOST_FEATURES)]
    new = replace(study.subset(evenly_spaced(len(study), _MOST_SAMPLES)), features=features)
    rows = development[evenly_spaced(len(development), _MOST_SAMPLES)]
    old = Study(origin, rows, features, Classes(np.zeros(len(rows), dtype=np.int64), ["all"]), np.arange(len(rows)))
    new_ids, old_ids = _ids(new, study.subject_column, model.subject_column), _ids(old, model.subject_column)
    # Two files that list cases and controls in the same order must not be taken for the same people.
    stratum_of = dict(zip(new_ids, new.strata.tolist(), strict=True))
    strata = np.r_[new.strata, [stratum_of.get(who, len(new.outcome.levels)) for who in old_ids]]
    sides = np.repeat([0, 1], [len(new), len(old)])
    joined = Dataset(
        values=np.vstack([log_profiles(new).logs, log_profiles(old).logs]),
        samples=[*(f"{name} (new)" for name in new.samples), *(f"{name} (model)" for name in old.samples)],
        features=features,
        annotations={"id": [*new_ids, *old_ids]},
        logged=True,
    )
    both = Study(joined, np.arange(len(sides)), features, Classes(strata, [*new.outcome.levels, ""]), sides)
    profiles = log_profiles(both).centred(sides)
    if (repeats := measure_repeats(both, profiles, Coded.of(both, "id"))) and repeats.is_alike:
        shared = sorted(filter(None, set(new_ids) & set(old_ids)))
        message = f"{len(shared)} ids are also among the model's own, and their values are alike: {quoted(shared)}."
        return [_judged(design, f"{_SEEM_SEEN} {message}", is_decisive=True)]
    return [
        _judged(
            design,
            f"{_SEEM_SEEN} They are far more like one of its own than like the rest: "
            f"{'; '.join(' with '.join(map(repr, group[:2])) for group in sign.groups[:3])}.",
            is_decisive=sign.decisive,
        )
        for sign in evidence_in_values(both, profiles, None)
    ]


def _ids(study: Study, *subject_columns: str | None) -> Column:
    for name in filter(None, subject_columns):
        if _has(study.dataset, name):
            return study.column(name)
    return [*study.samples] if study.dataset.has_ids else [None] * len(study)


def _has(dataset: Dataset, name: str | None) -> bool:
    return name in dataset.annotations or name in dataset.feature_index


def _judged(design: Design, message: str, *, is_decisive: bool) -> Finding:
    if is_decisive and not design.independent_samples:
        raise InputError(f"{message} {_MEND} {_OVERRULE}", code=_CODE, field="independent_samples")
    return Finding(code=_CODE, message=message)
