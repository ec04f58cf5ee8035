"""A shard's life: claimed under a lease, then finished, given back or lost.

Every claim has a new token, and each later write must match it. So a worker that was given up for dead can come
back and still change nothing.
"""

import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, Select, bindparam, exists, select

from panelsift.base.errors import LimitError
from panelsift_store.blobs import StagedBlob
from panelsift_store.capacity import wake_slots
from panelsift_store.columns import now
from panelsift_store.database import Clock
from panelsift_store.errors import ConflictError
from panelsift_store.experiments import apply_plan
from panelsift_store.jobs import (
    IS_UNFINISHED,
    REMAINING_SECONDS,
    TASK,
    TASK_STEP,
    UNFINISHED,
    VERSION,
    end_job,
    lock_job,
)
from panelsift_store.store import Store
from panelsift_store.tables import jobs, shards
from panelsift_store.tasks import AWAITED_SECONDS

log = logging.getLogger(__name__)


class LostClaimError(Exception):
    """The job was cancelled, or the shard was given to another slot."""


@dataclass(frozen=True)
class Claim:
    # A row of `waiting_jobs` or of `jobs`.
    job: Row[Any]
    number: int
    slot_id: str
    token: str
    failures: int

    @property
    def performs_task(self) -> bool:
        return self.number == TASK_STEP

    @property
    def combines(self) -> bool:
        return bool(self.number == self.job.n_shards)

    @property
    def fence(self) -> dict[str, Any]:
        return {"job": self.job.id, "shard": self.number, "held": self.token}

    @property
    def log_fields(self) -> dict[str, Any]:
        return {"job_id": self.job.id, "shard": self.number, "slot_id": self.slot_id}


# These run for every shard, and building a statement costs more than running it.
_IS_WAITING = shards.c.state == "waiting"
_IS_HELD = (
    (shards.c.job_id == bindparam("job"))
    & (shards.c.number == bindparam("shard"))
    & (shards.c.token == bindparam("held"))
)
_LEASE_END = Clock() + bindparam("lease")
# All that a slot needs to choose a job and open it.
_JOB = jobs.c[
    "id", "project_id", "kind", "status", "served", "is_quick", "memory_bytes", "n_shards",
    "plan_blob_id", "file_blob_id", "sheet_blob_id",
]  # fmt: skip
_WAITING_JOBS = select(*_JOB, REMAINING_SECONDS.label("remaining_seconds")).where(
    IS_UNFINISHED, jobs.c.version == VERSION, exists().where(_IS_WAITING, shards.c.job_id == jobs.c.id)
)
_START = jobs.update().where(jobs.c.id == bindparam("job"), jobs.c.status == "queued").values(status="running")
_NEXT_NUMBER = (
    select(shards.c.number)
    .where(_IS_WAITING, shards.c.job_id == bindparam("job"))
    .order_by(shards.c.number)
    .limit(1)
    .with_for_update(skip_locked=True)
    .correlate(None)
)
_IS_SAME_PLAN = exists().where(
    jobs.c.id == bindparam("job"),
    jobs.c.version == VERSION,
    jobs.c.plan_blob_id.is_not_distinct_from(bindparam("plan")),
)
_TAKE = (
    shards.update()
    .where(shards.c.job_id == bindparam("job"), shards.c.number == _NEXT_NUMBER.scalar_subquery(), _IS_SAME_PLAN)
    .values(state="running", expires=_LEASE_END)
    .returning(shards.c.number, shards.c.failures)
)
_ADVANCE = (
    jobs.update()
    .where(jobs.c.id == bindparam("job"))
    .values(n_done=jobs.c.n_done + 1, spent_seconds=jobs.c.spent_seconds + bindparam("seconds"), served=Clock())
    .returning(jobs.c.n_done)
)
_COMPLETE = shards.update().where(_IS_HELD).values(state="done", token=None)


def waiting_jobs(store: Store, *, only_quick: bool = False) -> list[Row[Any]]:
    """The jobs that have a shard for a slot of this version."""
    with store.database.read() as connection:
        return list(connection.execute(_WAITING_JOBS.where(jobs.c.is_quick) if only_quick else _WAITING_JOBS))


def claim_shard(store: Store, job: Row[Any], slot_id: str) -> Claim | None:
    """None if other slots were quicker."""
    token = secrets.token_hex(8)
    with store.database.write(durable=False) as connection:
        if job.status == "queued":
            connection.execute(_START, {"job": job.id, "started_at": now()})
        lease = {"lease": store.settings.lease_seconds, "token": token, "slot_id": slot_id}
        taken = connection.execute(_TAKE, {"job": job.id, "plan": job.plan_blob_id, **lease}).first()
    return None if taken is None else Claim(job, taken.number, slot_id, token, taken.failures)


def is_held(connection: Connection, claim: Claim) -> bool:
    return connection.scalar(select(shards.c.number).where(_IS_HELD), claim.fence) is not None


def renew(connection: Connection, claim: Claim, lease_seconds: float) -> None:
    connection.execute(
        shards.update().where(_IS_HELD).values(expires=_LEASE_END), claim.fence | {"lease": lease_seconds}
    )


def finish_shard(store: Store, claim: Claim, output: StagedBlob, seconds: float) -> Claim | None:
    """Store an output. Whoever stores the last one gets the combine step, already claimed."""
    with store.database.write(durable=False) as connection:
        blob_id = output.keep(connection)
        # This locks the job, so that of two shards that finish at once exactly one is the last.
        n_done = connection.scalar(_ADVANCE, {"job": claim.job.id, "seconds": seconds})
        if not connection.execute(_COMPLETE, claim.fence | {"blob_id": blob_id}).rowcount:
            raise LostClaimError
        if n_done != claim.job.n_shards:
            return None
        last = Claim(claim.job, claim.job.n_shards, claim.slot_id, claim.token, failures=0)
        row = {"job_id": claim.job.id, "number": last.number, "slot_id": last.slot_id, "token": last.token}
        lease_end = Clock() + store.settings.lease_seconds
        connection.execute(shards.insert().values(state="running", failures=0, expires=lease_end), row)
    return last


def output_blob_ids(store: Store, claim: Claim) -> list[str]:
    """For the combine step, in the order of the shards."""
    done = select(shards.c.blob_id).where(shards.c.job_id == claim.job.id, shards.c.state == "done")
    with store.database.read() as connection:
        blob_ids = connection.scalars(done.order_by(shards.c.number)).all()
    if len(blob_ids) != claim.job.n_shards:
        raise LostClaimError
    return list(blob_ids)


def finish_job(store: Store, claim: Claim, keep: Callable[[Connection], None]) -> None:
    """End the combine step: `keep` stores the result in the transaction that makes the job a success."""
    with store.database.write() as connection:
        job = _lock_held(connection, claim)
        keep(connection)
        end_job(connection, job, "succeeded")


def load_task(store: Store, claim: Claim) -> dict[str, Any]:
    with store.database.read() as connection:
        task = connection.scalar(select(jobs.c.task).where(jobs.c.id == claim.job.id))
    if task is None:
        raise LostClaimError
    return task


def finish_task(store: Store, claim: Claim, summary: dict[str, Any], bulk: StagedBlob) -> None:
    """Leave the answer for its request. The plan of an experiment that has been accepted starts its shards instead."""
    with store.database.write(durable=False) as connection:
        job = _lock_held(connection, claim)
        if job.kind == TASK:
            end_job(connection, job, "succeeded", answer={"summary": summary, "blob_id": bulk.park(connection)})
            connection.execute(jobs.update().where(jobs.c.id == job.id).values(expires=Clock() + AWAITED_SECONDS))
            return
        apply_plan(connection, job.id, summary, bulk)
    if (n_shards := summary["job"]["n_shards"]) > 1 or not summary["job"]["is_quick"]:  # else this slot will do
        wake_slots(store, n_shards, is_quick=False)


def fail_job(store: Store, claim: Claim, error: Exception) -> None:
    """For an error that every attempt would meet."""
    code, field = getattr(error, "code", ConflictError.code), getattr(error, "field", None)
    answer = {"is_limit": isinstance(error, LimitError)}
    with store.database.write() as connection:
        end_job(connection, _lock_held(connection, claim), "failed", str(error), code=code, field=field, answer=answer)


def mark_slow(store: Store, claim: Claim) -> None:
    """For a job that had seemed quick."""
    with store.database.write(durable=False) as connection:
        connection.execute(jobs.update().where(jobs.c.id == claim.job.id).values(is_quick=False))


def give_back(store: Store, claim: Claim, cause: str | None, *, only_if_expired: bool = False) -> None:
    """Put a shard back in the queue. With a `cause` this uses up an attempt, and the last one fails the job."""
    with store.database.write() as connection:
        job = _lock_held(connection, claim)
        failures = claim.failures + (cause is not None)
        requeue = shards.update().where(_IS_HELD).values(state="waiting", token=None, failures=failures)
        if only_if_expired:
            requeue = requeue.where(shards.c.expires < Clock())
        if not connection.execute(requeue, claim.fence).rowcount or cause is None:
            return
        count = jobs.update().where(jobs.c.id == job.id).values(n_retries=jobs.c.n_retries + 1)
        job = connection.execute(count.returning(jobs)).one()
        if failures >= store.settings.max_attempts:
            step = "The final step" if claim.combines else f"Shard {claim.number + 1} of {job.n_shards}"
            if claim.performs_task:
                step = "The work" if job.kind == TASK else "Planning"
            end_job(connection, job, "failed", f"{step} failed {failures} times. The last time, {cause}")
    log.warning("An attempt failed", extra=claim.log_fields | {"failures": failures})


def running_claims(store: Store, *conditions: Any) -> list[Claim]:
    held = shards.c.number, shards.c.slot_id, shards.c.token, shards.c.failures
    running: Select[Any] = select(*_JOB, *held).join_from(shards, jobs).where(shards.c.state == "running", *conditions)
    with store.database.read() as connection:
        return [Claim(row, row.number, row.slot_id, row.token, row.failures) for row in connection.execute(running)]


def _lock_held(connection: Connection, claim: Claim) -> Row[Any]:
    job = lock_job(connection, claim.job.id)
    if job is None or job.status not in UNFINISHED or not is_held(connection, claim):
        raise LostClaimError
    return job
