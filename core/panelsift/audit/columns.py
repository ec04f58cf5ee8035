"""The columns that describe a study's samples, as the checks read them."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from panelsift.base.schema import Floats, Ints
from panelsift.data.dataset import plain_level
from panelsift.data.vocabulary import names_a_batch, names_a_subject
from panelsift.study.study import Study

_ISO_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d")
_YEAR_LAST = re.compile(r"(\d\d?)[-./](\d\d?)[-./](\d{4}|\d\d)\b")
# `>89` and `67 y`; and `run_12`, which counts only as a batch, since ids look the same.
_AMOUNT, _NUMBERED = re.compile(r"[<>=~\u2264\u2265 ]*(\d+(?:\.\d+)?)\D*$"), re.compile(r".*?(\d+)\D*$")


@dataclass(frozen=True, eq=False)
class Coded:
    """A column's distinct values in ascending order, as numbers if all of them are, and which one each sample has."""

    name: str
    levels: list[str]
    # Negative where the cell is empty.
    codes: Ints
    # One for each level. Dates are numbered in their order.
    numbers: Floats | None

    @classmethod
    def of(cls, study: Study, name: str, places: Ints | slice = slice(None)) -> Self:
        dataset = study.dataset
        column = dataset.annotations[name] if name in dataset.annotations else dataset.column(name)
        cells = [column[row] for row in study.rows[places].tolist()]
        spelled = {cell: plain_level(cell) for cell in set(cells) if cell}
        levels, numbers = sorted(set(spelled.values())), None
        try:
            if np.isfinite(parsed := np.array(levels, dtype=np.float64)).all():
                levels, numbers = [levels[place] for place in np.argsort(parsed, kind="stable")], np.sort(parsed)
        except ValueError:
            numbers = np.arange(len(levels), dtype=np.float64) if all(map(_ISO_DATE.match, levels)) else None
        code_of = {level: code for code, level in enumerate(levels)}
        code_of_cell: dict[str | None, int] = {cell: code_of[level] for cell, level in spelled.items()}
        return cls(name, levels, np.array([code_of_cell.get(cell, -1) for cell in cells], dtype=np.int64), numbers)

    def graded(self, *, is_batch: bool) -> Self:
        """Text as numbers, where nearly all of it is dates or holds a number. The other cells count as empty."""
        if self.numbers is not None:
            return self
        dates = np.array(
            [match.groups() if (match := _YEAR_LAST.match(text)) else [np.nan] * 3 for text in self.levels]
        )
        first, second, year = dates.astype(np.float64).reshape(-1, 3).T
        numbers = 372 * year + (31 * first + second if (second > 12).any() else 31 * second + first)
        if np.isnan(numbers).mean() > 0.2:
            matches = map((_NUMBERED if is_batch else _AMOUNT).match, self.levels)
            numbers = np.array([float(match[1]) if match else np.nan for match in matches])
        if not (distinct := np.unique(numbers[np.isfinite(numbers)])).size or np.isfinite(numbers).mean() < 0.8:
            return self
        codes = np.append(np.where(np.isfinite(numbers), distinct.searchsorted(numbers), -1), -1)[self.codes]
        return type(self)(self.name, [f"{number:g}" for number in distinct], codes, distinct)

    @cached_property
    def known(self) -> Ints:
        return np.flatnonzero(self.codes >= 0)

    @property
    def values(self) -> Floats:
        """Each sample's number, NaN where it has none."""
        if self.numbers is None:
            return np.full(len(self.codes), np.nan)
        return np.append(self.numbers, np.nan)[self.codes]


def batch_columns(study: Study) -> list[str]:
    """The annotations whose names say where or when a sample was taken or measured."""
    return sorted(filter(names_a_batch, study.dataset.annotations))


def subject_columns(study: Study) -> list[str]:
    """The annotations whose names say that they identify a person."""
    return sorted(filter(names_a_subject, study.dataset.annotations))
