"""Repeats another experiment's whole procedure on permuted labels."""

from collections.abc import Iterable
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field
from pydantic_core import to_jsonable_python

from panelsift.base.arrays import Arrays, json_array, json_value
from panelsift.base.errors import InputError, LimitError, quoted
from panelsift.base.randomness import stream
from panelsift.base.schema import Finding, Floats, Schema
from panelsift.base.shards import Shard, ranges
from panelsift.experiments import cascade, cross_validation, panel_search
from panelsift.experiments.kind import AnyKind, Inputs, Kind, Null, Output, Plan, Result, Spec
from panelsift.learners import AnyClassifier

# Keeps a result small enough to be one JSON document.
MAX_NULL_VALUES = 2_000_000
# Statistics that differ by rounding alone are ties, and a tie counts against the observed value.
TIE = 1e-10
_KINDS: list[AnyKind] = [panel_search.KIND, cross_validation.KIND, cascade.KIND]
_PERMUTABLE = {kind.name: kind.null for kind in _KINDS}


class PermutationTestSpec(Spec):
    kind: Literal["permutation_test"] = "permutation_test"
    experiment_id: str
    permutations: int = Field(1000, ge=1, le=100_000)


class NullDistribution(Schema):
    median: float
    p95: float
    max: float
    values: list[float] = Field(description="In the order of the permutations, which all tests share")


class PermutationOutcome(Schema):
    statistic: str = Field(description="Larger is better")
    cell: int | None = Field(None, description="The position in the experiment's `cells`, if it has any")
    classifier: AnyClassifier | None = None
    n_features: int | None = None
    classes: list[str] | None = None
    observed: float
    p_value: float
    adjusted_p_value: float = Field(description="Against the largest statistic of all tests in each permutation")
    null: NullDistribution


class PermutationTestResult(Result):
    kind: Literal["permutation_test"] = "permutation_test"
    experiment_kind: str
    permutations: int
    tests: list[PermutationOutcome]


def plan(spec: PermutationTestSpec, inputs: Inputs) -> Plan[PermutationTestSpec]:
    null, count = _null(inputs), spec.permutations + 1
    if len(null.tests) * spec.permutations > MAX_NULL_VALUES:
        raise LimitError(
            f"{len(null.tests):,} cells allow at most {MAX_NULL_VALUES // len(null.tests):,} permutations. "
            "Lower `permutations`, or test an experiment with fewer cells.",
            field="permutations",
        )
    seconds, shared = inputs.rates.seconds(null.work), {"tests": json_array(to_jsonable_python(null.tests))}
    return Plan(
        spec, ranges(count, seconds), count * null.n_fits, count * seconds, shared, memory_bytes=null.memory_bytes
    )


def run(plan: Plan[PermutationTestSpec], inputs: Inputs, shard: Shard) -> Arrays:
    """Number 0 is the study as it is."""
    null, numbers = plan.set_up(lambda: _null(inputs)), range(shard["start"], shard["stop"])
    draws = (partial(stream, plan.spec.seed, "permutation", number) if number else None for number in numbers)
    return {"statistics": np.array([null.statistics(draw) for draw in draws])}


def combine(
    plan: Plan[PermutationTestSpec], inputs: Inputs, outputs: Iterable[Arrays]
) -> Output[PermutationTestResult]:
    statistics = np.concatenate([output["statistics"] for output in outputs])
    observed, null = statistics[0], statistics[1:]
    largest = null.max(axis=1)
    tests = [
        PermutationOutcome(
            **test,
            observed=value,
            p_value=_p_value(value, values),
            adjusted_p_value=_p_value(value, largest),
            null=NullDistribution(
                median=np.median(values), p95=np.quantile(values, 0.95), max=values.max(), values=values.tolist()
            ),
        )
        for test, value, values in zip(json_value(plan.shared["tests"]), observed, null.T, strict=True)
    ]
    message = (
        "Every permutation gave the observed value, so this test could not have found anything. Labels are only "
        "exchanged within a batch or cohort: check that those hold more than one class."
    )
    unmoved = len(null) >= 10 and bool((null == observed).all())
    return Output(
        PermutationTestResult(
            experiment_kind=inputs.parent_spec.kind if inputs.parent_spec else "",
            permutations=len(null),
            tests=tests,
            warnings=[Finding(code="nothing_to_permute", message=message)] if unmoved else [],
        )
    )


def _p_value(observed: float, null: Floats) -> float:
    """The true labels count as one of the permutations, so p is never zero."""
    return float(((null >= observed - TIE * abs(observed)).sum() + 1) / (len(null) + 1))


def _null(inputs: Inputs) -> Null:
    parent = inputs.parent_spec
    if parent is None or (null := _PERMUTABLE.get(parent.kind)) is None:
        message = f"A permutation test repeats an experiment of one of these kinds: {quoted(_PERMUTABLE)}. Give its id."
        raise InputError(message, field="experiment_id")
    return null(parent, inputs.dataset)


KIND = Kind(PermutationTestSpec, PermutationTestResult, plan, run, combine)
