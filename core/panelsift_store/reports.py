"""What a report is drawn from. A large study's is drawn once, by a worker, and stored with its result."""

from typing import Any

from sqlalchemy import select

from panelsift.base.arrays import json_array, json_value
from panelsift.experiments.engine import parse_result, parse_spec
from panelsift.reports import Experiment, render_everything
from panelsift_store import blobs
from panelsift_store.database import upsert
from panelsift_store.datasets import get_dataset, load_dataset
from panelsift_store.dependents import hold
from panelsift_store.experiments import get_experiment
from panelsift_store.gene_sets import latest_id_map
from panelsift_store.jobs import VERSION
from panelsift_store.models import load_model
from panelsift_store.results import load_reported_models, load_result, load_tables
from panelsift_store.store import Store
from panelsift_store.stored_arrays import open_arrays
from panelsift_store.tables import experiments, result_tables

# The API draws the report of a dataset up to this size, one at a time, so that no job pays for one that nobody reads.
DRAWN_ON_REQUEST_BYTES = 32 * 2**20
# Among the result's tables, and so deleted with them. A new version draws it again.
_NAME = f":report {VERSION}"


def report_job_id(experiment_id: str) -> str:
    """Of the task that an experiment's last step leaves behind."""
    return f"report_{experiment_id}"


def gather(store: Store, project_id: str, experiment_id: str) -> Experiment:
    """Loads the whole dataset."""
    result = parse_result(load_result(store, project_id, experiment_id))
    row = get_experiment(store, project_id, experiment_id)
    evaluated = [load_model(store, project_id, row.model_id)] if row.model_id else []
    return Experiment(
        id=experiment_id,
        spec=parse_spec(row.spec),
        result=result,
        dataset=load_dataset(store, project_id, row.dataset_id),
        dataset_name=get_dataset(store, project_id, row.dataset_id).name,
        tables=load_tables(store, project_id, experiment_id, ["features"]),
        models=evaluated or load_reported_models(store, project_id, experiment_id),
        gene_sets=latest_id_map(store, project_id),
        parent=gather(store, project_id, row.parent_id) if row.parent_id else None,
    )


def store_report(store: Store, project_id: str, experiment_id: str) -> None:
    parts = render_everything(gather(store, project_id, experiment_id))
    arrays = {name: json_array(part) for name, part in parts.items()}
    with blobs.stage_arrays(store.database, arrays) as blob, store.database.write() as connection:
        hold(connection, experiments, experiment_id)
        row = {"experiment_id": experiment_id, "name": _NAME, "blob_id": blob.keep(connection)}
        insert = upsert(connection, result_tables).on_conflict_do_nothing().returning(result_tables.c.name)
        if connection.scalar(insert, row) is None:  # another slot was quicker
            blobs.discard(connection, [blob.id])


def stored_report(store: Store, experiment_id: str) -> str | None:
    """The id of its blob."""
    own = (result_tables.c.experiment_id == experiment_id) & (result_tables.c.name == _NAME)
    with store.database.read() as connection:
        return connection.scalar(select(result_tables.c.blob_id).where(own))


def load_part(store: Store, blob_id: str, name: str) -> Any:
    """One of the parts that `render_everything` names."""
    return json_value(open_arrays(store.database, blob_id)[name].rows())
