"""Turns the ids in a spec into what they refer to, within one project."""

from typing import Any

from panelsift.base.errors import InputError
from panelsift.data.gene_sets import GeneSets
from panelsift.experiments.engine import parse_result, parse_spec
from panelsift.experiments.kind import Inputs, Spec
from panelsift_store.database import owned_row
from panelsift_store.datasets import load_dataset
from panelsift_store.experiments import get_experiment
from panelsift_store.models import load_model
from panelsift_store.results import load_result
from panelsift_store.store import Store
from panelsift_store.tables import gene_sets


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
    if dataset_id is None:
        raise InputError("The spec names no data. Give a `dataset_id` or an `experiment_id`.")
    return Inputs(load_dataset(store, project_id, dataset_id), **found)
