"""The replicate guard: one person's samples on both sides of a split make any classifier look good."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import permutations

import numpy as np
from pydantic import Field

from panelsift.audit.columns import batch_columns, subject_columns
from panelsift.audit.lookalikes import Lookalikes, exact_copies, find_lookalikes
from panelsift.audit.profiles import Profiles, log_profiles
from panelsift.audit.repeats import Repeats, find_repeats
from panelsift.base.errors import InputError, quoted
from panelsift.base.groups import codes
from panelsift.base.schema import Finding, Ints, Schema
from panelsift.data.dataset import Column
from panelsift.data.vocabulary import BATCH_WORDS, names_a_batch
from panelsift.study.design import Design
from panelsift.study.study import Study

# Shares of samples that have a look-alike.
_REFUSE_ABOVE = 0.3
_WARN_ABOVE = 0.1
_COPIES = "duplicate_samples"
# A larger cluster that mixes classes is more likely a batch than a person.
_LARGEST_MIXED = 5
_MIN_GROUPS = 3
# The guard runs at every submit, so past this many samples it compares only some with all the others.
_MOST_COMPARED = 1200
_MIN_STEMS, _LARGEST_STEM = 5, 16
# Dilution series crowd into few dimensions too, so chance is never allowed to excuse more than this share.
_HIGHEST_CHANCE = 0.25

_BATCH_STEM = re.compile(rf"(?:{BATCH_WORDS}|tmt|set|run|day|box|rack|gel|group)[\W_]*\d*$|\d{{6}}$", re.IGNORECASE)
_MARKERS = r"(?:tech|technical)?[_-]?rep(?:licate)?|inj(?:ection)?|visit|tech|dup|tp|[rvt]"
# Splits an id into stem and mark: P07_rep2 says what it is, while male_rep2, P07_2 or P07b may be mere numbering.
_MARKED_ID = re.compile(rf"(.*\d.*?)([\W_](?:{_MARKERS})[_-]?|(?<=\d)(?:rep|r))\d{{1,2}}", re.IGNORECASE)
_UNNUMBERED_MARKED_ID = re.compile(rf"(.+?)([\W_](?:{_MARKERS})[_-]?)\d{{1,2}}", re.IGNORECASE)
_NUMBERED_ID = re.compile(r"(.*\d[a-z]?)(?:([_.\- ])(?:\d{1,2}|[a-z])|(?<=\d)[a-d])", re.IGNORECASE)


class Evidence(Schema):
    """One sign that samples which are taken to be from different people are not."""

    code: str
    message: str
    groups: list[list[str]] = Field(description="The samples that seem to belong together")
    share: float = Field(description="Of the samples, those in such a group")
    decisive: bool = Field(description="Whether an experiment without `subject` is refused for it")

    def finding(self) -> Finding:
        return Finding(code=self.code, message=self.message)


def guard_replicates(
    design: Design, study: Study, cohort_column: str | None = None, profiles: Profiles | None = None
) -> list[Finding]:
    """Refuses a study that shows replicates but names no subject. Lesser or overruled signs come back as warnings."""
    evidence = replicate_evidence(study, profiles or log_profiles(study), cohort_column)
    decisive = [item for item in evidence if item.decisive]
    if decisive and study.subject_column is None and not design.independent_samples:
        raise InputError(
            "These data seem to hold replicates, which would make every estimate too good if they were split between "
            f"training and testing. {decisive[0].message} If each sample really is from another person, set "
            '"independent_samples": true.',
            code=decisive[0].code,
            field="subject",
        )
    # Naming a subject column does not keep copies under two names together.
    if not design.independent_samples and (copies := [item for item in evidence if item.code == _COPIES]):
        message = f"A model would be tested on samples that it had learned. {copies[0].message}"
        raise InputError(message, code=_COPIES, field="subject")
    return [item.finding() for item in evidence]


def replicate_evidence(
    study: Study, profiles: Profiles, cohort_column: str | None = None, most_compared: int = _MOST_COMPARED
) -> list[Evidence]:
    """Signs of replicates that the study's own subjects do not account for, the plainest first."""
    cohorts = None if cohort_column is None else codes(study.column(cohort_column))
    declared = {*study.outcome_columns, study.subject_column, study.batch_column, cohort_column}
    repeats = find_repeats(study, profiles, {*declared, *_person_columns(study)})
    return [
        *(list(_repeating_columns(study)) or _repeating_values(study, repeats)),
        *_complementary_columns(study),
        *_repeating_stems(study, profiles),
        *evidence_in_values(study, profiles, cohorts, most_compared),
    ]


def evidence_in_values(
    study: Study, profiles: Profiles, cohorts: Ints | None, most_compared: int = _MOST_COMPARED
) -> list[Evidence]:
    """Copies and look-alikes among different subjects."""
    copies = _across_subjects(study, exact_copies(study))
    alike = list(_lookalikes(study, copies, find_lookalikes(profiles, most_compared)))
    if cohorts is not None and cohorts.any() and not any(item.decisive for item in alike):
        # A shift between cohorts makes a sample more like the strangers in its own than like its twin in another.
        centred = _lookalikes(study, copies, find_lookalikes(profiles.centred(cohorts), most_compared))
        alike = [item for item in centred if item.decisive or not alike] or alike
    return [*_copies(study, copies), *alike]


def _person_columns(study: Study) -> dict[str, Column]:
    columns = {name: study.column(name) for name in subject_columns(study) if name not in study.outcome_columns}
    # With two values, a column called `patient` says whether, not who.
    return {name: column for name, column in columns.items() if len(set(column) - {None}) > 2}


def _repeating_columns(study: Study) -> Iterable[Evidence]:
    for name, column in _person_columns(study).items():
        n_levels = len(set(column) - {None})
        if groups := _across_subjects(study, _groups(column)):
            yield _evidence(
                study,
                "repeated_subjects",
                f"Column {name!r} has {n_levels} different values for {len(column)} samples. "
                f'If it says who each sample is from, set "subject" to {name!r}.',
                groups,
            )


def _repeating_values(study: Study, found: list[Repeats]) -> list[Evidence]:
    """Of the columns that behave like a subject's id, the clearest. One sign alone is no news of a batch."""
    for repeats in found:
        name, column = repeats.column.name, repeats.column
        if (repeats.marks_subjects and study.outcome_columns) or not names_a_batch(name):
            signs = ["have the same outcome"] if repeats.is_pure and study.outcome_columns else []
            signs += ["resemble each other as replicates do"] if repeats.is_alike else []
            message = (
                f"Column {name!r} has {len(column.levels)} different values for {len(column.known)} samples, and "
                f"samples that share one {' and '.join(signs)}. If it says who each sample is from, set "
                f'"subject" to {name!r}. If it marks batches, set "batch" to it.'
            )
            groups = _across_subjects(study, _groups(study.column(name)))
            return [_evidence(study, "repeated_subjects", message, groups, decisive=repeats.marks_subjects)]
    return []


def _complementary_columns(study: Study) -> Iterable[Evidence]:
    """Merged cohorts may each have their own name for the column, and are then blank in the other's."""
    columns = _person_columns(study)
    if study.subject_column is not None:
        columns[study.subject_column] = study.column(study.subject_column)
    for (name, own), (other_name, other) in permutations(columns.items(), 2):
        pooled = _groups([mine or theirs for mine, theirs in zip(own, other, strict=True)])
        mixed = [rows for rows in pooled if len({own[row] is None for row in rows}) > 1]
        if groups := _across_subjects(study, mixed):
            message = (
                f"Columns {name!r} and {other_name!r} give the same id to different samples: "
                f'{_examples(study, groups)}. If each id is one person, put them in one column and set "subject" to it.'
            )
            yield _evidence(study, "repeated_subjects", message, groups)
            return


def _repeating_stems(study: Study, profiles: Profiles) -> Iterable[Evidence]:
    if not study.dataset.has_ids:
        return
    samples = study.samples
    for pattern in (_MARKED_ID, _UNNUMBERED_MARKED_ID, _NUMBERED_ID):
        # A merge puts the cohort before each id, which would hide that A:P07_V1 and B:P07_V2 are one person.
        across_cohorts = pattern is _MARKED_ID and study.dataset.inherited_fingerprints is not None
        ids = [sample.split(":", 1)[-1] for sample in samples] if across_cohorts else samples
        # Three last digits are a serial number, and spare the matching.
        matches = [None if name[-3:].isdigit() else pattern.fullmatch(name) for name in ids]
        stems = [match[1] if match else name for match, name in zip(matches, ids, strict=True)]
        groups = [group for group in _groups(stems) if not _BATCH_STEM.search(stems[group[0]])]
        groups = [group for group in groups if len({ids[row] for row in group}) > 1]
        groups = _across_subjects(study, _unexplained(study, groups))
        if not groups or (pattern is not _MARKED_ID and not _are_alike(study, profiles, groups)):
            continue
        mark = next(match[2] for row in groups[0] if (match := matches[row]))
        # Where the mark comes twice in an id, a star could start at either, and the pattern would be refused.
        ending = "#" if all(samples[row][-1].isdigit() for rows in groups for row in rows) else "?"
        ending = ending if mark and any(name.count(mark) > 1 for name in ids) else "*"
        mend = f"upload with the option subject_pattern {'{subject}' + mark + ending!r}, or " if mark else ""
        yield _evidence(
            study,
            "repeated_id_stems",
            f"{sum(map(len, groups))} sample ids differ from another only in their ending, such as "
            f"{quoted([samples[row] for row in groups[0][:2]])}. If those are from one person, {mend}"
            'add a column that says who each sample is from and set "subject" to it.',
            groups,
        )
        return


def _are_alike(study: Study, profiles: Profiles, groups: list[tuple[int, ...]]) -> bool:
    """Whether the values bear out ids that may only be numbered: samples resemble their group more than their class."""
    # A few large groups are sites or conditions, whose samples resemble each other too.
    if len(groups) < _MIN_STEMS or np.median([len(rows) for rows in groups]) > _LARGEST_STEM:
        return False
    z = profiles.standardized.copy()
    for code in np.unique(study.strata):
        z[study.strata == code] -= z[study.strata == code].mean(axis=0)
    z /= np.maximum(np.linalg.norm(z, axis=1, keepdims=True), 1e-12)
    within = np.array([np.einsum("np,np->n", z[list(rows[1:])], z[list(rows[:-1])]).mean() for rows in groups])
    return bool(within.mean() > max(0.1, 3 * within.std(ddof=1) / np.sqrt(len(groups))))


def _copies(study: Study, copies: list[tuple[int, ...]]) -> Iterable[Evidence]:
    if copies:
        message = (
            f"{sum(map(len, copies))} samples have exactly the same values as another: {_examples(study, copies)}. "
            'Remove the copies, or give them the same value in a column and set "subject" to it.'
        )
        yield _evidence(study, _COPIES, message, copies)


def _lookalikes(study: Study, copies: list[tuple[int, ...]], found: Lookalikes) -> Iterable[Evidence]:
    kept = set(_across_subjects(study, _unexplained(study, [group.members for group in found.groups]))) - set(copies)
    groups = [group for group in found.groups if group.members in kept]
    groups = [
        one for one in groups if len(one.members) <= _LARGEST_MIXED or np.ptp(study.strata[list(one.members)]) == 0
    ]
    share = found.share(groups) if len(groups) >= _MIN_GROUPS else 0.0
    decisive = share > _REFUSE_ABOVE and found.beats(groups, min(found.chance, _HIGHEST_CHANCE), errors=3)
    if decisive or (share > _WARN_ABOVE and found.beats(groups, found.chance, errors=2)):
        members = [group.members for group in groups]
        who = "another sample" if study.subject_column is None else "a sample of another subject"
        message = (
            f"{share:.0%} of the samples are far more like {who} than like the rest, as replicates "
            f"are: {_examples(study, members)}. {_lookalike_mend(study)}"
        )
        evidence = _evidence(study, "possible_replicates", message, members, decisive=decisive)
        yield evidence.model_copy(update={"share": share})
    elif near := [group.members for group in groups if group.near_copies]:
        message = (
            f"{sum(map(len, near))} samples are nearly identical to another: {_examples(study, near)}. "
            "Check whether one specimen was measured twice or mislabelled."
        )
        yield _evidence(study, "near_duplicate_samples", message, near, decisive=False)


def _lookalike_mend(study: Study) -> str:
    if study.subject_column is not None:
        return f"Check that {study.subject_column!r} gives all samples of one person the same value."
    return 'Add a column that says who each sample is from, and set "subject" to it.'


def _groups(column: Column | list[str]) -> list[tuple[int, ...]]:
    rows_of = defaultdict(list)
    for row, value in enumerate(column):
        if value is not None:
            rows_of[value].append(row)
    return [tuple(rows) for rows in rows_of.values() if len(rows) > 1]


def _across_subjects(study: Study, groups: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    subjects = study.subjects.tolist()
    return [rows for rows in groups if len({subjects[row] for row in rows}) > 1]


def _unexplained(study: Study, groups: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Without the groups that are simply a whole class or batch."""
    if not groups:
        return groups
    partitions: list[Ints] = [study.strata, *(codes(study.column(name)) for name in batch_columns(study))]
    if study.batches is not None:
        partitions.append(study.batches)
    whole = {rows for partition in partitions for rows in _groups([str(code) for code in partition.tolist()])}
    return [rows for rows in groups if rows not in whole]


def _examples(study: Study, groups: list[tuple[int, ...]], most: int = 3) -> str:
    samples = study.samples
    shown = "; ".join(" with ".join(repr(samples[row]) for row in rows[:2]) for rows in groups[:most])
    return shown + (f"; and {len(groups) - most} more" if len(groups) > most else "")


def _evidence(study: Study, code: str, message: str, groups: list[tuple[int, ...]], decisive: bool = True) -> Evidence:
    samples = study.samples
    return Evidence(
        code=code,
        message=message,
        groups=[[samples[row] for row in rows] for rows in groups],
        share=sum(map(len, groups)) / len(samples),
        decisive=decisive,
    )
