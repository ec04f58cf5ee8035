"""Runs an experiment in this process, through the same functions as the service."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from panelsift.base.errors import InputError
from panelsift.base.table import Table
from panelsift.data.dataset import Dataset
from panelsift.data.gene_sets import GeneSets
from panelsift.experiments.engine import combine_shards, lock, parse_spec, plan_experiment, run_shard
from panelsift.experiments.kind import Inputs, Spec
from panelsift.experiments.registry import KINDS
from panelsift.models.model import Model

if TYPE_CHECKING:
    from panelsift import reports


@dataclass(frozen=True, eq=False, kw_only=True)
class Experiment:
    """A finished experiment. `spec` and `result` are the pydantic models whose JSON the API returns."""

    spec: Any
    result: Any
    tables: dict[str, Table]
    # A search's reported panels, an updated model, or the model that was evaluated.
    models: list[Model]
    dataset: Dataset
    # The experiment that it builds on is kept out of `vars`, to which the manual's reports add a `parent` themselves.
    __slots__ = ("__dict__", "_parent")

    def lock(self, *, rank: int | None = None, cell: int | None = None, baseline: str | None = None) -> Model:
        """The model of a search's stored panel (by default the first), of a baseline, of a cell, or of the whole.

        Raises `InputError` if the experiment has no such model.
        """
        wanted: dict[str, Any] = {"rank": rank, "cell": cell, "baseline": baseline}
        with threadpool_limits(1):
            return lock(
                self.spec, self.result, self.models, lambda: self.dataset, lambda: self.tables.get("panels"), **wanted
            )

    def save_report(self, path: str | Path, *, gene_sets: GeneSets | None = None) -> None:
        """Write the report to `path`, as one HTML page that opens with no network.

        The id map of `gene_sets` gives gene symbols to a dataset that has none.
        """
        from panelsift.reports import render_report

        Path(path).write_text(render_report(replace(self._for_report(), gene_sets=gene_sets)), encoding="utf-8")

    def _for_report(self) -> "reports.Experiment":
        from panelsift import reports

        parent = getattr(self, "_parent", None)
        return reports.Experiment(**vars(self), parent=parent and parent._for_report())


def run(
    spec: Spec | Mapping[str, Any],
    dataset: Dataset | None = None,
    *,
    experiment: Experiment | None = None,
    gene_sets: GeneSets | None = None,
    model: Model | None = None,
) -> Experiment:
    """Run the API's `spec` to its end, on one core, and return the finished experiment.

    The dataset, the experiment that this one builds on, the gene sets and the model take the place of the ids that
    the spec would name. Bad data raise `InputError`, and a malformed spec raises pydantic's `ValidationError`.
    """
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
        output = combine_shards(plan, inputs, outputs)
    models = output.models or ([model] if model else [])
    finished = Experiment(spec=plan.spec, result=output.result, tables=output.tables, models=models, dataset=dataset)
    object.__setattr__(finished, "_parent", experiment)
    return finished
