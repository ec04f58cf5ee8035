"""A kind of experiment whose shards sleep, crash or fail on request, and whose right answer is known."""

import hashlib
import os
import signal
import time
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from panelsift.base.errors import InputError
from panelsift.base.table import Table
from panelsift.experiments import registry
from panelsift.experiments.kind import Kind, Output, Plan, Result, Spec


class ToySpec(Spec):
    kind: Literal["toy"] = "toy"
    dataset_id: str
    shards: int = 1
    seconds: float = 0
    output_bytes: int = 64
    # What goes wrong in the first shard. With a `marker` file, only on the attempt that makes the file.
    trouble: Literal["crash", "raise", "refuse", "hang"] | None = None
    marker: str | None = None
    # Planning waits until this file exists, having made one of its name and ".reached", and may then refuse.
    gate: str | None = None
    unplannable: bool = False
    memory_bytes: int = 0
    # What the plan says of a shard, where that is not `seconds`.
    claimed_seconds: float | None = None
    test_samples: list[str] = Field(default_factory=list)


class ToyResult(Result):
    kind: Literal["toy"] = "toy"
    digest: str
    test_looks: int = 0


def _output(spec, number):
    return np.frombuffer(np.random.default_rng([spec.seed, number]).bytes(spec.output_bytes), dtype=np.uint8)


def right_digest(spec):
    """Any output that is missing, repeated, out of order or damaged changes it."""
    spec = ToySpec(**spec)
    return _digest(_output(spec, number) for number in range(spec.shards))


def _digest(outputs):
    digest = hashlib.sha256()
    for output in outputs:
        digest.update(output)
    return digest.hexdigest()


def plan(spec, inputs):
    if spec.gate:
        Path(f"{spec.gate}.reached").write_text(str(os.getpid()))
        while not Path(spec.gate).exists():
            time.sleep(0.02)
    if spec.unplannable:
        raise InputError("There is no column 'X'.", code="unknown_name", field="label.column")
    shards = [{"number": number} for number in range(spec.shards)]
    seconds = spec.seconds if spec.claimed_seconds is None else spec.claimed_seconds
    return Plan(spec, shards, spec.shards, spec.shards * seconds, memory_bytes=spec.memory_bytes)


def run(plan, inputs, shard):
    spec = plan.spec
    if spec.trouble and shard["number"] == 0 and not (spec.marker and Path(spec.marker).exists()):
        if spec.marker:
            Path(spec.marker).write_text(str(os.getpid()))
        if spec.trouble == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if spec.trouble == "hang":
            time.sleep(3600)
        raise (
            InputError("Feature 'X' is constant.") if spec.trouble == "refuse" else ZeroDivisionError(f"of {17285 / 2}")
        )
    time.sleep(spec.seconds)
    return {"output": _output(spec, shard["number"])}


def combine(plan, inputs, outputs):
    result = ToyResult(digest=_digest(arrays["output"] for arrays in outputs))
    table = Table({"repeat": np.arange(plan.spec.shards)})
    return Output(result, {"splits": table}, test_samples=plan.spec.test_samples)


KIND = Kind(ToySpec, ToyResult, plan, run, combine)


def extended_registry():
    """What the registry's names would hold if it listed this kind."""
    kinds = registry.KINDS | {"toy": KIND}

    def union(part):
        return Annotated[reduce(or_, [getattr(kind, part) for kind in kinds.values()]), Field(discriminator="kind")]

    return {"KINDS": kinds, "AnySpec": union("spec"), "AnyResult": union("result")}
