"""Mends what crashes leave behind. Any number of processes may sweep at once."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sqlalchemy import Row, exists, select

from panelsift_store import blobs
from panelsift_store.broker import QUICK_QUEUE
from panelsift_store.capacity import IS_ALIVE, idle_slots, live_slots
from panelsift_store.claims import LostClaimError, give_back, running_claims
from panelsift_store.database import Clock
from panelsift_store.inputs import input_bytes
from panelsift_store.jobs import (
    IS_UNFINISHED,
    TASK,
    UNFINISHED,
    UPLOAD,
    VERSION,
    add_task_step,
    drop_shards,
    end_job,
    lock_job,
)
from panelsift_store.store import Store
from panelsift_store.tables import experiments, jobs, shards, slots
from panelsift_store.task_kinds import PlanExperiment

log = logging.getLogger(__name__)

_WORTH_SHRINKING = 4 * 2**20
# Lets other writers in.
_PAUSE_SECONDS = 0.005
_RESTORE_SECONDS = 3.0

WORKER_LOST = "its worker died or stopped answering, which most often means that it ran out of memory."


def requeue_expired(store: Store) -> None:
    for claim in running_claims(store, shards.c.expires < Clock()):
        with suppress(LostClaimError):
            give_back(store, claim, WORKER_LOST, only_if_expired=True)


def forget_dead_slots(store: Store) -> None:
    with store.database.read() as connection:
        dead = connection.scalars(select(slots.c.id).where(~IS_ALIVE)).all()
    for slot_id in dead:
        with store.database.write(durable=False) as connection:
            connection.execute(slots.delete().where(slots.c.id == slot_id, ~IS_ALIVE))


def wake_idle_slots(store: Store) -> None:
    """Makes up for any message that was lost."""
    is_waiting = exists().where(shards.c.state == "waiting", shards.c.job_id == jobs.c.id)
    with store.database.read() as connection:
        waiting = connection.scalars(select(jobs.c.is_quick).distinct().where(IS_UNFINISHED, is_waiting)).all()
    if waiting:
        store.broker.wake(n_idle := idle_slots(store))
        if any(waiting) and not n_idle:
            store.broker.wake(1, QUICK_QUEUE)


class SpaceKeeper:
    """Deletes the blobs that nothing needs, gives their space back to the file system, and restores the reserve."""

    def __init__(self) -> None:
        # Deleted but not yet given back. An earlier process may have left some.
        self._n_freed = 1
        self._next_restore = 0.0

    def free_space(self, store: Store, is_time_up: Callable[[], bool]) -> None:
        database = store.database
        while not is_time_up() and (n_bytes := blobs.delete_loose(database)):
            self._n_freed += n_bytes
            time.sleep(_PAUSE_SECONDS)
        if self._n_freed > _WORTH_SHRINKING or (self._n_freed and not database.room.has_reserve()):
            while database.shrink() and not is_time_up():
                time.sleep(_PAUSE_SECONDS)
            self._n_freed, self._next_restore = 0, 0.0
        if time.monotonic() >= self._next_restore:
            self._next_restore = time.monotonic() + _RESTORE_SECONDS
            database.room.restore_reserve()


def adopt_stranded(store: Store) -> None:
    """Start again, under this version, the jobs of a version whose workers have all gone."""
    has_workers = exists().where(IS_ALIVE, slots.c.version == jobs.c.version)
    with store.database.read() as connection:
        stranded = connection.execute(jobs.select().where(IS_UNFINISHED, jobs.c.version != VERSION, ~has_workers)).all()
    if stranded and live_slots(store):
        for job in stranded:
            _plan_again(store, job)


def _plan_again(store: Store, job: Row[Any]) -> None:
    columns = None
    if job.kind not in (UPLOAD, TASK):
        with store.database.read() as connection:
            spec = connection.scalar(select(experiments.c.spec).where(experiments.c.id == job.id))
        if spec is None:
            return
        columns = PlanExperiment(spec=spec).job_columns(input_bytes(store, job.project_id, spec))
    with store.database.write() as connection:
        locked = lock_job(connection, job.id)
        if locked is None or locked.status not in UNFINISHED or locked.version != job.version:
            return
        if columns is None:
            upgrade = f"The service changed from version {job.version} to {VERSION} before this job had finished."
            end_job(connection, locked, "failed", f"{upgrade} Send it again.")
            return
        drop_shards(connection, job.id)
        blobs.discard(connection, [locked.plan_blob_id])
        fresh = {"version": VERSION, "plan_blob_id": None, "n_done": 0, "spent_seconds": 0}
        connection.execute(jobs.update().where(jobs.c.id == job.id), columns | fresh)
        add_task_step(connection, job.id)
    log.info("A job of another version is planned again", extra={"job_id": job.id, "version": job.version})
