"""Keeps a full disk from wedging the database, which needs a little room even to delete.

A reserve of space is held in good times, and given up when a write finds the disk full.
"""

import os
import shutil
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Engine, func, select
from sqlalchemy.exc import DBAPIError

from panelsift_store.errors import DiskFullError
from panelsift_store.tables import chunks, reserve

# Each is more than SQLite's write-ahead log holds between two checkpoints.
_MARGIN_BYTES = 16 * 2**20
_RESERVE_BYTES = 12 * 2**20
# About a megabyte, which is a hundred new pages for PostgreSQL's small tables.
_RESERVE_ROWS = 30_000


class Room(ABC):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @abstractmethod
    def is_full(self) -> bool:
        """Whether what is left must be kept for small writes. Space that deleted data have left counts as free."""

    @abstractmethod
    def has_reserve(self) -> bool: ...

    @abstractmethod
    def release_reserve(self) -> None: ...

    @abstractmethod
    def restore_reserve(self) -> None:
        """If there is room for it."""

    def require(self) -> None:
        """Call before storing a blob, or a piece of one."""
        if self.is_full():
            raise DiskFullError


class SqliteRoom(Room):
    """A log that cannot be copied into the database refuses every write, so large values stop short of the end."""

    def __init__(self, engine: Engine, path: Path) -> None:
        super().__init__(engine)
        self._folder, self._reserve = path.parent, Path(f"{path}.reserve")

    def is_full(self) -> bool:
        if (free := shutil.disk_usage(self._folder).free) >= _MARGIN_BYTES:
            return False
        with self._engine.connect() as connection:
            unused = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
            return bool(free + connection.exec_driver_sql(unused).scalar_one() < _MARGIN_BYTES)

    def has_reserve(self) -> bool:
        return self._reserve.exists()

    def release_reserve(self) -> None:
        self._reserve.unlink(missing_ok=True)

    def restore_reserve(self) -> None:
        if not self.has_reserve() and shutil.disk_usage(self._folder).free >= _MARGIN_BYTES + _RESERVE_BYTES:
            self._reserve.touch(0o600)
            self._reserve.write_bytes(os.urandom(2**20) * (_RESERVE_BYTES // 2**20))  # zeros might take no room


class PostgresqlRoom(Room):
    """A client cannot see the server's disk. So it counts as full from a failed write until the reserve fits again."""

    def is_full(self) -> bool:
        if self.has_reserve():
            return False
        # Rows and indexes add less than a tenth to the chunks' own bytes.
        unused = func.pg_total_relation_size("chunks") - 1.1 * func.coalesce(func.sum(func.length(chunks.c.data)), 0)
        with self._engine.connect() as connection:
            return bool(connection.execute(select(unused)).scalar_one() < _MARGIN_BYTES)

    def has_reserve(self) -> bool:
        with self._engine.connect() as connection:
            return connection.scalar(select(reserve).limit(1)) is not None

    def release_reserve(self) -> None:
        self._refill()

    def restore_reserve(self) -> None:
        if not self.has_reserve():
            # More at first, so that the reserve does not take the last of the room.
            self._refill(3 * _RESERVE_ROWS, _RESERVE_ROWS)

    def _refill(self, *counts: int) -> None:
        """Gives up if there is no room, or if a backup holds the table."""
        fills = [f"INSERT INTO reserve SELECT generate_series(1, {count})" for count in counts]
        with suppress(DBAPIError), self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN; SET LOCAL lock_timeout = 200")
            for fill in fills or ["SELECT 1"]:
                connection.exec_driver_sql(f"TRUNCATE reserve; {fill}")
