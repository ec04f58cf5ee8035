"""What the benchmarks share: a warm service, timing from submit to stored result, and peers in their own process."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tests.harness import processes
from tests.harness.stack import Stack, running_stack

CORES = os.process_cpu_count() if sys.version_info >= (3, 13) else os.cpu_count()


def service(stack: str = "embedded", slots: int | None = None, **settings: Any) -> Any:
    """A context manager for a real service, with a worker slot on every core."""
    return running_stack(stack, slots or CORES, **settings)


def reference_data() -> Path:
    if not (folder := os.environ.get("PANELSIFT_REFERENCE_DATA")):
        sys.exit("Set PANELSIFT_REFERENCE_DATA to the folder of public datasets.")
    return Path(folder)


def seconds(action: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def experiment_seconds(stack: Stack, spec: dict[str, Any], repeats: int = 3) -> tuple[float, str]:
    """The median time from submit to stored result, after one run to warm up, and the last experiment's id."""
    submitted = [stack.submit(spec)]
    stack.result(submitted[0])

    def once() -> None:
        submitted.append(stack.submit(spec))
        assert stack.wait(submitted[-1])["status"] == "succeeded"

    return seconds(once, repeats), submitted[-1]


def peak_megabytes(stack: Stack) -> float:
    """The most memory that any worker slot has held. Linux only."""
    return max(map(processes.peak_megabytes, stack.slot_processes()))


def peer_seconds(script: str, *arguments: object) -> float:
    """Run a script of `peers/`, which has every core and prints its wall seconds last."""
    command = [sys.executable, Path(__file__).parent / "peers" / script, *map(str, arguments)]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])


def show_ratio(workload: str, ours: float, peer: str, theirs: float) -> None:
    print(f"{workload}: {ours:.3g} s; {peer}: {theirs:.4g} s; {theirs / ours:,.1f}x", flush=True)
