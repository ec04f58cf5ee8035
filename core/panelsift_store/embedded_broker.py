"""A kombu transport on a SQLite file, so that Celery needs no server.

kombu's own SQLAlchemy transport never deletes a message, and takes most of a second to hand one over.
"""

import sqlite3
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils.json import dumps, loads


class Channel(virtual.Channel):  # type: ignore[misc]
    do_restore = False  # leases bring back lost work

    def __init__(self, connection: Any, **options: Any) -> None:
        super().__init__(connection, **options)
        path = connection.client.transport_options["path"]
        self._file = sqlite3.connect(path, timeout=5, isolation_level=None, check_same_thread=False)
        self._file.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS messages (queue TEXT NOT NULL, body TEXT NOT NULL)"
        )

    def _put(self, queue: str, message: Any, **_: Any) -> None:
        self._file.execute("INSERT INTO messages VALUES (?, ?)", (queue, dumps(message)))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        # An empty queue is only read, so that idle slots never take the write lock.
        oldest = "SELECT rowid FROM messages WHERE queue = ? ORDER BY rowid LIMIT 1"
        while self._file.execute(oldest, (queue,)).fetchall():
            if taken := self._file.execute(
                f"DELETE FROM messages WHERE rowid = ({oldest}) RETURNING body", (queue,)
            ).fetchall():
                return loads(taken[0][0])
        raise Empty

    def _size(self, queue: str) -> int:
        return int(self._file.execute("SELECT count(*) FROM messages WHERE queue = ?", (queue,)).fetchall()[0][0])

    def close(self) -> None:
        super().close()
        self._file.close()


class Transport(virtual.Transport):  # type: ignore[misc]
    Channel = Channel
    driver_type = driver_name = "sqlite"
    polling_interval = 0.01
    connection_errors = (*virtual.Transport.connection_errors, sqlite3.OperationalError)
