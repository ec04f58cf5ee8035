"""On PostgreSQL and Redis: what a second worker gains, what a shard costs, and whether 64 slots stay busy."""

import time
from contextlib import suppress

import numpy as np
import psutil

from benchmarks.harness import experiment_seconds, service
from benchmarks.responsiveness import search
from panelsift.base.shards import SHARD_SECONDS
from panelsift.simulation import simulate_study
from tests.harness.processes import Program
from tests.harness.stack import Stack


def cpu_seconds(program: Program) -> float:
    """With its children, living and ended."""
    total = 0.0
    for process in program.family():
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def second_worker(stack: Stack, dataset_id: str, rounds: int = 7) -> None:
    """One and two take turns, since a shared machine's speed drifts."""
    spec, times = search(dataset_id, 32, 5, "neural_net"), []
    for _ in range(rounds):
        second = stack.start_worker(1)
        stack.wait_until_ready(2)
        two = experiment_seconds(stack, spec, repeats=1)[0]
        second.process.terminate()
        second.process.wait()
        times.append((experiment_seconds(stack, spec, repeats=1)[0], two))
    one, two = np.median(times, axis=0)
    spread = "{:.2f}x to {:.2f}x".format(*np.percentile([alone / both for alone, both in times], [0, 100]))
    print(f"The network search: {one:.2f} s on one worker, {two:.2f} s on two; {one / two:.2f}x ({spread})", flush=True)


def shard_cost(stack: Stack, dataset_id: str, n_shards: int = 2000) -> None:
    """One slot, and shards that compute nothing and store 1 kB."""
    programs = {"the worker": stack.workers[0], "PostgreSQL": stack.postgres, "Redis": stack.redis}
    before = {name: cpu_seconds(program) for name, program in programs.items()}
    began = time.perf_counter()
    stack.result(stack.submit({"kind": "toy", "dataset_id": dataset_id, "shards": n_shards, "output_bytes": 1000}))
    elapsed = (time.perf_counter() - began) / n_shards
    each = {name: (cpu_seconds(program) - before[name]) / n_shards for name, program in programs.items()}
    shares = ", ".join(f"{cost * 1000:.2f} ms in {name}" for name, cost in each.items())
    print(f"A shard costs {elapsed * 1000:.2f} ms of wall time; of CPU time, {shares}")
    print(f"Projection: one database core keeps up with {SHARD_SECONDS / each['PostgreSQL']:,.0f} slots", flush=True)


def many_slots(stack: Stack, dataset_id: str, n_slots: int = 64, rounds: int = 40) -> None:
    stack.start_worker(n_slots - stack.live_slots())
    stack.wait_until_ready(n_slots)
    spec = {"kind": "toy", "dataset_id": dataset_id, "shards": n_slots * rounds, "seconds": SHARD_SECONDS}
    stack.result(stack.submit(spec | {"shards": n_slots * 4}))
    began = time.perf_counter()
    stack.result(stack.submit(spec))
    busy = rounds * SHARD_SECONDS / (time.perf_counter() - began)
    print(f"{n_slots} slots with shards that sleep {SHARD_SECONDS} s: {busy:.1%} busy, submit to result", flush=True)


def main() -> None:
    with service("production", slots=1, toy_kind=True) as stack:
        dataset_id = stack.upload(simulate_study())
        shard_cost(stack, dataset_id)
        second_worker(stack, dataset_id)
        many_slots(stack, dataset_id)


if __name__ == "__main__":
    main()
