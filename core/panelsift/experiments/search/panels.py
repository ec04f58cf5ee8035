"""The stored ranking, and the filters on it."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from panelsift.base.errors import unknown_name
from panelsift.base.schema import Bools, Ints, Schema
from panelsift.base.table import Table

MAX_STORED_PANELS = 250_000


class PanelRow(Schema):
    """All three figures are selection scores. No test-set figure is listed."""

    rank: int
    features: list[str]
    score: float
    cv_auc: float | None = Field(
        description="Out of fold, on the training samples; in a large study, of the best 1,000"
    )
    validation_auc: float | None


def matching(
    table: Table,
    contains: Sequence[str] = (),
    excludes: Sequence[str] = (),
    min_score: float | None = None,
    size: int | None = None,
) -> Ints:
    """Positions of the panels that pass every filter, best first."""
    keep = np.ones(len(table), dtype=bool)
    for name in set(contains):
        keep &= _holding(table, name)
    for name in set(excludes):
        keep &= ~_holding(table, name)
    if min_score is not None:
        keep &= table.columns["score"] >= min_score
    if size is not None:
        keep &= sum(member >= 0 for member in table.columns["features"].T) == size
    return np.flatnonzero(keep)


def _holding(table: Table, name: str) -> Bools:
    candidates = table.labels["features"]
    if name not in candidates:
        raise unknown_name("candidate", name, candidates)
    return np.logical_or.reduce([member == candidates.index(name) for member in table.columns["features"].T])
