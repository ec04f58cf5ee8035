"""A biobank of 50,000 x 3,000 from upload to predictions, while another project runs one tiny search after another.

python -m benchmarks.large_study [embedded] [production] [--samples N]
"""

import argparse
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import psutil

from benchmarks.harness import seconds, service
from panelsift_client import Client, resource_path
from tests.harness.processes import peak_megabytes
from tests.harness.stack import STACKS, Stack
from tests.service.helpers import LABEL, Project

N_FEATURES, ROWS_AT_ONCE = 3000, 2500


def write_study(path: Path, n_samples: int) -> None:
    """Log intensities to four decimals, of which five tell the classes apart."""
    rng, names = np.random.default_rng(0), [f"P{number:04}" for number in range(N_FEATURES)]
    with path.open("wb") as file:
        for start in range(0, n_samples, ROWS_AT_ONCE):
            rows = range(start, min(start + ROWS_AT_ONCE, n_samples))
            is_ill = rng.random(len(rows)) < 0.3
            values = rng.normal(12, 1, (len(rows), N_FEATURES))
            values[:, :5] += 0.5 * is_ill[:, None]
            known = {"sample": [f"S{row}" for row in rows], "diagnosis": np.where(is_ill, "cancer", "healthy")}
            table = pl.DataFrame(known).hstack(pl.DataFrame(values, schema=names, orient="row"))
            table.write_csv(file, include_header=not start, float_precision=4)


class Neighbour:
    """The other project. It also watches the slots' memory, since a slot may be replaced."""

    def __init__(self, stack: Stack) -> None:
        self._stack, self._project = stack, Project(stack)
        self.times: list[float] = []
        self.slot_megabytes = 0.0
        for _ in range(5):  # compiles, if need be
            self._search()

    def _search(self) -> None:
        self._project.finish(self._project.spec())

    @contextmanager
    def searching(self) -> Iterator[list[float]]:
        """Gives the times from submit to result."""
        done, times = threading.Event(), []

        def repeat() -> None:
            while not times or not done.wait(0.5):
                times.append(seconds(self._search))
                with suppress(OSError, ValueError, psutil.Error):
                    self.slot_megabytes = max(self.slot_megabytes, *map(peak_megabytes, self._stack.slot_processes()))

        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(repeat)
            try:
                yield times
            finally:
                done.set()
            running.result()
        self.times += times


def carry_through(stack: Stack, file: Path) -> None:
    neighbour, client = Neighbour(stack), Client(stack.url, stack.key, timeout=3600, retries=0)

    def step(what: str, action: Callable[[], Any]) -> Any:
        with neighbour.searching() as times:
            began = time.perf_counter()
            outcome = action()
            elapsed = time.perf_counter() - began
        memory = f"API {peak_megabytes(stack.api.process):,.0f} MB, a slot {neighbour.slot_megabytes:,.0f} MB"
        print(f"  {what}: {elapsed:.1f} s; tiny jobs at worst {max(times):.2f} s; peaks so far: {memory}", flush=True)
        return outcome

    def get(path: str) -> int:
        with stack.http.stream("GET", path, timeout=3600) as answer:
            return sum(map(len, answer.raise_for_status().iter_bytes()))

    def audit_twice() -> None:
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(get, [f"{dataset}/audit?label=diagnosis"] * 2))

    dataset_id = step("upload and read", lambda: client.upload(file)["id"])
    dataset, spec = (
        resource_path("datasets", dataset_id),
        {"kind": "panel_search", "dataset_id": dataset_id, "label": LABEL},
    )
    step("one feature", lambda: get(f"{dataset}/features?limit=1"))
    step("two audits at once", audit_twice)
    step("dry run", lambda: client.dry_run(spec))
    experiment_id = step("submit", lambda: client.submit(spec)["id"])
    step("the default search", lambda: client.wait(experiment_id))
    step("report", lambda: get(resource_path("experiments", experiment_id, "report")))
    model_id = step("lock", lambda: client.lock(experiment_id)["id"])
    step("predict every sample", lambda: client.predict_dataset(model_id, dataset_id))
    step("the matrix as CSV", lambda: get(f"{dataset}/matrix"))
    times = neighbour.times
    print(f"  {len(times):,} tiny jobs: median {statistics.median(times):.2f} s, at worst {max(times):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("stacks", nargs="*", default=STACKS)
    parser.add_argument("--samples", type=int, default=50_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_study(file := Path(folder, "biobank.csv"), arguments.samples)
        for name in arguments.stacks:
            print(f"{arguments.samples:,} x {N_FEATURES:,} ({file.stat().st_size / 1e6:,.0f} MB), {name}:", flush=True)
            with service(name) as stack:
                carry_through(stack, file)


if __name__ == "__main__":
    main()
