"""How soon the service answers a small job, and lets go of a cancelled one."""

import statistics
import time

from benchmarks.harness import CORES, experiment_seconds, seconds, service
from panelsift.simulation import simulate_study
from panelsift_store.claims import running_claims
from tests.harness.processes import wait_for
from tests.harness.stack import STACKS, Stack


def search(dataset_id: str, n_candidates: int, size: int, classifier: str) -> dict:
    return {
        "kind": "panel_search",
        "dataset_id": dataset_id,
        "label": {"column": "diagnosis", "positive": "cancer"},
        "split": {"column": "study", "train": ["A"], "validation": ["C"], "test": ["B"]},
        "candidates": {"count": n_candidates},
        "panel_size": size,
        "classifier": {"name": classifier},
    }


def fill_slots(stack: Stack, spec: dict, n_jobs: int) -> list[str]:
    submitted = [stack.submit(spec) for _ in range(n_jobs)]
    wait_for(lambda: len(running_claims(stack.store())) == CORES)
    return submitted


def cancel_seconds(stack: Stack, submitted: list[str], dataset_id: str) -> float:
    """From the first cancel until every slot is running a new job's shard."""
    began = time.perf_counter()
    for experiment_id in submitted:
        stack.http.post(f"/v1/experiments/{experiment_id}/cancel").raise_for_status()
    [probe] = fill_slots(stack, {"kind": "toy", "dataset_id": dataset_id, "shards": CORES, "seconds": 3}, 1)
    elapsed = time.perf_counter() - began
    stack.result(probe)
    return elapsed


def main() -> None:
    for name in STACKS:
        with service(name, toy_kind=True) as stack:
            dataset_id = stack.upload(simulate_study())
            empty = {"kind": "toy", "dataset_id": dataset_id}
            tiny, large = search(dataset_id, 6, 2, "lda"), search(dataset_id, 60, 5, "neural_net")
            print(f"{name}: a job that computes nothing takes {experiment_seconds(stack, empty, 21)[0]:.3f} s")
            print(f"{name}: a tiny search takes {experiment_seconds(stack, tiny, 21)[0]:.3f} s")

            experiment_seconds(stack, search(dataset_id, 6, 5, "neural_net"), 1)  # compiles, if need be
            submitted = fill_slots(stack, large, 10)
            times = [seconds(lambda spec=tiny: stack.result(stack.submit(spec))) for _ in range(10)]
            usual, worst = statistics.median(times), max(times)
            print(f"{name}: behind ten large searches it takes {usual:.2f} s, at worst {worst:.2f} s")
            print(f"{name}: cancelling them frees every slot in {cancel_seconds(stack, submitted, dataset_id):.2f} s")

            submitted = fill_slots(stack, empty | {"shards": CORES, "seconds": 3600}, 1)
            endless = cancel_seconds(stack, submitted, dataset_id)
            print(f"{name}: cancelling shards of an hour frees every slot in {endless:.2f} s", flush=True)


if __name__ == "__main__":
    main()
