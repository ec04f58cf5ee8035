"""Long results, such as ranked panels, held column by column."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from panelsift.base.arrays import Arrays, json_array, json_value

LABELS = ":labels"


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length.

    A column with `labels` holds positions in that list of names; if it has two dimensions, each row is a list of
    names, padded with -1. A dot in a column's name nests it: `variance.subject`.
    """

    columns: Arrays
    labels: dict[str, list[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def rows(self, positions: slice | NDArray[np.int64] = slice(None)) -> list[dict[str, Any]]:
        """The rows as JSON objects."""
        cells = [self._cells(name, positions) for name in self.columns]
        return [_nested(zip(self.columns, row, strict=True)) for row in zip(*cells, strict=True)]

    def _cells(self, name: str, positions: slice | NDArray[np.int64]) -> list[Any]:
        column = self.columns[name][positions]
        if (labels := self.labels.get(name)) is not None:
            if column.ndim == 1:
                return [labels[code] for code in column.tolist()]
            return [[labels[code] for code in codes if code >= 0] for codes in column.tolist()]
        if column.dtype.kind == "f":
            return np.where(np.isfinite(column), column.astype(object), np.array(None)).tolist()
        return column.tolist()

    def to_arrays(self) -> Arrays:
        return {**self.columns, LABELS: json_array(self.labels)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls({name: array for name, array in arrays.items() if name != LABELS}, json_value(arrays[LABELS]))


def _nested(cells: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, value in cells:
        outer, dot, inner = name.partition(".")
        if dot:
            row.setdefault(outer, {})[inner] = value
        else:
            row[name] = value
    return row
