"""Runs the checks together: on the samples of an experiment, or on a whole dataset."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from panelsift.audit import cohorts, labels, samples
from panelsift.audit.profiles import log_profiles, measured_values
from panelsift.audit.projection import Projection, project
from panelsift.audit.replicates import Evidence, batch_columns, replicate_evidence, subject_columns
from panelsift.base.groups import codes
from panelsift.base.schema import Finding, Schema
from panelsift.data.dataset import Column, Dataset
from panelsift.outcomes import Classes, Label
from panelsift.preprocessing.transforms import detected
from panelsift.study.design import Design, select_study
from panelsift.study.study import Study

# The annotation that a merge adds.
COHORT = "cohort"
# Unlike a batch or a plate, these should never share a person.
_COHORT_NAMES = (COHORT, "study")
# Up to this many samples, every pair is compared, so that a single near copy is found.
_MOST_COMPARED = 6000


class Audit(Schema):
    """What was measured, whether or not it earned a warning. Figures about the label are empty without one."""

    n_samples: int
    n_subjects: int
    by_class: dict[str, int] | None
    replicates: list[Evidence] = Field(default_factory=list)
    shared_subjects: list[cohorts.SharedSubject] = Field(default_factory=list)
    confounding: list[cohorts.Confounding]
    shifts: list[cohorts.Shift]
    revealing_features: list[labels.Giveaway]
    missingness: labels.Missingness | None
    empty_samples: list[samples.EmptySample]
    outlying_samples: list[samples.Outlier]
    projection: Projection | None = Field(None, description="null where fewer than three samples or two features vary")
    warnings: list[Finding]


def audit_study(study: Study, cohort_column: str | None = None) -> list[Finding]:
    """The warnings of an experiment. Reads every label of the study, so it must not be given a sealed test set."""
    cohort_column = cohort_column or _merged_cohorts(study.dataset)
    shifted = [cohort_column] if cohort_column and cohort_column not in study.outcome_columns else []
    return _audit(study, cohort_column, shifted).warnings


def cohort_shift(study: Study, cohort_column: str) -> list[Finding]:
    """Reads no label."""
    return cohorts.shift_warnings(cohorts.measure_shifts(study, log_profiles(study), cohort_column))


def audit_dataset(
    dataset: Dataset,
    label: Label | str | None = None,
    *,
    subject: str | None = None,
    batch: str | None = None,
    cohort: str | None = None,
) -> Audit:
    """Every check, on the labelled samples or, without a label, on all. Refuses only a column that cannot be used."""
    label = Label(column=label) if isinstance(label, str) else label
    subject = subject or dataset.subject
    cohort = cohort or _merged_cohorts(dataset)
    study = _whole_study(dataset, label, subject, batch, cohort)
    label_column = label.column if label else None
    groupings = {*batch_columns(study), batch, cohort} - {label_column}
    audit = _audit(study, cohort, sorted(name for name in groupings if name), labelled=label is not None)
    evidence = replicate_evidence(study, _MOST_COMPARED, codes(study.column(cohort)) if cohort else None)
    subject = subject or next(iter(subject_columns(study)), None)
    cohort = cohort or next((name for name in dataset.annotations if name.lower() in _COHORT_NAMES), None)
    shared = cohorts.find_shared_subjects(dataset.column(subject), dataset.column(cohort)) if subject and cohort else []
    warnings = [
        *(item.finding() for item in evidence),
        *cohorts.shared_subject_warnings(shared),
        *audit.warnings,
        *study.counts().findings(),
    ]
    additions = {"replicates": evidence, "shared_subjects": shared, "projection": project(study, log_profiles(study))}
    return audit.model_copy(update={**additions, "warnings": warnings})


def _audit(study: Study, cohort_column: str | None, shift_columns: list[str], labelled: bool = True) -> Audit:
    profiles = log_profiles(study)
    seen = detected(measured_values(study))
    measured = (cohorts.measure_confounding(study, *item) for item in _batches(study, cohort_column).items())
    confounding = [item for item in measured if item is not None]
    shifts = [shift for name in shift_columns for shift in cohorts.measure_shifts(study, profiles, name)]
    giveaways = labels.find_giveaways(study)
    missingness = labels.measure_missingness(study, seen)
    empty, outliers = samples.find_empty(study, seen), samples.find_outliers(study, profiles)
    counts = study.counts()
    return Audit(
        n_samples=counts.used,
        n_subjects=counts.subjects,
        by_class=counts.by_class if labelled else None,
        confounding=confounding,
        shifts=shifts,
        revealing_features=giveaways,
        missingness=missingness if labelled else None,
        empty_samples=empty,
        outlying_samples=outliers,
        warnings=[
            *cohorts.confounding_warnings(confounding),
            *cohorts.shift_warnings(shifts),
            *labels.giveaway_warnings(giveaways),
            *labels.missingness_warnings(missingness),
            *samples.sample_warnings(empty, outliers),
        ],
    )


def _batches(study: Study, cohort_column: str | None) -> dict[str, Column]:
    """The columns that may confound the label, by name. Of those that group the samples alike, the first."""
    distinct: dict[bytes, tuple[str, Column]] = {}
    for name in filter(None, [cohort_column, *batch_columns(study), study.batch_column]):
        if name not in study.outcome_columns:  # cases and controls are often called cohorts
            column = study.column(name)
            distinct.setdefault(codes(column).tobytes(), (name, column))
    return dict(distinct.values())


def _merged_cohorts(dataset: Dataset) -> str | None:
    return COHORT if COHORT in dataset.annotations else None


def _whole_study(
    dataset: Dataset, label: Label | None, subject: str | None, batch: str | None, cohort: str | None
) -> Study:
    """Takes what an experiment would refuse: no label at all, and samples whose subject is blank."""
    annotations = dict(dataset.annotations)
    if subject is not None:
        named = zip(dataset.column(subject), dataset.samples, strict=True)
        annotations[subject] = [who or f"sample {sample}" for who, sample in named]
    if label is not None:
        design = Design(label=label, subject=subject, batch=batch)
        return select_study(design, replace(dataset, annotations=annotations), reserved=[cohort])
    features = sorted(set(dataset.features) - {subject, batch, cohort})
    keys = dataset.samples if dataset.has_ids else dataset.fingerprints
    rows = np.argsort(keys, kind="stable")
    return Study(
        dataset=dataset,
        rows=rows,
        features=features,
        outcome=Classes(np.zeros(len(rows), dtype=np.int64), ["all"]),
        subjects=np.arange(len(rows)) if subject is None else codes([annotations[subject][row] for row in rows]),
        subject_column=subject,
        batch_column=batch,
        batches=None,
        n_unlabelled=0,
    )
