"""What sets cohorts, sites and batches apart: their levels, and the people they share."""

from collections import defaultdict
from itertools import combinations

import numpy as np
from pydantic import Field

from panelsift.audit.columns import Coded
from panelsift.audit.profiles import Profiles
from panelsift.base.errors import quoted
from panelsift.base.groups import evenly_spaced
from panelsift.base.schema import Finding, Floats, Ints, Schema
from panelsift.data.dataset import Column
from panelsift.study.study import Study

# A feature is shifted when it differs by this many standard deviations, and by this many standard errors.
_SHIFTED_SD = 0.5
_SHIFTED_ERRORS = 3.5
_SHIFTED_SHARE = 0.25
_MIN_COHORT = 5
_MAX_COHORTS = 12
_MOST_SAMPLES = 2000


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


def measure_shifts(study: Study, profiles: Profiles, name: str) -> list[Shift]:
    """Every pair of the largest cohorts, the farthest apart first. Reads no label."""
    column = Coded.of(study, name)
    cells = (study.subjects * len(column.levels) + column.codes)[column.known]
    once = column.known[np.sort(np.unique(cells, return_index=True)[1])]
    sizes = np.bincount(column.codes[once])
    summaries = {}
    for code in np.argsort(-sizes, kind="stable")[: min(_MAX_COHORTS, (sizes >= _MIN_COHORT).sum())]:
        rows = once[column.codes[once] == code]
        summaries[column.levels[code]] = _summary(profiles.logs[rows[evenly_spaced(len(rows), _MOST_SAMPLES)]])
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
    median = np.take_along_axis(np.sort(logs, axis=0), np.array([(count - 1) // 2, count // 2]), 0).mean(axis=0)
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
