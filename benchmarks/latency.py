"""Times single requests. It uses http.client, which takes little of the processor that the service needs."""

import json
import time
from http.client import HTTPConnection
from typing import Any

import numpy as np

from panelsift.simulation import simulate_study
from tests.harness.processes import wait_for
from tests.harness.stack import Stack

SEARCH = {
    "kind": "panel_search",
    "label": {"column": "diagnosis", "positive": "cancer"},
    "split": {"column": "study", "train": ["A"], "validation": ["C"], "test": ["B"]},
}


class Caller:
    """One kept-alive connection, which remembers each request's status and time."""

    def __init__(self, stack: Stack) -> None:
        self._connection = HTTPConnection("127.0.0.1", stack.port, timeout=120)
        self._headers = {"Authorization": f"Bearer {stack.key}", "Content-Type": "application/json"}
        self.statuses: list[int] = []
        self.seconds: list[float] = []

    def call(self, path: str, body: Any = None, headers: dict[str, str] | None = None) -> bytes:
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        began = time.perf_counter()
        self._connection.request(method, path, content, self._headers | (headers or {}))
        answer = self._connection.getresponse()
        received = answer.read()
        self.seconds.append(time.perf_counter() - began)
        self.statuses.append(answer.status)
        return received


def show_latency(what: str, seconds: list[float]) -> None:
    median, p95 = np.percentile(seconds, [50, 95]) * 1000
    print(f"{what}: median {median:.1f} ms, p95 {p95:.1f} ms (n = {len(seconds):,})", flush=True)


def time_requests(stack: Stack, what: str, path: str, body: Any = None, repeats: int = 200) -> None:
    """One after another, after one to warm up."""
    caller = Caller(stack)
    for _ in range(repeats + 1):
        caller.call(path, body)
        time.sleep(0.005)  # lets the workers have the cores back, as they would between real requests
    assert set(caller.statuses) == {200}, caller.statuses
    show_latency(what, caller.seconds[1:])


def occupy_workers(stack: Stack) -> str:
    """Start a search of many minutes, and return its id once every slot is at work."""
    spec = SEARCH | {"candidates": {"count": 60}, "classifier": {"name": "neural_net"}}
    experiment_id = stack.submit(spec | {"dataset_id": stack.upload(simulate_study(seed=1))})
    wait_for(lambda: stack.http.get(f"/v1/experiments/{experiment_id}").json()["progress"]["fraction"] > 0)
    return experiment_id


def release_workers(stack: Stack, experiment_id: str) -> None:
    """Fails if the search had ended, since the figures were then not taken under load."""
    stack.http.post(f"/v1/experiments/{experiment_id}/cancel").raise_for_status()
