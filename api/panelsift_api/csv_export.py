"""Streams rows as CSV in which no text can become a spreadsheet formula."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel

from panelsift.base.schema import Floats
from panelsift.base.table import Table

# Commas, semicolons and bare bars all occur in protein names.
_LIST_SEPARATOR = " | "
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
# Where a spreadsheet that splits on semicolons or tabs, and so honours no quotes here, would begin a formula.
_INNER_FORMULA = r'([;\t\r\n])([ "]*[=+\-@])'
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$"
_CELLS_A_CHUNK = 250_000


def rows_csv(header: Sequence[str], batches: Iterable[Sequence[Mapping[str, Any]]]) -> Iterator[str]:
    yield _header(header)
    for rows in batches:
        yield _lines([pl.Series([_cell(name, row.get(name)) for row in rows], dtype=pl.String) for name in header])


def flat_csv(rows: Callable[[], Iterable[Mapping[str, Any]]], view: type[BaseModel]) -> Iterator[str]:
    """Gives each field of a nested object its own column, such as `accuracy.mean`. With no row, `view` names them.

    `rows` is called twice: for the columns, and for their cells.
    """
    header = list(dict.fromkeys(name for row in rows() for name, _ in _flattened(row)))
    header = header or [field.serialization_alias or name for name, field in view.model_fields.items()]
    flat = (dict(_flattened(row)) for row in rows())
    yield from rows_csv(header, iter(lambda: list(islice(flat, max(1, _CELLS_A_CHUNK // len(header)))), []))


def table_csv(parts: Iterable[Table]) -> Iterator[str]:
    """The parts share their columns and labels."""
    labels = None
    for table in parts:
        if labels is None:
            yield _header(list(table.columns))
            labels = {name: pl.Series([*names, None], dtype=pl.String) for name, names in table.labels.items()}
        step = max(1, _CELLS_A_CHUNK // sum(column[:1].size or 1 for column in table.columns.values()))
        for start in range(0, len(table), step):
            chunk = slice(start, start + step)
            yield _lines([_series(column[chunk], labels.get(name)) for name, column in table.columns.items()])


def matrix_csv(samples: Iterator[str], features: Sequence[str], blocks: Iterable[Floats]) -> Iterator[str]:
    yield _header(["sample", *features])
    for block in blocks:
        for rows in np.array_split(block, min(len(block), -(-block.size // (2 * _CELLS_A_CHUNK)))):
            values = pl.DataFrame(rows, orient="row", nan_to_null=True)
            yield _lines([pl.Series(list(islice(samples, len(rows)))), *values.get_columns()])


def _series(column: NDArray[Any], labels: pl.Series | None) -> pl.Series:
    if labels is None:
        if column.dtype.kind == "f":  # in double precision, which prints the digits that JSON has
            column = np.where(np.isfinite(column), column.astype(np.float64), np.nan)
        return pl.Series(column, nan_to_null=True)
    names = labels.gather(column.ravel().astype(np.int64))  # the padding, -1, picks the null at the end
    return names if column.ndim == 1 else names.reshape(column.shape).arr.join(_LIST_SEPARATOR)


def _flattened(row: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in row.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif name == "ci" and isinstance(value, list):
            yield from _flattened({"low": value[0], "high": value[1]}, f"{prefix}ci.")
        else:
            yield f"{prefix}{name}", value


def _cell(column: str, value: Any) -> str | None:
    if column == "warnings" and isinstance(value, list):
        value = [f"{warning['code']}: {warning['message']}" for warning in value]
    return _text(value)


def _text(value: Any) -> str | None:
    match value:
        case None | []:
            return None
        case str():
            return value
        case list():
            return _LIST_SEPARATOR.join(_text(item) or "" for item in value)
    return json.dumps(value, ensure_ascii=False)


def _header(names: Sequence[str]) -> str:
    return _lines([pl.Series(names, dtype=pl.String)], line_terminator=",").removesuffix(",") + "\n"


def _lines(columns: Sequence[pl.Series], line_terminator: str = "\n") -> str:
    frame = pl.DataFrame({str(number): _as_plain_text(column) for number, column in enumerate(columns)})
    return frame.write_csv(include_header=False, line_terminator=line_terminator)


def _as_plain_text(column: pl.Series) -> pl.Series:
    """A leading apostrophe is how a spreadsheet is told that a cell is text."""
    if column.dtype != pl.String:
        return column
    if column.str.contains(_INNER_FORMULA).any():
        column = column.str.replace_all(_INNER_FORMULA, "${1}'${2}")
    is_formula = column.str.contains(_FORMULA) & ~column.str.contains(_NEGATIVE_NUMBER)
    return ("'" + column).zip_with(is_formula, column) if is_formula.any() else column
