"""200 jobs under 100 faults on each stack, and how soon work resumes after a worker's death."""

import sys
import time

from panelsift.simulation import simulate_study
from panelsift_store.claims import running_claims
from tests.harness.processes import wait_for
from tests.harness.stack import STACKS, running_stack
from tests.harness.storm import weather


def resume_seconds(name: str) -> tuple[float, float]:
    """With default settings: until the shard of a killed slot, then of a killed worker, is running again."""
    with running_stack(name, slots=0, toy_kind=True) as stack:
        first = stack.start_worker(1)
        stack.submit({"kind": "toy", "dataset_id": stack.upload(simulate_study()), "trouble": "hang"})

        def after(kill) -> float:
            [lost] = wait_for(lambda: running_claims(stack.store()))
            began = time.perf_counter()
            kill()
            wait_for(lambda: any(claim.token != lost.token for claim in running_claims(stack.store())))
            return time.perf_counter() - began

        slot = after(lambda: stack.slot_processes()[0].kill())
        stack.start_worker(1)
        stack.wait_until_ready(2)
        return slot, after(first.kill)


def main() -> None:
    failed = False
    for name in STACKS:
        began = time.perf_counter()
        tally = weather(name, n_jobs=200, n_faults=100)
        print(
            f"{name}: {tally.n_right} of 200 results equal the undisturbed ones, under {tally.faults.total()} faults "
            f"that cost {tally.n_retries} retries, in {time.perf_counter() - began:.0f} s"
        )
        print("  " + ", ".join(f"{fault} x{count}" for fault, count in sorted(tally.faults.items())))
        for problem in tally.problems:
            failed = True
            print(f"  PROBLEM: {problem}")
        slot, worker = resume_seconds(name)
        print(f"{name}: work resumes {slot:.1f} s after a slot dies, {worker:.1f} s after a whole worker", flush=True)
    if failed:
        sys.exit(1)


if __name__ == "__main__":
    main()
