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
