"""Who was in the study: the flow of samples, and the participants by outcome."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from panelsift.base.errors import InputError
from panelsift.base.groups import subject_cells
from panelsift.base.schema import Floats, Ints
from panelsift.base.wording import UNDEFINED, amount, by_class, counted, percent, sentences
from panelsift.data.names import short_names
from panelsift.outcomes import Classes
from panelsift.outcomes.continuous import Continuous
from panelsift.outcomes.survival import Survival
from panelsift.reports.page import Column, Entry, Section, Tabulation
from panelsift.study.study import SampleCounts, Study

# A column of numbers with no more values than this is counted by value.
_MOST_GRADES = 6
_MOST_LEVELS = 10
Row = list[str | Entry]


def participants(
    study: Study, counts: SampleCounts, columns: Iterable[str | None], later: Mapping[str, Entry] = {}
) -> Section:
    """`columns` are described by outcome. `later` has the steps of the flow that follow the choice of samples."""
    described = [name for name in dict.fromkeys(columns) if name]
    return Section("Participants", [_flow(study, counts, later), _by_outcome(study, described)])


def sample_count(study: Study, counts: Mapping[str, int]) -> Entry:
    """The thirds of a number say nothing."""
    return Entry(f"{sum(counts.values()):,}", "" if isinstance(study.outcome, Continuous) else by_class(counts))


def _flow(study: Study, counts: SampleCounts, later: Mapping[str, Entry]) -> Tabulation:
    rows: list[Row] = [["In the dataset", f"{counts.used + counts.unlabelled + counts.left_out:,}"]]
    for reason, count in (("no outcome", counts.unlabelled), ("not in the chosen classes or groups", counts.left_out)):
        if count:
            rows.append([f"Left out: {reason}", f"{count:,}"])
    rows.append(["Analysed", Entry(f"{counts.used:,}", strong=True)])
    rows += [[Entry(step, entry.note), entry.text] for step, entry in later.items()]
    caption = (
        f"They came from {counted(counts.subjects, 'subject')}." if study.has_replicates else "Each subject gave one."
    )
    return Tabulation("Flow of samples", caption, [Column("", "text"), Column("Samples")], rows)


def _by_outcome(study: Study, columns: list[str]) -> Tabulation:
    outcome, first = study.outcome, subject_cells(study.strata, study.subjects)[0]
    groups = [study.rows[first[study.strata[first] == code]] for code in range(len(outcome.levels))]
    names = short_names(study.dataset, columns)
    if isinstance(outcome, Survival | Continuous):
        own = study.outcome_columns[0]
        names = {own: f"Follow-up, {own}" if isinstance(outcome, Survival) else own, **names}
    rows: list[Row] = [["Subjects", *(f"{len(group):,}" for group in groups)]]
    for column, name in names.items():
        rows += _described(study, column, name, groups)
    caption = sentences(
        "Numbers are medians, with the quartiles. Percentages are of the column." if names else None,
        "A subject counts once in a column, with the values of its first sample." if study.has_replicates else None,
    )
    titles = [name if isinstance(outcome, Classes) else name.capitalize() for name in outcome.levels]
    return Tabulation("By outcome", caption, [Column("", "text"), *map(Column, titles)], rows)


def _described(study: Study, column: str, name: str, groups: list[Ints]) -> list[Row]:
    texts = np.array(study.dataset.column(column), dtype=object)
    tallies = [Counter(texts[group]) for group in groups]
    overall = sum(tallies, Counter[str | None]())

    def counts(title: str, levels: Iterable[str | None]) -> Row:
        found = [sum(tally[level] for level in levels) for tally in tallies]
        shares = (percent(n / len(group) if len(group) else None, 0) for n, group in zip(found, groups, strict=True))
        return [f"{name}: {title}", *(f"{n:,} ({share})" for n, share in zip(found, shares, strict=True))]

    missing = [counts("missing", [None])] if overall.pop(None, 0) else []
    if len(overall) > _MOST_GRADES and (numbers := _numbers(study, column)) is not None:
        return [[name, *(_quartiles(numbers[group]) for group in groups)], *missing]
    levels = [str(level) for level, _ in overall.most_common()]
    shown, others = sorted(levels[:_MOST_LEVELS]), levels[_MOST_LEVELS:]
    rest = [counts(counted(len(others), "other"), others)] if others else []
    return [*(counts(level, [level]) for level in shown), *rest, *missing]


def _numbers(study: Study, column: str) -> Floats | None:
    try:
        return study.dataset.numbers(column)
    except InputError:
        return None


def _quartiles(numbers: Floats) -> Entry:
    if not len(known := numbers[~np.isnan(numbers)]):
        return Entry(UNDEFINED)
    low, median, high = map(amount, np.quantile(known, [0.25, 0.5, 0.75]))
    return Entry(median, f"{low} to {high}")
