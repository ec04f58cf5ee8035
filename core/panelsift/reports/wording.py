"""Numbers and names, as a reader wants to see them."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping

from panelsift.base.rounding import rounded
from panelsift.data.dataset import Dataset
from panelsift.reports.charts.base import label
from panelsift.reports.page import Cell
from panelsift.stats.intervals import Interval

UNDEFINED = "\N{EN DASH}"
_LONGEST_NAME = 26
_LONGEST_GROUP = 12
_GROUP = re.compile(r"[\w.|:-]+(; ?[\w.|:-]+)+")


def decimal(value: float | None, digits: int = 2) -> str:
    return UNDEFINED if value is None else rounded(value, digits).replace("-", "\N{MINUS SIGN}")


def area(value: float | None) -> str:
    """An AUC. Only a perfect one reads 1.00."""
    return decimal(value)


def percent(value: float | None, digits: int = 1) -> str:
    return UNDEFINED if value is None else f"{rounded(100 * value, digits, whole=100)}%"


def cutoff(value: float) -> str:
    """A threshold. Scores crowd at 0 and 1, so it keeps three digits of its distance from the nearer one."""
    distance = min(value, 1 - value)
    if distance <= 0:
        return decimal(value, 3)
    return f"{value:.2e}" if value < 0.0001 else f"{value:.{2 - math.floor(math.log10(distance))}f}"


def probability(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return "< 1e-300" if value < 1e-300 else f"{value:.1e}" if value < 0.0001 else f"{value:#.2g}"


def area_range(interval: Interval | None) -> str:
    return UNDEFINED if interval is None else f"{area(interval[0])} to {area(interval[1])}"


def percent_range(interval: Interval) -> str:
    return f"{percent(interval[0])} to {percent(interval[1])}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    *first, last = list(items) or [""]
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def by_class(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def tells_apart(classes: list[str]) -> str:
    """The object of `to tell`. With two classes, the second is the positive one."""
    if len(classes) == 2:
        return f"{classes[1]} from {classes[0]}"
    return f"{len(classes)} classes apart"


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)


def short_names(dataset: Dataset, features: Iterable[str]) -> dict[str, str]:
    """A distinct short name for each feature: its gene if known, and of a long protein group the first member."""
    genes = dataset.feature_info.get("gene")
    names, taken = {}, Counter[str]()
    for feature in dict.fromkeys(features):
        gene = genes[dataset.feature_index[feature]] if genes and feature in dataset.feature_index else None
        name = gene or feature
        if len(name) > _LONGEST_GROUP and _GROUP.fullmatch(name):
            first, *others = name.split(";")
            name = f"{first} +{len(others)}"
        name = label(name, _LONGEST_NAME)
        taken[name] += 1
        names[feature] = name if taken[name] == 1 else f"{name} ({taken[name]})"
    return names


def named(feature: str, names: Mapping[str, str], strong: bool = False) -> Cell:
    """The short name, with the name in the dataset under it where that differs."""
    return Cell(names[feature], note="" if names[feature] == feature else feature, strong=strong)
