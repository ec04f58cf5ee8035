"""The API under a crowd, with 10,000 experiments stored, and serving a full ranking.

python -m benchmarks.load [embedded] [production] [--crowd-only]
"""

import argparse
import io
import json
import random
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from benchmarks.harness import seconds, service, show_ratio
from benchmarks.latency import SEARCH, Caller, occupy_workers, release_workers, show_latency, time_requests
from panelsift.simulation import simulate_study
from panelsift_store import tables
from panelsift_store.columns import new_id
from tests.harness.stack import STACKS, Stack

POLLERS, SUBMITTERS, JOBS_EACH, STORED = 200, 50, 10, 10_000
# A short wait makes each poller ask far more often than a real client would.
WAIT_SECONDS = 2


def ranking(stack: Stack, dataset_id: str) -> str:
    experiment_id = stack.submit(SEARCH | {"dataset_id": dataset_id})
    n_panels, path = stack.result(experiment_id)["n_panels"], f"/v1/experiments/{experiment_id}/panels"
    filtered = f"{path}?contains=MARKER1&excludes=MARKER2&min_score=0.6&size=5"
    time_requests(stack, f"A filtered page of {n_panels:,} panels, {stack.name}", filtered, repeats=50)
    caller = Caller(stack)
    frame = pd.read_csv(io.BytesIO(caller.call(f"{path}?format=csv")))
    assert len(frame) == n_panels
    ours = seconds(lambda: caller.call(f"{path}?format=csv"), 3)
    show_ratio(f"Every panel as CSV, {stack.name}", ours, "pandas to_csv, in memory", seconds(frame.to_csv, 3))
    return experiment_id


def lists(stack: Stack, experiment_id: str) -> None:
    """Copies one finished experiment's rows, which is all that a list reads."""
    stored = 1
    for wanted in (100, STORED):
        copies = [new_id("exp") for _ in range(wanted - stored)]
        with stack.store().database.write() as connection:
            for table in (tables.experiments, tables.jobs):
                row = connection.execute(table.select().where(table.c.id == experiment_id)).one()._asdict()
                connection.execute(table.insert(), [row | {"id": copy} for copy in copies])
        stored = wanted
        time_lists(stack, f"{stored:,} stored")
    if not stack.store().database.is_sqlite:
        # What autovacuum does within a minute of so many new rows.
        with stack.store().database.read() as connection:
            connection.exec_driver_sql("ANALYZE")
        time_lists(stack, f"{stored:,} stored and analysed")


def time_lists(stack: Stack, state: str) -> None:
    for query in ("", "?status=succeeded&kind=panel_search", "?external_id=absent"):
        time_requests(stack, f"List{query}, {stack.name}, {state}", f"/v1/experiments{query}", repeats=50)


def crowd(stack: Stack, dataset_id: str) -> None:
    search, done = occupy_workers(stack), threading.Event()
    status = f"/v1/experiments/{search}"
    small = SEARCH | {"dataset_id": dataset_id, "candidates": {"count": 8}, "panel_size": 2}
    pollers, submitters = [Caller(stack) for _ in range(POLLERS)], [Caller(stack) for _ in range(SUBMITTERS)]
    probe = Caller(stack)

    def poll(caller: Caller, delay: float) -> None:
        time.sleep(delay)
        while not done.is_set():
            caller.call(f"{status}?wait={WAIT_SECONDS}")

    def submit(caller: Caller) -> list[str]:
        keys = ({"Idempotency-Key": uuid.uuid4().hex} for _ in range(JOBS_EACH))
        return [json.loads(caller.call("/v1/experiments", small, key)).get("id") for key in keys]

    with ThreadPoolExecutor(POLLERS + SUBMITTERS) as pool:
        delays = random.Random(0)
        polling = [pool.submit(poll, caller, delays.uniform(0, WAIT_SECONDS)) for caller in pollers]
        try:
            time.sleep(WAIT_SECONDS)
            spent = sum(stack.api.process.cpu_times()[:2])
            submitting = [pool.submit(submit, caller) for caller in submitters]
            while not all(future.done() for future in submitting):
                probe.call(status)
                time.sleep(0.02)
            spent = sum(stack.api.process.cpu_times()[:2]) - spent
        finally:
            done.set()
        submitted = [experiment_id for future in submitting for experiment_id in future.result()]
        for future in polling:
            future.result()
    release_workers(stack, search)

    print(f"{POLLERS} long-polling and {SUBMITTERS} submitting, every core busy, {stack.name}:")
    show_latency("  status", probe.seconds)
    show_latency("  long poll, past its wait", [time - WAIT_SECONDS for one in pollers for time in one.seconds])
    show_latency("  submit", [time for one in submitters for time in one.seconds])
    print(f"  the API's CPU time meanwhile: {spent:.1f} s", flush=True)
    print("  answers:", dict(Counter(code for one in (probe, *pollers, *submitters) for code in one.statuses)))
    print("  jobs:", dict(Counter(stack.wait(experiment_id)["status"] for experiment_id in filter(None, submitted))))
    print("  errors in the log:", stack.logs().count('"level": "error"'))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("stacks", nargs="*", default=STACKS)
    parser.add_argument("--crowd-only", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.stacks:
        with service(name) as stack:
            dataset_id = stack.upload(simulate_study())
            if not arguments.crowd_only:
                lists(stack, ranking(stack, dataset_id))
            crowd(stack, dataset_id)


if __name__ == "__main__":
    main()
