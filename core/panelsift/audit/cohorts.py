"""What sets cohorts, sites and batches apart: their mix of classes, their levels, and the people they share."""

from collections import defaultdict
from itertools import combinations

import numpy as np
from pydantic import Field
from scipy.special import chdtrc

from panelsift.audit.profiles import Profiles
from panelsift.base.errors import quoted
from panelsift.base.groups import codes
from panelsift.base.schema import Finding, Floats, Ints, Schema
from panelsift.data.dataset import Column
from panelsift.outcomes.metrics import macro_auc
from panelsift.preprocessing.transforms import medians_of_sorted
from panelsift.study.study import Study

_CONFOUNDED_P = 0.005
_CONFOUNDED_AUC = 0.6
# A feature is shifted when it differs by this many standard deviations, and by this many standard errors.
_SHIFTED_SD = 0.5
_SHIFTED_ERRORS = 3.5
_SHIFTED_SHARE = 0.25
_MIN_COHORT = 5
_MAX_COHORTS = 12


class Confounding(Schema):
    column: str
    auc: float = Field(description="Of calling each sample by the mix of classes in its own batch")
    p_value: float = Field(description="Chi-squared test of independence, counting each subject once a class")
    counts: dict[str, dict[str, int]] = Field(description="Subjects by batch, then class")


class Shift(Schema):
    column: str
    cohorts: tuple[str, str]
    median_difference: float = Field(description="The median over features of the distance between cohort medians")
    unit: str = Field(description="`log2`, or `as given` where no logarithm was taken")
    median_difference_sd: float = Field(description="The same in within-cohort standard deviations")
    shifted_share: float = Field(description="Of the features, those that differ by far more than chance")


class SharedSubject(Schema):
    subject: str
    cohorts: list[str]


def measure_confounding(study: Study, name: str, column: Column) -> Confounding | None:
    """None where there is one batch, or nearly as many as subjects."""
    known = np.flatnonzero([value is not None for value in column])
    levels = sorted({value for value in column if value is not None})
    code_of = {level: code for code, level in enumerate(levels)}
    batch = np.array([code_of[value] for value in column if value is not None], dtype=np.int64)
    present, y = np.unique(study.strata[known], return_inverse=True)
    _, once = np.unique((study.subjects[known] * len(levels) + batch) * len(present) + y, return_index=True)
    if len(present) < 2 or not 2 <= len(levels) <= len(once) / 2:
        return None
    counts = np.zeros((len(levels), len(present)), dtype=np.int64)
    np.add.at(counts, (batch[once], y[once]), 1)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(once)
    classes = [study.outcome.levels[code] for code in present]
    return Confounding(
        column=name,
        auc=macro_auc((counts / counts.sum(axis=1, keepdims=True))[batch[once]], y[once]),
        p_value=chdtrc((len(levels) - 1) * (len(present) - 1), ((counts - expected) ** 2 / expected).sum()),
        counts={
            level: dict(zip(classes, row, strict=True)) for level, row in zip(levels, counts.tolist(), strict=True)
        },
    )


def confounding_warnings(measured: list[Confounding]) -> list[Finding]:
    return [
        Finding(
            code="batch_predicts_label",
            message=f"{item.column!r} alone predicts the label with an AUC of {item.auc:.2f} (p = {item.p_value:.1g}): "
            f"{_most_lopsided(item)}. Features may reflect how samples were collected or measured, not their class, "
            "and no cross-validation or permutation test can tell. Confirm the result within one value of that column.",
        )
        for item in measured
        if item.p_value < _CONFOUNDED_P and item.auc >= _CONFOUNDED_AUC
    ]


def _most_lopsided(item: Confounding) -> str:
    counts = np.array([list(row.values()) for row in item.counts.values()])
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    row, column = np.unravel_index(np.argmax((counts - expected) / np.sqrt(expected)), counts.shape)
    level = list(item.counts)[row]
    return (
        f"{counts[row, column]} of the {counts[row].sum()} subjects in {level!r} are "
        f"{list(item.counts[level])[column]!r}, against {counts[:, column].sum() / counts.sum():.0%} overall"
    )


def measure_shifts(study: Study, profiles: Profiles, name: str) -> list[Shift]:
    """Every pair of the largest cohorts, the farthest apart first. Reads no label."""
    column = study.column(name)
    rows_of = defaultdict(list)
    for row in np.unique(codes(list(zip(study.subjects.tolist(), column, strict=True))), return_index=True)[1]:
        if (cohort := column[row]) is not None:
            rows_of[cohort].append(row)
    largest = sorted(rows_of, key=lambda cohort: (-len(rows_of[cohort]), cohort))[:_MAX_COHORTS]
    summaries = {key: _summary(profiles.logs[rows_of[key]]) for key in largest if len(rows_of[key]) >= _MIN_COHORT}
    shifts = []
    for first, second in combinations(sorted(summaries), 2):
        count, median, mean, squares = np.stack([summaries[first], summaries[second]], axis=1)
        seen = (count >= _MIN_COHORT).all(axis=0) & (squares.sum(axis=0) > 0)
        if not seen.any():
            continue
        count, median, mean, squares = (figure[:, seen] for figure in (count, median, mean, squares))
        sd = np.sqrt(squares.sum(axis=0) / (count.sum(axis=0) - 2))
        needed = sd * np.maximum(_SHIFTED_SD, _SHIFTED_ERRORS * np.sqrt((1 / count).sum(axis=0)))
        distance = np.abs(median[0] - median[1])
        shifts.append(
            Shift(
                column=name,
                cohorts=(first, second),
                median_difference=float(np.median(distance)),
                unit="log2" if profiles.in_log2 or study.dataset.logged else "as given",
                median_difference_sd=float(np.median(distance / sd)),
                shifted_share=float((np.abs(mean[0] - mean[1]) > needed).mean()),
            )
        )
    return sorted(shifts, key=lambda shift: (-shift.shifted_share, -shift.median_difference_sd))


def _summary(logs: Floats) -> Floats:
    """Each feature's count, median, mean and sum of squared deviations, over what was detected."""
    count: Ints = np.isfinite(logs).sum(axis=0)
    median = medians_of_sorted(np.sort(logs.T, axis=1))
    mean = np.nansum(logs, axis=0) / np.maximum(count, 1)
    return np.stack([count, median, mean, np.nansum((logs - mean) ** 2, axis=0)])


def shift_warnings(shifts: list[Shift]) -> list[Finding]:
    """One warning a column, about its farthest pair."""
    by_column = defaultdict(list)
    for shift in shifts:
        if shift.shifted_share >= _SHIFTED_SHARE:
            by_column[shift.column].append(shift)
    warnings = []
    for worst, *others in by_column.values():
        unit = "log2" if worst.unit == "log2" else "units"
        more = f" {len(others)} more {'pair is' if len(others) == 1 else 'pairs are'} shifted too." if others else ""
        message = (
            f"Cohorts {worst.cohorts[0]!r} and {worst.cohorts[1]!r} of {worst.column!r} are shifted: the median "
            f"feature differs by {worst.median_difference:.2f} {unit} ({worst.median_difference_sd:.1f} standard "
            f"deviations), and {worst.shifted_share:.0%} of features differ by far more than chance.{more} "
            "A threshold set in one cohort may fail in another, even where the AUC holds."
        )
        warnings.append(Finding(code="cohort_shift", message=message))
    return warnings


def find_shared_subjects(subjects: Column, cohorts: Column) -> list[SharedSubject]:
    cohorts_of = defaultdict(set)
    for subject, cohort in zip(subjects, cohorts, strict=True):
        if subject is not None and cohort is not None:
            cohorts_of[subject].add(cohort)
    return [
        SharedSubject(subject=who, cohorts=sorted(seen)) for who, seen in sorted(cohorts_of.items()) if len(seen) > 1
    ]


def shared_subject_warnings(shared: list[SharedSubject]) -> list[Finding]:
    message = (
        f"{len(shared)} {'subject is' if len(shared) == 1 else 'subjects are'} in more than one cohort: "
        f"{quoted(item.subject for item in shared)}. A split by cohort needs each person on one side. If these are "
        "different people with the same id, give them different ids."
    )
    return [Finding(code="subject_in_two_cohorts", message=message)] if shared else []
