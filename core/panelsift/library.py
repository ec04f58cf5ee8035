"""Runs an experiment in this process, through the same functions as the service."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from panelsift.base.errors import InputError
from panelsift.base.table import Table
from panelsift.data.dataset import Dataset
from panelsift.data.gene_sets import GeneSets
from panelsift.experiments.engine import combine_shards, lock, parse_spec, plan_experiment, run_shard
from panelsift.experiments.kind import Inputs, Spec
from panelsift.experiments.registry import KINDS
from panelsift.models.model import Model


@dataclass(frozen=True, eq=False)
class Experiment:
    """A finished experiment. `spec` and `result` are the pydantic models whose JSON the API returns."""

    spec: Any
    result: Any
    tables: dict[str, Table]
    models: list[Model]
    dataset: Dataset

    def lock(self, *, rank: int | None = None, cell: int | None = None) -> Model:
        return lock(self.spec, self.result, self.models, lambda: self.dataset, rank=rank, cell=cell)


def run(
    spec: Spec | Mapping[str, Any],
    dataset: Dataset | None = None,
    *,
    experiment: Experiment | None = None,
    gene_sets: GeneSets | None = None,
    model: Model | None = None,
) -> Experiment:
    """The objects passed here take the place of the ids that the spec would name, which may be left out."""
    dataset = experiment.dataset if experiment else dataset
    if dataset is None:
        raise InputError("Pass a dataset, or the experiment that this one builds on.")
    if not isinstance(spec, Spec):
        ids = {"dataset_id": not experiment, "experiment_id": experiment, "gene_sets_id": gene_sets, "model_id": model}
        known = KINDS[spec["kind"]].spec.model_fields if spec.get("kind") in KINDS else {}
        spec = parse_spec({name: "local" for name, given in ids.items() if given and name in known} | dict(spec))
    parent_spec, parent_result = (experiment.spec, experiment.result) if experiment else (None, None)
    inputs = Inputs(dataset, parent_spec, parent_result, gene_sets, model)
    # As in a worker: the number of BLAS threads changes the last digits, and small products are faster on one.
    with threadpool_limits(1):
        plan = plan_experiment(spec, inputs)
        outputs = (run_shard(plan, inputs, number) for number in range(len(plan.shards)))
        outcome = combine_shards(plan, inputs, outputs)
    return Experiment(plan.spec, outcome.result, outcome.tables, outcome.models, dataset)
