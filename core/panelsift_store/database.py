"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import json
import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

from sqlalchemy import URL, Connection, Double, Row, Select, Table, bindparam, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError, InvalidatePoolError, SQLAlchemyError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.pool import ConnectionPoolEntry
from sqlalchemy.sql.functions import FunctionElement

from panelsift_store.errors import DiskFullError, NotFoundError
from panelsift_store.room import PostgresqlRoom, Room, SqliteRoom
from panelsift_store.settings import Settings, private_sqlite_file

# Lets a caller add its own writes to the transaction that makes or changes the thing whose id it is given.
Callback = Callable[[Connection, str], object]

# The first with RETURNING.
_OLDEST_SQLITE = (3, 35)
# For how long after its last use a connection is taken to be alive.
_TRUSTED_SECONDS = 0.05
_POSTGRESQL_DISK_FULL = "53100"
_POSTGRESQL_OPTIONS = {
    "connect_timeout": 5,
    "tcp_user_timeout": 30_000,
    "client_encoding": "utf8",  # or a SQL_ASCII database would answer in bytes
    "prepare_threshold": None,  # behind a pooler, the next statement may reach another session
}


def require_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise OSError(
            f"panelsift needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}. "
            "Use a newer Python, or set PANELSIFT_DATABASE_URL and PANELSIFT_BROKER_URL to PostgreSQL and Redis."
        )


def _ping_if_idle(connection: Any, entry: ConnectionPoolEntry, _: object) -> None:
    """Has the pool replace one that the server has ended. Pinging at every use would slow a busy API."""
    if time.monotonic() - entry.info.get("used", math.inf) > _TRUSTED_SECONDS:
        try:
            connection.execute("")
        except Exception as error:
            raise InvalidatePoolError from error


class Database:
    """Belongs to one process: a connection inherited across a fork returns another query's rows."""

    def __init__(self, settings: Settings, connections: int = 20) -> None:
        url = settings.database_url or URL.create("sqlite", database=str(settings.data_file("panelsift.db")))
        self.is_sqlite = make_url(url).get_backend_name() == "sqlite"
        self.engine = create_engine(
            url,
            isolation_level="AUTOCOMMIT",  # `write` begins transactions itself, and reads need none
            pool_size=connections,
            max_overflow=-1 if self.is_sqlite else 0,
            pool_use_lifo=True,
            hide_parameters=True,  # they hold measurements, and errors are logged
            json_serializer=partial(json.dumps, allow_nan=False, separators=(",", ":")),
            connect_args={"timeout": 60} if self.is_sqlite else _POSTGRESQL_OPTIONS,
        )
        self.room: Room
        if self.is_sqlite:
            require_sqlite()
            self.room = SqliteRoom(self.engine, private_sqlite_file(Path(self.engine.url.database or "").absolute()))
            lines = ["PRAGMA foreign_keys = ON", "PRAGMA journal_size_limit = 8388608"]
            event.listen(self.engine, "connect", lambda connection, _: [connection.execute(line) for line in lines])
        else:
            self.room = PostgresqlRoom(self.engine)
            event.listen(self.engine, "checkin", lambda _, entry: entry.info.update(used=time.monotonic()))
            event.listen(self.engine, "checkout", _ping_if_idle)
        # Set for each transaction, since a pooler such as pgbouncer passes a session on to other clients.
        self._begin = (
            # A frozen worker must not keep its row locks for longer than its lease.
            f"BEGIN; SET LOCAL idle_in_transaction_session_timeout = {round(settings.lease_seconds * 1000)};"
            # A foreign key's plan, kept from when a table was small, would go on scanning all of it.
            "SET LOCAL plan_cache_mode = force_custom_plan;"
        )
        # SQLite's own wait polls, and can starve one writer among many. Threads queue here instead.
        self._turn: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()

    def read(self) -> Connection:
        """A connection for a `with` block, which takes no lock. Each statement sees the latest commit."""
        return self.engine.connect()

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Connection]:
        """One transaction. Keep it short and never nest it: on SQLite it shuts out every other writer.

        Work that would simply be done again after a power cut need not be `durable`, which saves a disk flush.
        """
        with self._minding_the_disk(), self._turn, self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")  # SQLite ignores FOR UPDATE
            else:
                connection.exec_driver_sql(self._begin + ("" if durable else "SET LOCAL synchronous_commit = off"))
            yield connection

    @contextmanager
    def _minding_the_disk(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            code = getattr(error.orig, "sqlite_errorcode" if self.is_sqlite else "sqlstate", None)
            if code not in (sqlite3.SQLITE_FULL, _POSTGRESQL_DISK_FULL):
                raise
            self.room.release_reserve()
            raise DiskFullError from error

    def shrink(self) -> bool:
        """Give some of the space of deleted chunks back to the file system. Says whether there is more to give."""
        if not self.is_sqlite:
            with self._minding_the_disk(), self.read() as connection:
                connection.exec_driver_sql("VACUUM (SKIP_LOCKED) chunks")
            return False
        with self._turn, self.read() as connection:
            before = connection.exec_driver_sql("PRAGMA freelist_count").scalar_one()
            # Only as a script does it free more than one page.
            cast(Any, connection.connection.driver_connection).executescript("PRAGMA incremental_vacuum(512)")
            if 0 < connection.exec_driver_sql("PRAGMA freelist_count").scalar_one() < before:
                return True
            connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")  # which is what shortens the file
            return False


# What a write raises where the database is away or has no room.
STORAGE_ERRORS = (SQLAlchemyError, DiskFullError)


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that offers `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


@cache
def _owned(table: Table) -> Select[Any]:
    return table.select().where(table.c.id == bindparam("id"), table.c.project_id == bindparam("project"))


def owned_row(connection: Connection, table: Table, project_id: str, identifier: str) -> Row[Any]:
    """A project's row. Another project's looks exactly like none."""
    row = connection.execute(_owned(table), {"id": identifier, "project": project_id}).first()
    if row is None:
        raise NotFoundError(table.info["noun"], identifier)
    return row


class Clock(FunctionElement[float]):
    """Seconds since 1970 by the database's clock, the only one that all hosts share."""

    type = Double()
    inherit_cache = True


@compiles(Clock, "sqlite")
def _sqlite_clock(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Clock, "postgresql")
def _postgresql_clock(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"  # now() stands still inside a transaction
