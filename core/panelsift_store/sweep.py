"""Mends what crashes leave behind. Any number of processes may sweep at once."""

import logging
from contextlib import suppress
from typing import Any

from sqlalchemy import Row, exists, select
from sqlalchemy.exc import SQLAlchemyError

from panelsift.experiments.engine import parse_spec, plan_experiment
from panelsift_store import blobs
from panelsift_store.capacity import IS_ALIVE, idle_slots, live_slots
from panelsift_store.claims import LostClaimError, give_back, running_claims
from panelsift_store.database import Clock
from panelsift_store.experiments import get_experiment, planned_columns
from panelsift_store.inputs import load_inputs
from panelsift_store.jobs import IS_UNFINISHED, UNFINISHED, UPLOAD, VERSION, add_shards, drop_shards, end_job, lock_job
from panelsift_store.store import Store
from panelsift_store.tables import experiments, jobs, shards, slots

log = logging.getLogger(__name__)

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
    with store.database.read() as connection:
        any_waiting = connection.scalar(select(exists().where(shards.c.state == "waiting")))
    if any_waiting:
        store.broker.wake(idle_slots(store))


def adopt_stranded(store: Store) -> None:
    """Start again, under this version, the jobs of a version whose workers have all gone."""
    has_workers = exists().where(IS_ALIVE, slots.c.version == jobs.c.version)
    with store.database.read() as connection:
        stranded = connection.execute(jobs.select().where(IS_UNFINISHED, jobs.c.version != VERSION, ~has_workers)).all()
    if stranded and live_slots(store):
        for job in stranded:
            _plan_again(store, job)


def _plan_again(store: Store, job: Row[Any]) -> None:
    plan, refusal = None, "Upload the file again."
    if job.kind != UPLOAD:
        try:
            spec = parse_spec(get_experiment(store, job.project_id, job.id).spec)
            plan = plan_experiment(spec, load_inputs(store, job.project_id, spec))
        except SQLAlchemyError:
            raise
        except Exception as error:  # it would be the same every time, and the job must not wait for ever
            refusal = f"The new version refuses its spec: {error}"
    staged = blobs.stage_arrays(store.database, plan.to_arrays() if plan else {})
    with store.database.write() as connection:
        locked = lock_job(connection, job.id)
        if locked is None or locked.status not in UNFINISHED or locked.version != job.version:
            return
        if plan is None:
            upgrade = f"The service changed from version {job.version} to {VERSION} before this job had finished."
            end_job(connection, locked, "failed", f"{upgrade} {refusal}")
            return
        drop_shards(connection, job.id)
        blobs.discard(connection, [locked.plan_blob_id])
        fresh: dict[str, Any] = {
            "n_shards": len(plan.shards),
            "n_done": 0,
            "planned_seconds": plan.cpu_seconds,
            "spent_seconds": 0,
        }
        fresh |= {"version": VERSION, "plan_blob_id": staged.keep(connection)}
        connection.execute(jobs.update().where(jobs.c.id == job.id), fresh)
        connection.execute(experiments.update().where(experiments.c.id == job.id), planned_columns(plan))
        add_shards(connection, job.id, len(plan.shards))
    log.info("A job of another version was planned again", extra={"job_id": job.id, "version": job.version})
