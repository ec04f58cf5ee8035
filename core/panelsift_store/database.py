"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from sqlalchemy import URL, Connection, Double, Row, Table, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from panelsift_store.errors import NotFoundError
from panelsift_store.settings import Settings

# Lets a caller add its own writes to the transaction that makes or changes the thing whose id it is given.
Also = Callable[[Connection, str], object]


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
            pool_pre_ping=not self.is_sqlite,
            pool_use_lifo=True,
            hide_parameters=True,  # they hold measurements, and errors are logged
            json_serializer=partial(json.dumps, allow_nan=False, separators=(",", ":")),
            connect_args={"timeout": 60} if self.is_sqlite else {"connect_timeout": 5, "tcp_user_timeout": 30_000},
        )
        if self.is_sqlite:
            set_up = ["PRAGMA foreign_keys = ON", "PRAGMA journal_size_limit = 67108864"]
        else:
            # A frozen worker must not keep its row locks for longer than its lease.
            set_up = [f"SET idle_in_transaction_session_timeout = {round(settings.lease_seconds * 1000)}"]
            # A plan kept from when a table was small would go on scanning all of it.
            set_up.append("SET plan_cache_mode = force_custom_plan")
        event.listen(self.engine, "connect", lambda connection, _: [connection.execute(line) for line in set_up])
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
        with self._turn, self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")  # SQLite ignores FOR UPDATE
            else:
                connection.exec_driver_sql("BEGIN" if durable else "BEGIN; SET LOCAL synchronous_commit = off")
            yield connection


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that offers `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def owned_row(connection: Connection, table: Table, project_id: str, identifier: str) -> Row[Any]:
    """A project's row. Another project's looks exactly like none."""
    row = connection.execute(table.select().where(table.c.id == identifier, table.c.project_id == project_id)).first()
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
