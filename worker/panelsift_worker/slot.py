"""A slot: a Celery worker process that runs one shard at a time, and a thread that keeps its lease."""

import errno
import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

from sqlalchemy import Row
from sqlalchemy.exc import SQLAlchemyError
from threadpoolctl import threadpool_limits

from panelsift.base.errors import InputError, LimitError
from panelsift.base.work import Rates
from panelsift_store import blobs, claims
from panelsift_store.broker import QUEUE, QUICK_QUEUE, WORK_TASK
from panelsift_store.capacity import mark_alive
from panelsift_store.claims import Claim, LostClaimError
from panelsift_store.database import STORAGE_ERRORS
from panelsift_store.errors import ConflictError, DiskFullError, NotFoundError
from panelsift_store.fairness import Scheduler
from panelsift_store.jobs import TASK, UPLOAD, check_memory
from panelsift_store.logs import configure_logging, describe
from panelsift_store.settings import Settings
from panelsift_store.store import Store
from panelsift_store.sweep import WORKER_LOST
from panelsift_store.tables import shards, slots
from panelsift_worker.spool import Spool
from panelsift_worker.steps import open_job, perform_task

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.2
# Nothing can interrupt a kernel but the end of its process. A shard gets this long to end by itself.
_GRACE_SECONDS = 1.0
# The longest that a slot takes to stop, even with the database out of reach.
STOP_SECONDS = 3.0


def run_slot(
    settings: Settings,
    slot_id: str,
    is_quick: bool,
    rates: Rates,
    folder: Path,
    lifeline: Connection,
    held_end: Connection,
) -> None:
    held_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the worker decides
    configure_logging(settings)
    os.nice(settings.worker_nice)
    threadpool_limits(1)
    store = Store(settings, connections=1)
    slot = Slot(store, slot_id, Spool(store, folder), is_quick=is_quick, rates=rates)
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=slot.stop).start())
    threading.Thread(target=slot.stop_after, args=[lifeline], daemon=True).start()
    slot.enlist()
    threading.Thread(target=slot.keep_alive, daemon=True).start()

    def work() -> None:
        slot.work()

    app = store.broker.app
    app.set_current()  # where Celery looks for the task when a message arrives
    app.task(work, name=WORK_TASK, shared=False)
    options = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    name = f"panelsift@{slot_id}"
    controller = app.WorkController(hostname=name, queues=[slot.queue], pool_cls="solo", concurrency=1, **options)
    slot.work()
    controller.start()
    os._exit(1)  # Celery has given up; the worker starts a new slot


class Slot:
    """A quick slot takes only quick jobs, so that one never waits for a long step."""

    def __init__(
        self, store: Store, slot_id: str, spool: Spool, *, is_quick: bool = False, rates: Rates | None = None
    ) -> None:
        self._rates = rates
        self._store, self._id, self._spool, self._is_quick = store, slot_id, spool, is_quick
        self.queue = QUICK_QUEUE if is_quick else QUEUE
        self._scheduler = Scheduler()
        # What is being computed, and since when. None while the outcome is being recorded.
        self._current: tuple[Claim, float] | None = None
        self._working = threading.Lock()
        self._beating = threading.Lock()
        self._stopping = False

    def enlist(self) -> None:
        """Wait for the database. What is held under this slot's name was held by a process that has died."""
        _persist(lambda: self._give_back_all(WORKER_LOST))
        _persist(self._beat)

    def work(self) -> None:
        """Run shards until none waits. Going straight on to the next leaves no idle gap for the broker to fill."""
        with self._working:
            try:
                while not self._stopping and (waiting := self._waiting_jobs()):
                    claim = claims.claim_shard(self._store, self._scheduler.choose(waiting), self._id)
                    if claim is None:
                        time.sleep(0.001)  # another slot's claim has yet to commit
                    while claim is not None:
                        claim = self._attempt(claim)
            except STORAGE_ERRORS:
                log.exception("The database is out of reach")  # the sweeper will send another message
            self._store.cache.trim()

    def _waiting_jobs(self) -> list[Row[Any]]:
        return claims.waiting_jobs(self._store, only_quick=self._is_quick)

    def _attempt(self, claim: Claim) -> Claim | None:
        """Gives the combine step, if this was the last shard."""
        started = time.monotonic()
        self._current = claim, started
        try:
            return self._compute(claim, started)
        except LostClaimError:
            log.info("The shard is no longer wanted from this slot", extra=claim.log_fields)
        except Exception as error:
            self._current = None
            self._record_failure(claim, error)
        finally:
            self._current = None
            self._scheduler.charge(claim.job.project_id, time.monotonic() - started)
        return None

    def _compute(self, claim: Claim, started: float) -> Claim | None:
        store = self._store
        check_memory(store.settings, claim.job.memory_bytes)
        if claim.job.memory_bytes > store.settings.cache_bytes:
            gc.collect()  # the last step's copies may still be held in a cycle
        if claim.performs_task:
            answer = perform_task(store, self._spool, claim)
            with answer.stage(store.database) as bulk:
                self._current = None
                claims.finish_task(store, claim, answer.summary, bulk)
            self._spool.remove(claim.job.id)
            return None
        job = open_job(store, self._spool, claim.job)
        if not claim.combines:
            with blobs.stage_arrays(store.database, job.run(claim.number)) as output:
                self._current = None
                return claims.finish_shard(store, claim, output, time.monotonic() - started)
        with job.combine(blobs.load_each(store.database, claims.output_blob_ids(store, claim))) as keep:
            self._current = None
            claims.finish_job(store, claim, keep)
        log.info("The job has succeeded", extra=claim.log_fields)
        self._spool.remove(claim.job.id)
        return None

    def _refusal(self, claim: Claim, error: Exception) -> Exception | None:
        """The error to end the job with, where another attempt would only meet it again."""
        is_awaited = claim.job.kind in (TASK, UPLOAD)
        match error:
            case InputError():
                return error
            case ConflictError() | NotFoundError() if claim.job.kind == TASK:
                return error
            case MemoryError():
                return LimitError(
                    f"This job needs more memory than a worker slot can get. {error} "
                    "Use fewer samples or features, or run fewer slots on each machine, so that each has more."
                )
            case DiskFullError() if is_awaited:
                return error
            case OSError(errno=errno.ENOSPC | errno.EDQUOT) if is_awaited:
                return DiskFullError("A worker's temporary folder (TMPDIR) is full, and cannot hold the file.")
        return None

    def _record_failure(self, claim: Claim, error: Exception) -> None:
        if (refusal := self._refusal(claim, error)) is not None:
            log.info("The job cannot be done", extra=claim.log_fields | describe(error))
            self._spool.remove(claim.job.id)
            _persist(lambda: claims.fail_job(self._store, claim, refusal))
            return
        log.error("The shard raised an error", exc_info=error, extra=claim.log_fields)
        if isinstance(error, SQLAlchemyError | OSError):
            # Its text may name the database's address, which is the operator's business.
            cause = f"its data could not be read or stored ({type(error).__name__}). The disk may be full."
            if isinstance(error, DiskFullError):
                cause = "the database's disk was full."
            time.sleep(min(2**claim.failures / 2, self._store.settings.lease_seconds / 2))  # let the trouble pass
        else:
            cause = f"it raised {type(error).__name__}: {str(error)[:500]}"
        _persist(lambda: claims.give_back(self._store, claim, cause))

    def keep_alive(self) -> None:
        next_beat = 0.0
        while True:
            time.sleep(_TICK_SECONDS)
            try:
                self._leave_if_unwanted()
                self._leave_if_in_the_way()
                if time.monotonic() >= next_beat:
                    next_beat = time.monotonic() + self._store.settings.lease_seconds / 5
                    self._beat()
                    self._spool.touch()
                    self._spool.remove_finished()
                    # Needed where the sweeper is down, or was given another broker than this slot.
                    if not self._working.locked() and self._waiting_jobs():
                        self._store.broker.wake(1, self.queue)
            except Exception:
                log.exception("A heartbeat failed")
                time.sleep(1)

    def _beat(self) -> None:
        lease_seconds = self._store.settings.lease_seconds
        with self._beating, self._store.database.write(durable=False) as connection:
            mark_alive(connection, self._id, lease_seconds, is_quick=self._is_quick, rates=self._rates)
            if current := self._current:
                claims.renew(connection, current[0], lease_seconds)

    def _leave_if_unwanted(self) -> None:
        current = self._current
        if current is None or time.monotonic() - current[1] < _GRACE_SECONDS:
            return
        with self._store.database.read() as connection:
            held = claims.is_held(connection, current[0])
        if not held and self._current is current:
            log.info("The slot restarts to drop a shard that is no longer wanted", extra=current[0].log_fields)
            os._exit(0)

    def _leave_if_in_the_way(self) -> None:
        """A step that only seemed quick goes to the other slots, if it holds up another project's."""
        current = self._current
        if not self._is_quick or current is None or time.monotonic() - current[1] < _GRACE_SECONDS:
            return
        claim = current[0]
        if any(job.project_id != claim.job.project_id for job in self._waiting_jobs()) and self._current is current:
            log.info("The quick slot restarts to drop a step that is slow", extra=claim.log_fields)
            self._stopping = True
            try:
                claims.mark_slow(self._store, claim)
                self._give_back_all(None)
            finally:
                os._exit(0)

    def stop_after(self, lifeline: Connection) -> None:
        lifeline.poll(None)
        self.stop()

    def stop(self) -> NoReturn:
        """Finish the shard if that is quick, and otherwise hand it back without using up an attempt."""
        self._stopping = True
        threading.Timer(STOP_SECONDS, os._exit, [0]).start()
        self._working.acquire(timeout=_GRACE_SECONDS)
        self._beating.acquire()
        with suppress(*STORAGE_ERRORS):  # then the lease runs out instead
            self._give_back_all(None)
            with self._store.database.write(durable=False) as connection:
                connection.execute(slots.delete().where(slots.c.id == self._id))
        os._exit(0)

    def _give_back_all(self, cause: str | None) -> None:
        for claim in claims.running_claims(self._store, shards.c.slot_id == self._id):
            with suppress(LostClaimError):
                claims.give_back(self._store, claim, cause)


def _persist(write: Callable[[], None]) -> None:
    """Try until the database takes it, since a slot can do nothing else meanwhile."""
    while True:
        try:
            return write()
        except LostClaimError:
            return None
        except STORAGE_ERRORS as error:
            message = "Waiting for the database: it is down, full, or has not been through `panelsift migrate`"
            log.warning(message, extra=describe(error))
            time.sleep(1)
