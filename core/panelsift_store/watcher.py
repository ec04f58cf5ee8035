"""Long polling: one query serves every client that waits."""

import asyncio
from contextlib import suppress

from sqlalchemy import bindparam, select
from sqlalchemy.exc import SQLAlchemyError

from panelsift_store.jobs import IS_UNFINISHED
from panelsift_store.store import Store
from panelsift_store.tables import jobs

# A small job's end is seen at once, and a long wait costs almost nothing.
_FASTEST_POLL, _SLOWEST_POLL = 0.004, 0.04

_STILL_GOING = select(jobs.c.id).where(IS_UNFINISHED, jobs.c.id.in_(bindparam("ids", expanding=True)))


class Watcher:
    """Belongs to one event loop. A waiting client holds neither a thread nor a connection."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: dict[asyncio.Event, str] = {}
        self._poller: asyncio.Task[None] | None = None
        self._pause = _FASTEST_POLL
        self.is_closing = False

    async def wait(self, job_id: str, seconds: float) -> bool:
        """Return when the job has ended or is gone, or else with False when the time is up."""
        ended = asyncio.Event()
        self._waiting[ended] = job_id
        self._pause = _FASTEST_POLL
        if self._poller is None or self._poller.done():
            self._poller = asyncio.create_task(self._poll())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), seconds)
        finally:
            del self._waiting[ended]
        return ended.is_set()

    def release_all(self) -> None:
        """At shutdown, so that each client gets the current status instead of a broken connection."""
        self.is_closing = True
        for ended in self._waiting:
            ended.set()

    async def _poll(self) -> None:
        while asked := dict(self._waiting):
            with suppress(SQLAlchemyError):  # the database may be back before the clients' time is up
                going = await asyncio.to_thread(self._still_going, set(asked.values()))
                for ended, job_id in asked.items():
                    if job_id not in going:
                        ended.set()
            await asyncio.sleep(max(self._pause, min(_SLOWEST_POLL, len(asked) / 2000)))
            self._pause = min(_SLOWEST_POLL, self._pause * 1.03)

    def _still_going(self, job_ids: set[str]) -> set[str]:
        with self._store.database.read() as connection:
            return set(connection.scalars(_STILL_GOING, {"ids": list(job_ids)}))
