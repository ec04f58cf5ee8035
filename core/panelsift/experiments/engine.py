"""Runs any kind. The service and the library go through these same functions, and so give the same numbers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError
from panelsift.base.table import Table
from panelsift.data.dataset import Dataset
from panelsift.experiments.headlines import headline_of
from panelsift.experiments.kind import Inputs, Output, Plan, Provenance, Result, Spec, Wanted
from panelsift.experiments.registry import KINDS, AnySpec
from panelsift.models.model import Model
from panelsift.study.design import Design

_SPECS: TypeAdapter[Spec] = TypeAdapter(AnySpec)


def parse_spec(spec: Mapping[str, Any]) -> Spec:
    return _SPECS.validate_python(spec)


def parse_result(result: Mapping[str, Any]) -> Result:
    return KINDS[result["kind"]].result.model_validate(result)


def plan_experiment(spec: Spec, inputs: Inputs) -> Plan[Any]:
    if isinstance(spec, Design):
        spec = spec.spelled_as_in(inputs.dataset)
    plan = KINDS[spec.kind].plan(spec, inputs)
    return plan if plan.memory_bytes else replace(plan, memory_bytes=2 * inputs.dataset.values.nbytes)


def run_shard(plan: Plan[Any], inputs: Inputs, number: int) -> Arrays:
    run = KINDS[plan.spec.kind].run
    assert run, "a kind that has no `run` plans no shards"
    return run(plan, inputs, plan.shards[number])


def combine_shards(plan: Plan[Any], inputs: Inputs, outputs: Iterable[Arrays]) -> Output[Any]:
    output = KINDS[plan.spec.kind].combine(plan, inputs, outputs)
    provenance = Provenance(versions=_versions(), dataset_sha256=inputs.dataset.sha256, seed=plan.spec.seed)
    additions = {"warnings": [*output.result.warnings, *plan.warnings], "provenance": provenance}
    result = output.result.model_copy(update=additions)
    return replace(output, result=result.model_copy(update={"headline": headline_of(result, plan.spec, inputs)}))


def lock(
    spec: Spec,
    result: Result,
    models: Sequence[Model],
    load_dataset: Callable[[], Dataset],
    load_panels: Callable[[], Table | None] = lambda: None,
    *,
    rank: int | None = None,
    cell: int | None = None,
    baseline: str | None = None,
) -> Model:
    """One of `Output.models` as it was tested; or another stored panel, a baseline, a cell or a cascade, refitted."""
    refit, features = KINDS[spec.kind].refit, None
    if baseline is not None and (rank, cell) != (None, None):
        raise InputError("Give one of `rank`, `cell` and `baseline`.", field="baseline")
    if models and cell is not None:
        raise InputError(f"A {spec.kind} has no cells. Give a `rank`, or neither.", field="cell")
    if models and baseline is None and 1 <= (place := 1 if rank is None else rank) <= len(models):
        return models[place - 1]
    if rank is not None:
        if (panels := load_panels()) is None:
            raise InputError(f"`rank` chooses among the panels of a search, and this is a {spec.kind}.", field="rank")
        if not 1 <= rank <= len(panels):
            raise InputError(f"Give the `rank` of a stored panel, from 1 to {len(panels):,}.", field="rank")
        features = panels.rows(slice(rank - 1, rank))[0]["features"]
    if refit is None:
        raise InputError(
            f"A {spec.kind} has no such model to lock."
            if models
            else f"A {spec.kind} fits no model, so there is none to lock."
        )
    return refit(spec, result, load_dataset(), Wanted(rank, cell, baseline, features))


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("panelsift", "numba", "numpy", "scikit-learn", "scipy")}
