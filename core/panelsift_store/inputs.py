"""Turns the ids in a spec into what they refer to, within one project."""

import io
from collections.abc import Mapping
from functools import partial
from typing import Any

from sqlalchemy import select

from panelsift.base.errors import InputError
from panelsift.data.gene_sets import GeneSets
from panelsift.experiments.engine import parse_result, parse_spec
from panelsift.experiments.kind import Inputs, Spec
from panelsift_store.blobs import open_blob
from panelsift_store.capacity import worker_rates
from panelsift_store.choices import earlier_choices
from panelsift_store.database import owned_row
from panelsift_store.datasets import dataset_bytes, load_dataset
from panelsift_store.experiments import get_experiment
from panelsift_store.models import load_model
from panelsift_store.results import load_result, require_success
from panelsift_store.store import Store
from panelsift_store.tables import experiments, gene_sets, models

# Gene sets are stored as JSON, and this many times larger as Python objects.
_GENE_SETS_GROWTH = 8


def input_bytes(store: Store, project_id: str, spec: Mapping[str, Any]) -> int:
    """About how much `load_inputs` would load. Refuses what it would refuse."""
    dataset_id, n_bytes = spec.get("dataset_id"), 0
    if spec.get("experiment_id") is not None:
        dataset_id = require_success(store, project_id, spec["experiment_id"]).dataset_id
    if spec.get("gene_sets_id") is not None:
        with store.database.read() as connection:
            blob_id = owned_row(connection, gene_sets, project_id, spec["gene_sets_id"]).blob_id
        n_bytes = _GENE_SETS_GROWTH * open_blob(store.database, blob_id).seek(0, io.SEEK_END)
    if spec.get("model_id") is not None:
        load_model(store, project_id, spec["model_id"])
        if (origin_id := _origin_id(store, spec["model_id"])) not in (None, dataset_id):
            n_bytes += dataset_bytes(store, project_id, origin_id)
    if dataset_id is None:
        raise _no_data()
    return n_bytes + dataset_bytes(store, project_id, dataset_id)


def _no_data() -> InputError:
    return InputError("The spec names no data. Give a `dataset_id` or an `experiment_id`.", field="dataset_id")


def load_inputs(store: Store, project_id: str, spec: Spec) -> Inputs:
    found: dict[str, Any] = {}
    dataset_id = getattr(spec, "dataset_id", None)
    if (experiment_id := getattr(spec, "experiment_id", None)) is not None:
        parent = get_experiment(store, project_id, experiment_id)
        dataset_id = parent.dataset_id
        found["parent_spec"] = parse_spec(parent.spec)
        found["parent_result"] = parse_result(load_result(store, project_id, experiment_id))
    if (gene_sets_id := getattr(spec, "gene_sets_id", None)) is not None:
        with store.database.read() as connection:
            blob_id = owned_row(connection, gene_sets, project_id, gene_sets_id).blob_id
        found["gene_sets"] = store.load(blob_id, GeneSets.from_arrays)
    if (model_id := getattr(spec, "model_id", None)) is not None:
        found["model"] = load_model(store, project_id, model_id)
        if (origin_id := _origin_id(store, model_id)) not in (None, dataset_id):
            found["model_origin"] = partial(load_dataset, store, project_id, origin_id)
    if dataset_id is None:
        raise _no_data()
    choices = partial(earlier_choices, store, project_id)
    return Inputs(
        load_dataset(store, project_id, dataset_id), earlier_choices=choices, rates=worker_rates(store), **found
    )


def _origin_id(store: Store, model_id: str) -> Any:
    """The dataset that a model was made from, for as long as its experiment exists."""
    made = select(experiments.c.dataset_id).join(models, models.c.experiment_id == experiments.c.id)
    with store.database.read() as connection:
        return connection.scalar(made.where(models.c.id == model_id))
