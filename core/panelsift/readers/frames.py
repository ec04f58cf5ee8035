"""A pandas or Polars table as a Parquet file, which then goes the way of any upload."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from panelsift.base.errors import InputError, quoted


def saved_frame(frame: Any, path: Path) -> Path:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        frame = _from_pandas(frame)
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        raise InputError(f"Give a file's path, or a pandas or Polars DataFrame, and not a {type(frame).__name__}.")
    frame.lazy().collect().write_parquet(path, compression="uncompressed")
    return path


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Polars' own conversion needs PyArrow, and drops the index, which usually holds the ids."""
    if frame.columns.nlevels > 1:
        raise InputError("The table's columns have several levels of names. Give each column one name.")
    index = frame.index
    levels = [(name or f"__index_level_{at}__", index.get_level_values(at)) for at, name in enumerate(index.names)]
    # Numbers with no name are what is left of the rows' positions.
    is_position = index.names == [None] and index.dtype.kind == "i"
    columns = [] if is_position else [(name, cells) for name, cells in levels if name not in frame.columns]
    columns = [(str(name), cells) for name, cells in (*columns, *frame.items())]
    if repeated := [name for name, count in Counter(name for name, _ in columns).items() if count > 1]:
        raise InputError(f"Duplicate column {quoted(repeated)}. Give each its own name.")
    return pl.DataFrame([_series(name, cells) for name, cells in columns])


def _series(name: str, cells: Any) -> pl.Series:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiu":
        return pl.Series(name, cells.to_numpy(), nan_to_null=True)
    texts = (
        None if missing else str(cell).removesuffix(" 00:00:00")
        for cell, missing in zip(cells, cells.isna(), strict=True)
    )
    return pl.Series(name, list(texts), dtype=pl.String)
