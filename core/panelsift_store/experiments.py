"""Submitting, cancelling and deleting experiments."""

from typing import Any

from sqlalchemy import Row, bindparam, select

from panelsift.experiments.kind import Plan
from panelsift_store import blobs
from panelsift_store.capacity import LIVE_SLOTS, wake_slots
from panelsift_store.columns import new_id
from panelsift_store.database import Also, owned_row
from panelsift_store.dependents import delete_unneeded, hold
from panelsift_store.errors import ConflictError, NotFoundError
from panelsift_store.jobs import UNFINISHED, add_job, check_cost, delete_job, end_job, lock_job
from panelsift_store.store import Store
from panelsift_store.tables import datasets, experiments, gene_sets, jobs, models, result_tables

_JOB_COLUMNS = "status error n_shards n_done planned_seconds spent_seconds started_at finished_at"

# Each experiment with the state of its job, and the number of slots that could work on it.
EXPERIMENTS = select(
    experiments, *(jobs.c[name] for name in _JOB_COLUMNS.split()), LIVE_SLOTS.scalar_subquery().label("n_slots")
).join_from(experiments, jobs, jobs.c.id == experiments.c.id)
_ONE = EXPERIMENTS.where(experiments.c.id == bindparam("id"), experiments.c.project_id == bindparam("project"))


def submit_experiment(store: Store, project_id: str, plan: Plan[Any], *, also: Also | None = None) -> str:
    """Queue a plan that was made from `load_inputs` for this project. A broker that is down does not fail it."""
    check_cost(store.settings, plan.cpu_seconds)
    experiment_id, spec = new_id("exp"), plan.spec.model_dump(mode="json")
    blob = blobs.stage_arrays(store.database, plan.to_arrays())
    row = {name: spec.get(name) for name in ("kind", "name", "external_id", "dataset_id", "gene_sets_id", "model_id")}
    row |= {"id": experiment_id, "project_id": project_id, "parent_id": spec.get("experiment_id")}
    with store.database.write() as connection:
        if row["parent_id"]:
            row["dataset_id"] = owned_row(connection, experiments, project_id, row["parent_id"]).dataset_id
        needs = {"parent_id": experiments, "dataset_id": datasets, "gene_sets_id": gene_sets, "model_id": models}
        for name, table in needs.items():
            hold(connection, table, row[name])
        connection.execute(experiments.insert(), row | planned_columns(plan))
        if also:  # before the cap is checked, so that a replayed request is never refused as one too many
            also(connection, experiment_id)
        job = {"kind": spec["kind"], "n_shards": len(plan.shards), "planned_seconds": plan.cpu_seconds}
        add_job(connection, store.settings, experiment_id, project_id, plan_blob_id=blob.keep(connection), **job)
    wake_slots(store, len(plan.shards))
    return experiment_id


def planned_columns(plan: Plan[Any]) -> dict[str, Any]:
    warnings = [warning.model_dump() for warning in plan.warnings]
    return {"spec": plan.spec.model_dump(mode="json"), "warnings": warnings, "n_fits": plan.n_fits}


def get_experiment(store: Store, project_id: str, experiment_id: str) -> Row[Any]:
    with store.database.read() as connection:
        row = connection.execute(_ONE, {"id": experiment_id, "project": project_id}).first()
    if row is None:
        raise NotFoundError("experiment", experiment_id)
    return row


def cancel_experiment(store: Store, project_id: str, experiment_id: str, *, also: Also | None = None) -> None:
    """Cancelling twice is harmless, but an experiment that has succeeded or failed stays so."""
    with store.database.write() as connection:
        owned_row(connection, experiments, project_id, experiment_id)
        job = lock_job(connection, experiment_id)
        if job is None:
            raise NotFoundError("experiment", experiment_id)
        if job.status in UNFINISHED:
            end_job(connection, job, "cancelled")
            if also:
                also(connection, experiment_id)
        elif job.status != "cancelled":
            raise ConflictError(f"Experiment {experiment_id!r} has already {job.status}, so it cannot be cancelled.")


def delete_experiment(store: Store, project_id: str, experiment_id: str, *, also: Also | None = None) -> None:
    """One that is still running is cancelled."""
    with store.database.write() as connection:
        owned_row(connection, experiments, project_id, experiment_id)
        delete_job(connection, experiment_id)
        stored = select(result_tables.c.blob_id).where(result_tables.c.experiment_id == experiment_id)
        blobs.discard(connection, connection.scalars(stored).all())
        delete_unneeded(connection, experiments, project_id, experiment_id)
        if also:
            also(connection, experiment_id)
