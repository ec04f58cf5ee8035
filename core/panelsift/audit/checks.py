"""Runs the checks together: on the samples of an experiment, or on a whole dataset."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from pydantic import Field

from panelsift.audit import cohorts, labels, samples
from panelsift.audit.columns import batch_columns, subject_columns
from panelsift.audit.confounding import Confounding, confounding_warnings, measure_confounding
from panelsift.audit.curvature import curvature_warnings
from panelsift.audit.disguises import Copy, copy_warnings, find_copies, refuse_disguises
from panelsift.audit.profiles import Profiles, log_profiles
from panelsift.audit.projection import Projection, project
from panelsift.audit.replicates import Evidence, guard_replicates, replicate_evidence
from panelsift.base.errors import InputError
from panelsift.base.groups import codes
from panelsift.base.schema import Finding, Schema
from panelsift.data.dataset import Dataset
from panelsift.outcomes import AnyOutcomeSpec, Classes, Label
from panelsift.outcomes.base import read_column
from panelsift.study.design import Design, select_study
from panelsift.study.study import Study

# The annotation that a merge adds.
COHORT = "cohort"
# Unlike a batch or a plate, these should never share a person.
_COHORT_NAMES = (COHORT, "study")
# Up to this many samples, every pair is compared, so that a single near copy is found.
_MOST_COMPARED = 6000


class Audit(Schema):
    """What was measured, whether or not it earned a warning. Figures about the outcome are empty without one."""

    n_samples: int
    n_subjects: int
    by_class: dict[str, int] | None
    replicates: list[Evidence] = Field(default_factory=list)
    shared_subjects: list[cohorts.SharedSubject] = Field(default_factory=list)
    confounding: list[Confounding] = Field(description="Batches, sites and run orders")
    annotations: list[Confounding] = Field(description="The other annotations, the best predictor first")
    shifts: list[cohorts.Shift]
    revealing_features: list[labels.RevealingFeature]
    outcome_copies: list[Copy] = Field(default_factory=list)
    missingness: labels.Missingness | None
    empty_samples: list[samples.EmptySample]
    outlying_samples: list[samples.Outlier]
    projection: Projection | None = Field(None, description="null where fewer than three samples or two features vary")
    warnings: list[Finding]


def admit(
    design: Design, study: Study, *, development: Study | None = None, cohort_column: str | None = None
) -> list[Finding]:
    """Checks an experiment's design: refuses undeclared replicates and copies of the outcome, and warns of the rest.

    Where the study has a sealed test set, `development` is the rest, on which alone links to the outcome are measured.
    `cohort_column` is the column that the study is split by.
    """
    profiles = log_profiles(study)
    warnings = guard_replicates(design, study, cohort_column, profiles)
    judged = study if development is None or len(development) == len(study) else development
    warnings += [*refuse_disguises(judged), *curvature_warnings(judged)]
    cohort_column = cohort_column or _merged_cohorts(study.dataset)
    is_grouping = cohort_column not in (None, *study.outcome_columns)
    shifts = cohorts.measure_shifts(study, profiles, str(cohort_column)) if is_grouping else []
    audit = _audit(judged, profiles if judged is study else log_profiles(judged), cohort_column, shifts)
    return [*warnings, *audit.warnings, *study.counts().findings()]


def audit_dataset(
    dataset: Dataset,
    label: Label | str | None = None,
    *,
    outcome: AnyOutcomeSpec | dict[str, object] | None = None,
    subject: str | None = None,
    batch: str | None = None,
    cohort: str | None = None,
) -> Audit:
    """Every check, on the samples that have the label or outcome, or without either on all.

    `outcome` is as in a spec, and the other arguments name columns. Refuses only a column that cannot be used.
    """
    if label is not None and outcome is not None:
        raise InputError("Give either a label or an outcome, not both.", field="label")
    for field, name in {"subject": subject, "batch": batch, "cohort": cohort}.items():
        if name is not None:
            read_column(dataset, name, field)
    subject, cohort = subject or dataset.subject, cohort or _merged_cohorts(dataset)
    question = {"label": Label(column=label) if isinstance(label, str) else label, "outcome": outcome}
    study = _whole_study(dataset, question, subject, batch, cohort)
    profiles = log_profiles(study)
    groupings = sorted(filter(None, {*batch_columns(study), batch, cohort} - {*study.outcome_columns}))
    shifts = [shift for name in groupings for shift in cohorts.measure_shifts(study, profiles, name)]
    audit, copies = _audit(study, profiles, cohort, shifts), find_copies(study)
    evidence = replicate_evidence(study, profiles, cohort, _MOST_COMPARED)
    subject = subject or next(iter(subject_columns(study)), None)
    cohort = cohort or next((name for name in dataset.annotations if name.lower() in _COHORT_NAMES), None)
    shared = cohorts.find_shared_subjects(dataset.column(subject), dataset.column(cohort)) if subject and cohort else []
    warnings = [
        *(item.finding() for item in evidence),
        *copy_warnings(copies),
        *cohorts.shared_subject_warnings(shared),
        *audit.warnings,
        *study.counts().findings(),
    ]
    additions = {"replicates": evidence, "shared_subjects": shared, "outcome_copies": copies, "warnings": warnings}
    return audit.model_copy(update={**additions, "projection": project(study, profiles)})


def _audit(study: Study, profiles: Profiles, cohort_column: str | None, shifts: list[cohorts.Shift]) -> Audit:
    # Cases and controls are often called cohorts.
    named = dict.fromkeys([cohort_column, *batch_columns(study), study.batch_column])
    batches, annotations = measure_confounding(study, [n for n in named if n and n not in study.outcome_columns])
    revealing, missingness = labels.find_revealing_features(study), labels.measure_missingness(study)
    empty, outliers = samples.find_empty(study, profiles), samples.find_outliers(study, profiles)
    counts, has_outcome = study.counts(), bool(study.outcome_columns)
    return Audit(
        n_samples=counts.used,
        n_subjects=counts.subjects,
        by_class=counts.by_class if has_outcome else None,
        confounding=batches,
        annotations=annotations,
        shifts=shifts,
        revealing_features=revealing,
        missingness=missingness if has_outcome else None,
        empty_samples=empty,
        outlying_samples=outliers,
        warnings=[
            *confounding_warnings(batches, annotations),
            *cohorts.shift_warnings(shifts),
            *labels.revealing_warnings(revealing),
            *labels.missingness_warnings(missingness),
            *samples.sample_warnings(empty, outliers),
        ],
    )


def _merged_cohorts(dataset: Dataset) -> str | None:
    return COHORT if COHORT in dataset.annotations else None


def _whole_study(
    dataset: Dataset, question: Mapping[str, object], subject: str | None, batch: str | None, cohort: str | None
) -> Study:
    """Takes what an experiment would refuse: no outcome at all, and samples whose subject is blank."""
    annotations = dict(dataset.annotations)
    if subject is not None:
        named = zip(dataset.column(subject), dataset.samples, strict=True)
        annotations[subject] = [who or f"sample {sample}" for who, sample in named]
    if any(question.values()):
        design = Design.model_validate({**question, "subject": subject, "batch": batch})
        return select_study(design, replace(dataset, annotations=annotations), reserved=[cohort])
    rows = np.argsort(dataset.samples if dataset.has_ids else dataset.fingerprints, kind="stable")
    return Study(
        dataset=dataset,
        rows=rows,
        features=sorted(set(dataset.features) - {subject, batch, cohort}),
        outcome=Classes(np.zeros(len(rows), dtype=np.int64), ["all"]),
        subjects=np.arange(len(rows)) if subject is None else codes([annotations[subject][row] for row in rows]),
        subject_column=subject,
        batch_column=batch,
    )
