"""Which of a plain table's variables are features, and which describe the samples."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from panelsift.base.errors import InputError, quoted, unknown_name
from panelsift.base.schema import Bools, Floats
from panelsift.data.dataset import Column
from panelsift.data.vocabulary import CODE_OR_ANALYTE, describes_samples, has_unit, is_named, series
from panelsift.preprocessing.spec import LARGEST_LOG
from panelsift.readers import limits
from panelsift.readers.notes import EXAMPLES
from panelsift.readers.tables.numbers import GARBLED, NUMBER, TEXT, States
from panelsift.readers.tables.table import FileTable

MAX_CODE = 10
MIN_INDEX_ROWS = 8
MIN_WHOLE_ROWS = 12
# The reasons for which a variable is an annotation, as the user sees them.
CHOSEN, NAMED, WORDS, UNNAMED, CODES, INDEX = "option", "name", "text", "no name", "codes", "row index"
SERIAL, UNIT, DATES, WHOLE = "serial number", "unit", "dates", "whole numbers"
SEEN = {
    CODES: "a few whole numbers",
    INDEX: "a count of the rows",
    DATES: "dates",
    WHOLE: "serial numbers, or whole numbers among fractions",
    UNIT: "a unit or ratio in the name, which the others lack",
}
_DAY, _MONTH, _YEAR = "(?:0[1-9]|[12][0-9]|3[01])", "(?:0[1-9]|1[0-2])", "(?:19|20)[0-9]{2}"
DATE_FORMS = (f"{_YEAR}{_MONTH}{_DAY}(?:[0-9]{{4}}|[0-9]{{6}})?", _DAY + _MONTH + _YEAR, _MONTH + _DAY + _YEAR)
# Years, a spreadsheet's days since 1900 and a computer's seconds since 1970, each up to the year 2040.
DATE_RANGES = ((1900, 2040), (32_874, 51_136), (6.3e8, 2.2e9))


def annotation_reasons(
    table: FileTable, names: Sequence[str], values: Floats, states: States, texts: Callable[[list[int]], list[Column]]
) -> dict[int, str]:
    """Why each variable that is no feature is none. `values` and `states` have a row a sample."""
    options = table.options
    chosen = {*options.annotations, *filter(None, [options.subject])}
    if unknown := sorted(
        {*options.annotations, *options.features} - {*names, *map(table.label, range(len(table.names)))}
    ):
        raise unknown_name(
            "column",
            unknown[0],
            filter(None, names),
            field="features" if unknown[0] in options.features else "annotations",
        )
    forced = set(options.features)
    reasons = {}
    for index, name in enumerate(names):
        if name not in forced and (reason := CHOSEN if name in chosen else _reason_in_name(names, index, values)):
            reasons[index] = reason
    undecided = np.array([index not in reasons and name not in forced for index, name in enumerate(names)], dtype=bool)
    wordy = holds_words(values, states, undecided, texts)
    reasons |= dict.fromkeys(np.flatnonzero(wordy).tolist(), WORDS)
    numeric = undecided & ~wordy & (states < TEXT).all(axis=0)
    unlike = _named_apart(names, numeric) | _outside_series(names, _coded(values, numeric), numeric)
    for reason, seen in SEEN.items():
        if found := [names[index] for index in sorted(unlike) if unlike[index] == reason]:
            table.notes.warn(
                "columns_set_aside",
                f"{quoted(found, EXAMPLES)} were read as annotations, and not as features: they have {seen}. List any "
                "that is a feature in `features`.",
            )
    return dict(sorted((reasons | unlike).items()))


def _named_apart(names: Sequence[str], numeric: Bools) -> dict[int, str]:
    """Clinical assays beside the proteins. They often define the diagnosis, and would then make any panel."""
    columns = np.flatnonzero(numeric).tolist()
    with_unit = [index for index in columns if has_unit(names[index])]
    return dict.fromkeys(with_unit if 2 * len(with_unit) < len(columns) else [], UNIT)


def _reason_in_name(names: Sequence[str], index: int, values: Floats) -> str | None:
    name = names[index]
    # Beside `x`, a `y` need not be the outcome.
    if is_named(CODE_OR_ANALYTE, name) or (name == "y" and "x" in names):
        return NAMED if are_whole(values[:, index]) else None
    return UNNAMED if not name else NAMED if describes_samples(name) else None


def are_whole(values: Floats) -> Bools:
    """For each column, whether no number in it has a fraction."""
    return np.asarray(~((values != np.round(values)) & ~np.isnan(values)).any(axis=0))


def _outside_series(names: Sequence[str], coded: dict[int, str], numeric: Bools) -> dict[int, str]:
    """Where most of `f1`, `f2` and `f3` are measurements, so is the one that happens to hold small whole numbers."""
    if not any(series(names[index]) for index in coded):
        return coded
    members = Counter(series(names[index]) for index in np.flatnonzero(numeric).tolist())
    suspects = Counter(series(names[index]) for index in coded)
    measured = {stem for stem, count in suspects.items() if stem and 2 * count <= members[stem]}
    return {index: reason for index, reason in coded.items() if series(names[index]) not in measured}


def holds_words(values: Floats, states: States, among: Bools, texts: Callable[[list[int]], list[Column]]) -> Bools:
    """Which columns are text. A column of measurements with a few bad cells is not, however sparse it is."""
    n_text = (states == TEXT).sum(axis=0)
    wordy = among & (n_text > 0)
    mixed = []
    for index in np.flatnonzero(wordy).tolist():
        numbers = values[states[:, index] == NUMBER, index]
        n_numbers = len(numbers) + (states[:, index] == GARBLED).sum()
        if n_numbers:
            wordy[index] = False
            if n_text[index] > n_numbers and (numbers == np.round(numbers)).all():
                mixed.append(index)
    # Stages such as 1, 2a and 2b are text. Counts among which words stand for "not detected" are not.
    for index, cells in zip(mixed, texts(mixed), strict=True):
        words = {cells[row] or "" for row in np.flatnonzero(states[:, index] == TEXT)}
        numbers = values[states[:, index] == NUMBER, index]
        like_counts = numbers.size and (numbers.max() > MAX_CODE or (states[:, index] == GARBLED).any())
        wordy[index] = len(words) > 1 and (not like_counts or any(map(str.isdigit, "".join(words))))
    return wordy


def _coded(values: Floats, numeric: Bools) -> dict[int, str]:
    """Labels, batches, dates and row counts typed as numbers, under names that do not give them away."""
    whole = numeric.copy()
    for rows in (values[:16], values):
        whole[whole] = are_whole(rows[:, whole])
    lowest, highest = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    varied = numeric & (highest > lowest)
    small = whole & varied & (lowest >= -1) & (highest <= MAX_CODE)
    # Among counts, small whole numbers are no surprise: only a rare two-valued column stands out.
    among_counts = 2 * small.sum() >= varied.sum() or small.sum() > max(20, 0.02 * varied.sum())
    large = np.flatnonzero(whole & varied & ~small).tolist()
    if 2 * (whole & varied).sum() > varied.sum() > 50:
        # Rounded intensities are whole too, but stay far from the codes.
        glimpse = values[:2000, large[:: len(large) // 200 + 1]]
        among_counts |= ((glimpse > 0) & (glimpse <= MAX_CODE)).any(axis=0).sum() > 0.1 * glimpse.shape[1]
    found = {}
    for index in np.flatnonzero(small).tolist():
        levels, counts = np.unique(values[~np.isnan(values[:, index]), index], return_counts=True)
        second = np.sort(counts)[-2]
        if among_counts:
            is_code = levels.tolist() in ([0, 1], [-1, 1], [1, 2]) and second >= max(2, 0.1 * counts.sum())
        else:
            is_code = second >= 2 and 2 * len(levels) <= counts.sum()
        if is_code:
            found[index] = CODES
    if among_counts and len(found) > max(3, 0.002 * varied.sum()):
        found = {}
    fractional = varied & ~whole
    is_rare = len(large) <= min(10, fractional.sum() / 3)
    for index in large if is_rare else ():
        counts = np.unique(values[~np.isnan(values[:, index]), index], return_counts=True)[1]
        # A protein that is seldom detected has few values too, but only its floor repeats.
        if len(counts) <= min(MAX_CODE, counts.sum() / 4) and np.sort(counts)[-2] >= 2:
            found[index] = WHOLE
    among_logs = fractional.sum() >= 20 and np.quantile(highest[fractional], 0.75) < LARGEST_LOG
    # No intensity varies as little as a study's dates do.
    is_narrow = (highest < 1.05 * lowest) & (len(values) >= MIN_WHOLE_ROWS)
    for index in np.flatnonzero(numeric & (lowest > MAX_CODE) & (whole | (among_logs & (lowest >= 1000)))).tolist():
        if not (is_rare or is_narrow[index]) and lowest[index] < 1e6:
            continue
        numbers = values[~np.isnan(values[:, index]), index]
        if _are_dates(numbers, is_rare or is_narrow[index]):
            found[index] = DATES
        elif is_rare and whole[index] and among_logs and lowest[index] >= 1000:
            found[index] = WHOLE
    if large and is_rare and fractional.sum() >= max(20, 10 * len(large)):
        # An assay may report whole numbers, and large intensities lose their fractions, so the size must differ too.
        floor = np.fmin.reduce(values, axis=0, where=values != 0, initial=np.inf)[fractional].min()
        ceiling = highest[fractional].max() if among_logs else np.inf
        for index in large:
            numbers = values[np.nan_to_num(values[:, index]) != 0, index]
            if len(numbers) >= max(MIN_WHOLE_ROWS, len(values) / 2) and not floor < np.median(numbers) < ceiling:
                found.setdefault(index, WHOLE)
    if len(values) >= MIN_INDEX_ROWS:
        for index in np.flatnonzero(whole & (highest - lowest == len(values) - 1)).tolist():
            if (np.diff(np.sort(values[:, index])) == 1).all():
                found[index] = INDEX if lowest[index] in (0, 1) else WHOLE
    return found if len(found) < numeric.sum() else {}


def _are_dates(numbers: Floats, stand_out: bool) -> bool:
    """Eight digits seldom all make a date by chance. Fewer count only where the column is unlike the others."""
    if stand_out and len(numbers) >= 6:
        if any(low < numbers.min() < numbers.max() < high for low, high in DATE_RANGES):
            return True
        if all(re.fullmatch(f"[0-9]{{2}}{_MONTH}{_DAY}", f"{number:.0f}") for number in numbers):
            return True
    return len(numbers) >= 4 and any(
        all(re.fullmatch(form, f"{number:08.0f}") for number in numbers) for form in DATE_FORMS
    )


def check_shape(table: FileTable, n_samples: int, n_features: int) -> None:
    limits.check_shape(table.name, n_samples, n_features)
    if not n_samples or not n_features:
        others = table.notes.file.get("other_worksheets")
        mend = f"If they are in another worksheet ({quoted(others)}), set `sheet`. " if others else ""
        raise InputError(
            f"{table.name} has no measurements: {quoted(filter(None, table.names))} hold text or describe the samples. "
            f"{mend}A sample sheet goes in `samples`, beside the table of measurements."
        )
