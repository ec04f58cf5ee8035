"""How soon the command answers, the service is ready, and a tiny experiment returns. Kernels are already compiled.

python -m benchmarks.cold_start
"""

import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.harness import CORES, experiment_seconds, seconds, service
from benchmarks.latency import SEARCH
from panelsift.simulation import simulate_study
from tests.harness.processes import wait_for
from tests.harness.stack import PANELSIFT, Stack

TINY = SEARCH | {"candidates": {"count": 8}, "panel_size": 2}


def answers(stack: Stack, path: str) -> bool:
    with suppress(httpx.TransportError):
        return stack.http.get(path).is_success
    return False


def main() -> None:
    helped = seconds(lambda: subprocess.run([PANELSIFT, "--help"], check=True, capture_output=True), 9)
    print(f"panelsift --help: {helped:.3f} s")

    study = simulate_study(n_features=50)
    with service() as stack:
        warm, _ = experiment_seconds(stack, TINY | {"dataset_id": stack.upload(study)}, repeats=9)
    print(f"A tiny search on a warm service: {warm:.3f} s")

    with TemporaryDirectory() as folder:
        stack = Stack("embedded", Path(folder), {}, toy_kind=False)
        try:
            began = time.perf_counter()
            stack.start_api(CORES)
            for path in ("/healthz", "/readyz"):
                wait_for(lambda path=path: answers(stack, path))
                print(f"panelsift serve, from an empty data folder to {path}: {time.perf_counter() - began:.2f} s")
            first = seconds(lambda: stack.result(stack.submit(TINY | {"dataset_id": stack.upload(study)})))
            print(f"Its first upload and tiny search: {first:.2f} s")
        finally:
            stack.kill()


if __name__ == "__main__":
    main()
