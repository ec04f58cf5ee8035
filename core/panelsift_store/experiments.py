"""Submitting, cancelling and deleting experiments."""

from contextlib import ExitStack
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, select

from panelsift.experiments.kind import Plan
from panelsift_store import blobs
from panelsift_store.capacity import LIVE_SLOTS, QUICK_BYTES, QUICK_SECONDS, wake_slots
from panelsift_store.database import Callback, owned_row
from panelsift_store.dependents import delete_unneeded, hold
from panelsift_store.errors import ConflictError, NotFoundError
from panelsift_store.jobs import (
    IS_UNFINISHED,
    TASK,
    UNFINISHED,
    add_job,
    add_shards,
    check_queue,
    delete_job,
    drop_shards,
    end_job,
    lock_job,
    lock_project,
)
from panelsift_store.packing import Packed
from panelsift_store.store import Store
from panelsift_store.tables import datasets, experiments, gene_sets, jobs, models, result_tables
from panelsift_store.tasks import answer_of

_JOB_COLUMNS = (
    "status error error_code error_field plan_blob_id n_shards n_done planned_seconds spent_seconds "
    "started_at finished_at"
)

# Each experiment with the state of its job, and the number of slots that could work on it.
EXPERIMENTS = select(
    experiments, *(jobs.c[name] for name in _JOB_COLUMNS.split()), LIVE_SLOTS.scalar_subquery().label("n_slots")
).join_from(experiments, jobs, jobs.c.id == experiments.c.id)
_ONE = EXPERIMENTS.where(experiments.c.id == bindparam("id"), experiments.c.project_id == bindparam("project"))
_UNPLANNED = select(func.count()).where(
    IS_UNFINISHED, jobs.c.project_id == bindparam("project"), jobs.c.plan_blob_id.is_(None)
)


def pack_plan(plan: Plan[Any], data_bytes: int) -> Packed:
    """The summary has the columns of the experiment's row and of its job's."""
    warnings = [warning.model_dump() for warning in plan.warnings]
    experiment = {"spec": plan.spec.model_dump(mode="json"), "warnings": warnings, "n_fits": plan.n_fits}
    job = {
        "n_shards": len(plan.shards),
        "planned_seconds": plan.cpu_seconds,
        "memory_bytes": plan.memory_bytes,
        "is_quick": bool(data_bytes <= QUICK_BYTES and plan.cpu_seconds <= QUICK_SECONDS),
    }
    return Packed.of_arrays({"experiment": experiment, "job": job}, plan.to_arrays())


def count_unplanned(store: Store, project_id: str) -> int:
    """The project's experiments that wait for their plans, and its other tasks."""
    with store.database.read() as connection:
        return connection.scalar(_UNPLANNED, {"project": project_id}) or 0


def submit_experiment(
    store: Store,
    project_id: str,
    experiment_id: str,
    spec: dict[str, Any],
    plan: Packed | dict[str, Any],
    *,
    callback: Callback | None = None,
) -> None:
    """Accept an experiment, with its plan or else with the `job_columns` of the task that makes one.

    That task may be under way already, under the experiment's id. A broker that is down fails nothing.
    """
    row = {name: spec.get(name) for name in ("kind", "name", "external_id", "dataset_id", "gene_sets_id", "model_id")}
    row |= {"id": experiment_id, "project_id": project_id, "parent_id": spec.get("experiment_id")}
    with ExitStack() as stack:
        blob = stack.enter_context(plan.stage(store.database)) if isinstance(plan, Packed) else None
        with store.database.write() as connection:
            begun = None if blob else lock_job(connection, experiment_id)
            if begun is not None and begun.status not in UNFINISHED:  # it has ended at this very moment
                plan = answer_of(store, begun)
                blob = stack.enter_context(plan.stage(store.database))
                connection.execute(jobs.delete().where(jobs.c.id == experiment_id))
                begun = None
            planned = plan.summary["experiment"] if isinstance(plan, Packed) else {"spec": spec}
            _add_experiment(connection, {"warnings": [], "n_fits": 0} | row | planned)
            if callback:  # before the cap is checked, so that a replayed request is never refused as one too many
                callback(connection, experiment_id)
            lock_project(connection, project_id)  # or two at once could both take the last place
            check_queue(connection, store.settings, project_id)
            job = plan.summary["job"] if isinstance(plan, Packed) else plan
            if begun is not None:
                adopted = {"kind": spec["kind"], "expires": None}
                connection.execute(jobs.update().where(jobs.c.id == experiment_id, jobs.c.kind == TASK), adopted)
            else:
                kept = blob.keep(connection) if blob else None
                add_job(connection, experiment_id, project_id, kind=spec["kind"], plan_blob_id=kept, **job)
    wake_slots(store, job["n_shards"], is_quick=job["is_quick"])


def _add_experiment(connection: Connection, row: dict[str, Any]) -> None:
    if row["parent_id"]:
        row["dataset_id"] = owned_row(connection, experiments, row["project_id"], row["parent_id"]).dataset_id
    needs = {"parent_id": experiments, "dataset_id": datasets, "gene_sets_id": gene_sets, "model_id": models}
    for name, table in needs.items():
        hold(connection, table, row[name])
    connection.execute(experiments.insert(), row)


def apply_plan(connection: Connection, experiment_id: str, summary: dict[str, Any], blob: blobs.StagedBlob) -> None:
    """For an experiment that was accepted without its plan. Its job must be locked."""
    planned = summary["job"] | {"plan_blob_id": blob.keep(connection), "task": None}
    connection.execute(jobs.update().where(jobs.c.id == experiment_id), planned)
    connection.execute(experiments.update().where(experiments.c.id == experiment_id), summary["experiment"])
    drop_shards(connection, experiment_id)
    add_shards(connection, experiment_id, planned["n_shards"])


def get_experiment(store: Store, project_id: str, experiment_id: str) -> Row[Any]:
    with store.database.read() as connection:
        row = connection.execute(_ONE, {"id": experiment_id, "project": project_id}).first()
    if row is None:
        raise NotFoundError("experiment", experiment_id)
    return row


def cancel_experiment(store: Store, project_id: str, experiment_id: str, *, callback: Callback | None = None) -> None:
    """Cancelling twice is harmless, but an experiment that has succeeded or failed stays so."""
    with store.database.write() as connection:
        owned_row(connection, experiments, project_id, experiment_id)
        job = lock_job(connection, experiment_id)
        if job is None:
            raise NotFoundError("experiment", experiment_id)
        if job.status in UNFINISHED:
            end_job(connection, job, "cancelled")
            if callback:
                callback(connection, experiment_id)
        elif job.status != "cancelled":
            raise ConflictError(f"Experiment {experiment_id!r} has already {job.status}, so it cannot be cancelled.")


def delete_experiment(store: Store, project_id: str, experiment_id: str, *, callback: Callback | None = None) -> None:
    """One that is still running is cancelled."""
    with store.database.write() as connection:
        owned_row(connection, experiments, project_id, experiment_id)
        delete_job(connection, experiment_id)
        stored = select(result_tables.c.blob_id).where(result_tables.c.experiment_id == experiment_id)
        blobs.discard(connection, connection.scalars(stored).all())
        delete_unneeded(connection, experiments, project_id, experiment_id)
        if callback:
            callback(connection, experiment_id)
