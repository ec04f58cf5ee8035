"""A task is a job of one step, whose answer a request waits for. `task_kinds` has the tasks themselves.

A task's job has `expires` set, and is deleted once nobody waits for it. Planning is a task too: when its experiment is
accepted, the job loses its `expires` and goes on to the shards.
"""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar

from sqlalchemy import Connection, Row, select

from panelsift.base.errors import InputError, LimitError
from panelsift.base.schema import Schema
from panelsift_store import blobs
from panelsift_store.capacity import QUICK_BYTES, wake_slots
from panelsift_store.database import Clock
from panelsift_store.errors import ConflictError, DiskFullError, TaskFailedError
from panelsift_store.jobs import TASK, UNFINISHED, add_job, delete_job
from panelsift_store.packing import Packed
from panelsift_store.store import Store
from panelsift_store.tables import jobs

# How long a task outlives the last sign of its request.
AWAITED_SECONDS = 60
# The API itself performs no task on more data than this.
SMALL_BYTES = 8 * 2**20
# Only puts tasks in order.
_BYTES_A_SECOND = 100e6
# The data, a transformed copy, and a part of that.
_WORKING_COPIES = 3

# An uploaded file and its companion, such as a sample sheet.
Files = Sequence[Path | None]


class Task(Schema):
    # Whether small data make it so quick that the API need not trouble a worker.
    is_light: ClassVar[bool] = False

    @abstractmethod
    def data_bytes(self, store: Store, project_id: str) -> int:
        """How much it would load, found without loading it. Refuses ids that are unknown or not ready."""

    @abstractmethod
    def perform(self, store: Store, project_id: str, files: Files) -> Packed: ...

    def job_columns(self, data_bytes: int) -> dict[str, Any]:
        return {
            "task": {"name": type(self).__name__, "fields": self.model_dump(mode="json", exclude_unset=True)},
            "n_shards": 0,
            "planned_seconds": data_bytes / _BYTES_A_SECOND,
            "memory_bytes": _WORKING_COPIES * data_bytes,
            "is_quick": data_bytes <= QUICK_BYTES,
        }


def submit_task(store: Store, project_id: str, job_id: str, task: Task, data_bytes: int, files: Files = ()) -> None:
    columns: dict[str, Any] = task.job_columns(data_bytes) | {"kind": TASK, "awaited_seconds": AWAITED_SECONDS}
    with ExitStack() as stack:
        staged = {
            name: stack.enter_context(blobs.stage_file(store.database, path))
            for name, path in zip(("file_blob_id", "sheet_blob_id"), files, strict=False)
            if path is not None
        }
        with store.database.write(durable=False) as connection:
            kept = {name: blob.keep(connection) for name, blob in staged.items()}
            add_job(connection, job_id, project_id, **columns, **kept)
    wake_slots(store, 1, is_quick=columns["is_quick"])


def collect(store: Store, job_id: str) -> Packed | None:
    """The answer or its refusal, after which the task is gone. None if it has yet to end, and then it is kept on."""
    with store.database.write(durable=False) as connection:
        renew = jobs.update().where(jobs.c.id == job_id).values(expires=Clock() + AWAITED_SECONDS)
        job = connection.execute(renew.returning(jobs)).first()
        if job is not None and job.status in UNFINISHED:
            return None
        connection.execute(jobs.delete().where(jobs.c.id == job_id))
    return answer_of(store, job)


def answer_of(store: Store, job: Row[Any] | None) -> Packed:
    """For a task that has ended. Raises what the worker raised."""
    if job is None:
        raise TaskFailedError("The request was out of touch with its worker for too long. Send it again.")
    if job.status == "succeeded":
        return Packed(job.answer["summary"], blobs.StagedBlob.parked(store.database, job.answer["blob_id"]))
    match job.error_code:
        case None:
            raise TaskFailedError(job.error)
        case DiskFullError.code:
            raise DiskFullError(job.error)
        case ConflictError.code:
            raise ConflictError(job.error)
    refusal = LimitError if job.answer["is_limit"] else InputError
    raise refusal(job.error, code=job.error_code, field=job.error_field)


def drop_task(store: Store, job_id: str) -> None:
    """When its request has gone. A plan whose experiment was accepted is no task any more, and stays."""
    with store.database.write(durable=False) as connection:
        _drop(connection, job_id)


def drop_expired(store: Store) -> None:
    with store.database.read() as connection:
        job_ids = connection.scalars(select(jobs.c.id).where(jobs.c.expires < Clock())).all()
    for job_id in job_ids:
        drop_task(store, job_id)


def _drop(connection: Connection, job_id: str) -> None:
    own = select(jobs.c.status, jobs.c.answer).where(jobs.c.id == job_id, jobs.c.kind == TASK)
    if job := connection.execute(own.with_for_update()).first():
        if job.status == "succeeded":
            blobs.discard(connection, [job.answer["blob_id"]])
        delete_job(connection, job_id)
