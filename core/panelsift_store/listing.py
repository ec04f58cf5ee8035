"""Pages of a project's things, newest first. The cursor is the last id seen, so new rows shift no page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, Table, func, or_, select

from panelsift_store import tables
from panelsift_store.database import owned_row
from panelsift_store.experiments import EXPERIMENTS as _EXPERIMENTS_WITH_JOBS
from panelsift_store.store import Store


@dataclass(frozen=True)
class Source:
    table: Table
    query: Select[*tuple[Any, ...]]


def _whole(table: Table, *, without: str | None = None) -> Source:
    return Source(table, select(*(column for column in table.c if column.name != without)))


AUDIT_LOG = _whole(tables.audit_log)
DATASETS = _whole(tables.datasets)
DATASETS_IN_BRIEF = _whole(tables.datasets, without="summary")
GENE_SETS = _whole(tables.gene_sets)
MODELS = _whole(tables.models, without="model")
WEBHOOKS = _whole(tables.webhooks, without="secret")
EXPERIMENTS = Source(tables.experiments, _EXPERIMENTS_WITH_JOBS)
DELIVERY_ATTEMPTS = Source(
    tables.delivery_attempts,
    select(
        tables.delivery_attempts,
        *tables.deliveries.c["webhook_id", "event", "resource_id", "status"],
        tables.webhooks.c.project_id,
    ).select_from(tables.delivery_attempts.join(tables.deliveries).join(tables.webhooks)),
)


def get_row(store: Store, source: Source, project_id: str, identifier: str) -> Row[Any]:
    with store.database.read() as connection:
        return owned_row(connection, source.table, project_id, identifier)


class Listing:
    def __init__(
        self,
        store: Store,
        source: Source,
        project_id: str,
        equal: Mapping[str, object],
        created_after: datetime | None = None,
        created_before: datetime | None = None,
        words: Sequence[str] = (),
    ) -> None:
        self._store, self._source = store, source
        wanted = {"project_id": project_id, **equal}
        columns = source.query.selected_columns
        self._conditions: list[ColumnElement[bool]] = [columns[name] == value for name, value in wanted.items()]
        if created_after is not None:
            self._conditions.append(columns.created_at > created_after)
        if created_before is not None:
            self._conditions.append(columns.created_at < created_before)
        for word in words:
            searched = source.table.c["name", "external_id", "id"]
            self._conditions.append(or_(*(column.icontains(word, autoescape=True) for column in searched)))
        self._needs_join = any(name not in source.table.c for name in wanted)

    def total(self) -> int:
        counted = self._source.query if self._needs_join else select(self._source.table)
        with self._store.database.read() as connection:
            return connection.scalar(counted.with_only_columns(func.count()).where(*self._conditions)) or 0

    def page(self, cursor: str | None, limit: int) -> tuple[Sequence[Row[Any]], str | None]:
        """The rows, and the cursor of the next page."""
        identifier = self._source.table.c.id
        query = self._source.query.where(*self._conditions).order_by(identifier.desc()).limit(limit + 1)
        with self._store.database.read() as connection:
            rows = connection.execute(query if cursor is None else query.where(identifier < cursor)).all()
        return rows[:limit], rows[limit - 1].id if len(rows) > limit else None
