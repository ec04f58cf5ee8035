"""The start and the end of a job. `claims` has what happens between them.

Locks are taken in this order: the job, its project, its shards, the totals. A claim or a heartbeat locks a shard
without its job, and waits for nothing after that.
"""

from importlib.metadata import version
from math import ceil
from typing import Any

from sqlalchemy import Connection, Double, Row, bindparam, func, literal, select

from panelsift.base.errors import LimitError
from panelsift.base.text import shortened
from panelsift_store import blobs, outbox
from panelsift_store.columns import now
from panelsift_store.database import Clock, upsert
from panelsift_store.errors import QueueFullError
from panelsift_store.settings import Settings
from panelsift_store.tables import datasets, experiments, jobs, projects, shards, totals

# A worker runs only what its own version planned.
VERSION = version("panelsift")
UPLOAD, TASK = "upload", "task"
# The number, among shards, of the step that performs a task or plans an experiment.
TASK_STEP = -1
UNFINISHED = ("queued", "running")
IS_UNFINISHED = (jobs.c.status == "queued") | (jobs.c.status == "running")
REMAINING_SECONDS = jobs.c.planned_seconds * (1 - jobs.c.n_done / (jobs.c.n_shards + 1.0))

# These run for every submission, and building a statement costs more than running it.
_QUEUE = select(func.count(), func.min(REMAINING_SECONDS)).where(
    IS_UNFINISHED, jobs.c.project_id == bindparam("project"), jobs.c.kind != TASK
)
# FOR NO KEY UPDATE, which lets others insert rows that point at the project or the job.
_LOCK_PROJECT = select(projects.c.id).where(projects.c.id == bindparam("id")).with_for_update(key_share=True)
_LOCK_JOB = jobs.select().where(jobs.c.id == bindparam("id")).with_for_update(key_share=True)
_ADD = jobs.insert().values(served=Clock(), expires=Clock() + bindparam("awaited_seconds", type_=Double))


def lock_project(connection: Connection, project_id: str) -> None:
    connection.execute(_LOCK_PROJECT, {"id": project_id})


def lock_job(connection: Connection, job_id: str) -> Row[Any] | None:
    return connection.execute(_LOCK_JOB, {"id": job_id}).first()


def check_cost(settings: Settings, cpu_seconds: float) -> None:
    if cpu_seconds > settings.max_job_cpu_seconds:
        raise LimitError(
            f"This job would take about {cpu_seconds:,.0f} CPU seconds, and the limit is "
            f"{settings.max_job_cpu_seconds:,.0f} (PANELSIFT_MAX_JOB_CPU_SECONDS). "
            "Ask for fewer candidates, repeats or permutations, or for a faster classifier."
        )


def check_memory(settings: Settings, memory_bytes: int) -> None:
    if settings.slot_memory_bytes is not None and memory_bytes > settings.slot_memory_bytes:
        raise LimitError(
            f"This job would need about {memory_bytes / 1e6:,.0f} MB of memory, and a worker slot has "
            f"{settings.slot_memory_bytes / 1e6:,.0f} MB (PANELSIFT_SLOT_MEMORY_BYTES). "
            "Use fewer samples or features, or run fewer slots on each machine, so that each has more."
        )


def check_queue(connection: Connection, settings: Settings, project_id: str) -> None:
    """Exact under the project's lock. Tasks do not count: each has a request that waits for it."""
    count, soonest = connection.execute(_QUEUE, {"project": project_id}).one()
    if count >= settings.max_queued_jobs:
        raise QueueFullError(settings.max_queued_jobs, retry_after=min(60, max(1, ceil(soonest))))


def add_job(connection: Connection, job_id: str, project_id: str, **columns: Any) -> None:
    """A task has `awaited_seconds` among its `columns`."""
    start = {"id": job_id, "project_id": project_id, "status": "queued", "version": VERSION, "awaited_seconds": None}
    connection.execute(_ADD, start | columns)
    if "task" in columns:
        add_task_step(connection, job_id)
    else:
        add_shards(connection, job_id, columns["n_shards"])


def add_task_step(connection: Connection, job_id: str) -> None:
    connection.execute(shards.insert(), {"job_id": job_id, "number": TASK_STEP, "state": "waiting", "failures": 0})


def add_shards(connection: Connection, job_id: str, n_shards: int) -> None:
    """With no shards, the one row is number 0, which is then the combine step."""
    numbers = select(literal(0).label("number")).cte(recursive=True, nesting=True)
    numbers = numbers.union_all(select(numbers.c.number + 1).where(numbers.c.number + 1 < n_shards))
    rows = select(literal(job_id), numbers.c.number, literal("waiting"), literal(0))
    connection.execute(shards.insert().from_select(["job_id", "number", "state", "failures"], rows))


def drop_shards(connection: Connection, job_id: str) -> None:
    """Whoever holds one of them finds at the next heartbeat that the claim is gone."""
    outputs = connection.scalars(shards.delete().where(shards.c.job_id == job_id).returning(shards.c.blob_id))
    blobs.discard(connection, outputs.all())


def end_job(
    connection: Connection,
    job: Row[Any],
    status: str,
    error: str | None = None,
    *,
    code: str | None = None,
    field: str | None = None,
    answer: dict[str, Any] | None = None,
) -> None:
    """End a job that is locked and unfinished: free what it used, count it, and queue its webhooks."""
    failure = {"error": error and shortened(error), "error_code": code, "error_field": field}
    end = {"status": status, "finished_at": now(), "task": None, "answer": answer, **failure}
    connection.execute(jobs.update().where(jobs.c.id == job.id).values(end))
    drop_shards(connection, job.id)
    blobs.discard(connection, [job.plan_blob_id, job.file_blob_id, job.sheet_blob_id])
    if job.kind == TASK:
        return
    if job.kind == UPLOAD:
        outcome = "ready" if status == "succeeded" else "failed"
        change = datasets.update().where(datasets.c.id == job.id).values(status=outcome, reference_id=None, **failure)
        external_id = connection.scalar(change.returning(datasets.c.external_id))
        outbox.announce(connection, job.project_id, "dataset", job.id, outcome, external_id)
    else:
        external_id = connection.scalar(select(experiments.c.external_id).where(experiments.c.id == job.id))
        outbox.announce(connection, job.project_id, "experiment", job.id, status, external_id)
    cost = {"jobs": 1, "shards": job.n_done, "retries": job.n_retries, "seconds": job.spent_seconds}
    insert = upsert(connection, totals).values(kind=job.kind, status=status, **cost)
    sums = {name: totals.c[name] + insert.excluded[name] for name in cost}
    connection.execute(insert.on_conflict_do_update(index_elements=["kind", "status"], set_=sums))


def delete_job(connection: Connection, job_id: str) -> None:
    """Cancels it first, if need be."""
    job = lock_job(connection, job_id)
    if job is not None and job.status in UNFINISHED:
        end_job(connection, job, "cancelled", "It was deleted.")
    connection.execute(jobs.delete().where(jobs.c.id == job_id))
