"""Alembic migrations, configured in code so that they ship in the wheel."""

from collections.abc import Iterator
from contextlib import contextmanager

from alembic import command
from alembic.config import Config
from filelock import FileLock
from sqlalchemy import Connection

from panelsift.base.errors import InputError
from panelsift_store.database import Database
from panelsift_store.settings import Settings

_POSTGRESQL_LOCK = int.from_bytes(b"panelsft")


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "panelsift_migrations:.")
    return config


def upgrade(settings: Settings) -> None:
    """Bring the database up to date in one transaction. Safe when several processes start at once."""
    database = Database(settings, connections=1)
    try:
        with (_alone_on_sqlite if database.is_sqlite else _alone_on_postgresql)(database) as connection:
            command.upgrade(alembic_config(connection), "head")
        database.room.restore_reserve()
    finally:
        database.engine.dispose()


@contextmanager
def _alone_on_sqlite(database: Database) -> Iterator[Connection]:
    # Changing the journal mode does not wait for other connections, so SQLite's own lock is not enough.
    with FileLock(f"{database.engine.url.database}.lock"):
        with database.read() as connection:
            # Lets a new file shrink when data are deleted. An older one follows at its next VACUUM.
            connection.exec_driver_sql("PRAGMA auto_vacuum = INCREMENTAL")
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            # Alembic alters a table by copying it, and dropping the original would delete its child rows.
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
        with database.write() as connection:
            yield connection


@contextmanager
def _alone_on_postgresql(database: Database) -> Iterator[Connection]:
    with database.write() as connection:
        if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) not in ("UTF8", "SQL_ASCII"):
            raise InputError(
                f"The database's encoding is {encoding}, which cannot hold every name. "
                "Make one with `createdb --encoding UTF8 --locale C --template template0`."
            )
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_POSTGRESQL_LOCK})")
        yield connection
