"""Runs any kind. The service and the library go through these same functions, and so give the same numbers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError
from panelsift.data.dataset import Dataset
from panelsift.experiments.kind import Inputs, Outcome, Plan, Provenance, Result, Spec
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
    return replace(plan, memory_bytes=plan.memory_bytes or 3 * inputs.dataset.values.nbytes)


def run_shard(plan: Plan[Any], inputs: Inputs, number: int) -> Arrays:
    return KINDS[plan.spec.kind].run(plan, inputs, plan.shards[number])


def combine_shards(plan: Plan[Any], inputs: Inputs, outputs: Iterable[Arrays]) -> Outcome[Any]:
    outcome = KINDS[plan.spec.kind].combine(plan, inputs, outputs)
    provenance = Provenance(versions=_versions(), dataset_sha256=inputs.dataset.sha256, seed=plan.spec.seed)
    additions = {"warnings": [*outcome.result.warnings, *plan.warnings], "provenance": provenance}
    return replace(outcome, result=outcome.result.model_copy(update=additions))


def lock(
    spec: Spec,
    result: Result,
    panels: Sequence[Model],
    load_dataset: Callable[[], Dataset],
    *,
    rank: int | None = None,
    cell: int | None = None,
) -> Model:
    """A reported panel as it was tested, from `Outcome.models`; or a cell or cascade refitted on all samples."""
    if refit := KINDS[spec.kind].refit:
        if rank is not None:
            raise InputError(f"`rank` chooses among the panels of a search, and this is a {spec.kind}.")
        return refit(spec, result, load_dataset(), cell)
    if not panels:
        raise InputError(f"A {spec.kind} fits no model, so there is none to lock.")
    rank = 1 if rank is None else rank
    if cell is not None or not 1 <= rank <= len(panels):
        raise InputError(f"Give the `rank` of a reported panel, from 1 to {len(panels)}; `report_top` sets how many.")
    return panels[rank - 1]


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("panelsift", "numba", "numpy", "scikit-learn", "scipy")}
