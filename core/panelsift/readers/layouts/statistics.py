"""Columns of numbers beside the samples', in a table with a row a feature: properties, averages and test results."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from panelsift.base.errors import quoted
from panelsift.base.schema import Floats
from panelsift.data.vocabulary import ABOUT_FEATURES, is_named, run_name, squashed
from panelsift.readers.notes import Notes

# `MW` or `P` may as well be a person's initials or a sample's letter.
INITIALS = re.compile("[A-Za-z]{1,3}")
_MEANS, _SPREADS = "mean|average|avg|median", "sd|std|stdev|sem|cv"
_OF_A_GROUP = "(?:{0})[ _.:(]+(?P<after>[^)]+)[)]?|(?P<before>.+?)[ _.(]+(?:{0})[)]?"
GROUP_MEAN, GROUP_SPREAD = (re.compile(_OF_A_GROUP.format(words), re.IGNORECASE) for words in (_MEANS, _SPREADS))
# These match `squashed` names.
RATIO = re.compile("(?:log2?|log10|abundance)?ratio.*|.*ratio")
P_VALUE = re.compile("(?:adj)?pval(?:ue)?")


def statistics_columns(
    names: Sequence[str], values: Floats, columns: Sequence[int], sheet_ids: Collection[str], notes: Notes
) -> set[int]:
    """Those of the `columns` of `values` that are no samples. `names` has a name for every column of `values`."""
    titles = {column: names[column] for column in columns if run_name(names[column]) == names[column]}
    found = {column for column, name in titles.items() if is_named(ABOUT_FEATURES, name)}
    found |= _limma(titles, found)
    derived = _derived({column: name for column, name in titles.items() if column not in found})
    samples = [column for column in columns if column not in found and column not in derived]
    if not samples:
        # A table of nothing but ratios or averages has no other samples to offer.
        samples, derived = sorted(derived), set()
    short = {column for column in found if INITIALS.fullmatch(names[column])}
    listed = {column for column in short | derived if names[column] in sheet_ids}
    doubtful = (short | derived) - listed
    among_initials = 2 * sum(bool(INITIALS.fullmatch(names[column])) for column in samples) > len(samples)
    alike = {column for column in short - listed if among_initials and _same_scale(values, column, samples)}
    if alike:
        notes.warn(
            "columns_as_samples",
            f"{quoted(names[column] for column in sorted(alike))} are named like statistics, but resemble the other "
            "samples and were read as samples. List any that is none in `drop_samples`.",
        )
    if aside := sorted(doubtful - alike):
        notes.warn(
            "columns_set_aside",
            f"{quoted(names[column] for column in aside)} are named like statistics, so they were not read as "
            "samples. If one is a sample, rename it or list it in a sample sheet.",
        )
    return (found | derived) - listed - alike


def _limma(titles: dict[int, str], found: set[int]) -> set[int]:
    """`t`, `F` and `B` are known by their places around the p-values."""
    tests = [column for column in found if is_named(P_VALUE, titles[column])]
    scores = {column - 1 for column in tests if titles.get(column - 1) in ("t", "F") and column - 2 in found}
    return scores | {column + 1 for column in tests if scores and titles.get(column + 1) == "B"}


def _derived(titles: dict[int, str]) -> set[int]:
    """Ratios and groups' averages. `SD_1` may be a patient with stable disease, unless there is a `Mean_1`."""

    def groups(pattern: re.Pattern[str]) -> dict[int, str]:
        matches = ((column, pattern.fullmatch(name[:200])) for column, name in titles.items())
        return {column: squashed(match["after"] or match["before"]) for column, match in matches if match}

    means = groups(GROUP_MEAN)
    averaged = set(means.values())
    spreads = {column for column, group in groups(GROUP_SPREAD).items() if group in averaged}
    return {*means, *spreads, *(column for column, name in titles.items() if is_named(RATIO, name))}


def _same_scale(values: Floats, column: int, samples: list[int]) -> bool:
    own, others = (part[~np.isnan(part)] for part in (values[:, column], values[:, samples[:50]]))
    if not own.size or not others.size:
        return False
    (low, middle, high), (usual_low, usual_middle, usual_high) = (
        np.quantile(part, [0.1, 0.5, 0.9]) for part in (own, others)
    )
    span = usual_high - usual_low
    return bool(abs(middle - usual_middle) <= span / 2 and span / 3 <= high - low <= 3 * span)
