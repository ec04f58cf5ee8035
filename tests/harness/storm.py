"""Runs jobs under a seeded series of faults, then compares each with what an undisturbed run gives."""

import hashlib
import json
import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import httpx
from sqlalchemy import func, select

from panelsift.simulation import simulate_study
from panelsift_store import tables
from panelsift_store.claims import running_claims
from panelsift_store.datasets import add_dataset, pack_dataset
from tests.harness.faults import faults_of
from tests.harness.processes import wait_for
from tests.harness.receiver import webhook_receiver
from tests.harness.stack import running_stack
from tests.harness.toy import right_digest


@dataclass
class Tally:
    faults: Counter = field(default_factory=Counter)
    n_right: int = 0
    n_retries: int = 0
    problems: list = field(default_factory=list)


def weather(name, n_jobs, n_faults, seed=0):
    """Three slots in two workers, with a short lease so that many faults fit in little time."""
    settings = {"lease_seconds": 2, "webhook_retry_seconds": 0.1, "worker_nice": 0}
    with running_stack(name, 2, toy_kind=True, **settings) as stack, webhook_receiver() as receiver:
        stack.start_worker(1)
        return Storm(stack, receiver, random.Random(seed)).run(n_jobs, n_faults)


class Storm:
    def __init__(self, stack, receiver, rng):
        self.stack, self.receiver, self.rng, self.tally = stack, receiver, rng, Tally()
        self.dataset_id = stack.upload(simulate_study())
        # Too large for the API to plan, so that the faults strike planning too.
        self.large_id = add_dataset(stack.store(), "default", pack_dataset(simulate_study({"A": 500}, n_features=2000)))
        self.expected = {}
        self.doomed = []
        self.n_accepted = 0
        events = ["experiment.succeeded", "experiment.failed", "experiment.cancelled"]
        self.call("POST", "/v1/webhooks", json={"url": receiver.url, "events": events}).raise_for_status()

    def run(self, n_jobs, n_faults):
        searches = [(spec, self.answer(self.finished(self.submit(spec)))) for spec in self.searches()]
        faults = [*faults_of(self.stack), self.crashing_shard, self.cancel_race, self.delete_race]
        series = [fault for _ in range(n_faults) for fault in self.rng.sample(faults, len(faults))][:n_faults]
        for number, fault in enumerate(series, start=1):
            while len(self.expected) < n_jobs * number / n_faults:
                spec, answer = self.rng.choice(searches) if len(self.expected) % 3 == 2 else self.toy()
                self.expected[self.submit(spec)] = answer
            self.wait_for_work()
            fault(self.stack, self.rng)
            self.tally.faults[fault.__name__] += 1
        self.check()
        return self.tally

    def call(self, method, path, **options):
        """Retries as a LIMS would."""

        def answered():
            try:
                answer = self.stack.http.request(method, path, **options)
            except httpx.TransportError:
                return None
            if answer.status_code == 500:
                self.tally.problems.append(f"{method} {path} gave a 500")
            return None if answer.is_server_error else answer

        return wait_for(answered, f"an answer to {method} {path}")

    def submit(self, spec):
        self.n_accepted += 1
        key = {"Idempotency-Key": f"job-{self.n_accepted}"}
        return self.call("POST", "/v1/experiments", json=spec, headers=key).raise_for_status().json()["id"]

    def toy(self, **fields):
        spec = {"kind": "toy", "seed": self.rng.randrange(2**32), "seconds": 0.2}
        # Most claim too much time for the quick slots, which would finish them before a fault could strike.
        spec |= {"dataset_id": self.rng.choice([self.dataset_id, self.large_id]), "claimed_seconds": 1}
        spec |= {"shards": self.rng.randint(2, 16), "output_bytes": self.rng.choice([64, 64, 64, 2_500_000]), **fields}
        return spec, right_digest(spec)

    def searches(self):
        search = {
            "kind": "panel_search",
            "dataset_id": self.dataset_id,
            "label": {"column": "diagnosis", "positive": "cancer"},
            "split": {"column": "study", "train": ["A"], "validation": ["C"], "test": ["B"]},
            "candidates": {"count": 16},
        }
        return [search | {"classifier": {"name": name}, "seed": 1} for name in ("lda", "neural_net")]

    def wait_for_work(self):
        """So that the fault strikes a shard in progress, where there is any work left."""
        deadline = time.monotonic() + 0.5
        while not running_claims(self.stack.store()) and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(self.rng.uniform(0, 0.3))

    def crashing_shard(self, *_):
        self.doomed.append(self.submit(self.toy(trouble="crash", shards=1)[0]))

    def cancel_race(self, *_):
        for _ in range(5):
            experiment_id, answer = self.nearly_finished()
            refused = self.call("POST", f"/v1/experiments/{experiment_id}/cancel").status_code == 409
            experiment = self.finished(experiment_id)
            found = self.answer(experiment) if refused else experiment["status"]
            if found != (answer if refused else "cancelled"):
                self.tally.problems.append(f"{experiment_id} ended wrongly after a cancel: {experiment}")

    def delete_race(self, *_):
        for _ in range(5):
            path = f"/v1/experiments/{self.nearly_finished()[0]}"
            if (self.call("DELETE", path).status_code, self.call("GET", path).status_code) != (204, 404):
                self.tally.problems.append(f"{path} was not deleted")

    def nearly_finished(self):
        spec, answer = self.toy(shards=1, seconds=0.02, output_bytes=64)
        experiment_id = self.submit(spec)
        time.sleep(self.rng.uniform(0, 0.12))
        return experiment_id, answer

    def finished(self, experiment_id):
        def ended():
            experiment = self.call("GET", f"/v1/experiments/{experiment_id}?wait=10").raise_for_status().json()
            return experiment["finished_at"] and experiment

        return wait_for(ended, f"{experiment_id} to end", seconds=300)

    def answer(self, experiment):
        if experiment["status"] != "succeeded":
            return experiment["error"]
        path = f"/v1/experiments/{experiment['id']}"
        result = self.call("GET", f"{path}/result").json()
        if experiment["kind"] == "toy":
            return result["digest"]
        # These two rightly depend on what else the project has run.
        del result["test_looks"]
        result["warnings"] = [warning for warning in result["warnings"] if warning["code"] != "test_set_reused"]
        return result, hashlib.sha256(self.call("GET", f"{path}/panels?format=csv").raise_for_status().content).digest()

    def check(self):
        problems = self.tally.problems
        for experiment_id, answer in self.expected.items():
            if self.answer(experiment := self.finished(experiment_id)) == answer:
                self.tally.n_right += 1
            else:
                problems.append(f"{experiment_id} differs: {experiment['status']}, {experiment['error']}")
        for experiment_id in self.doomed:
            if "failed 5 times" not in (self.finished(experiment_id)["error"] or ""):
                problems.append(f"{experiment_id} always crashes, but did not fail clearly")

        def messages():
            ids = defaultdict(set)
            for headers, body in list(self.receiver.requests):
                ids[json.loads(body)["data"]["id"]].add(headers["webhook-id"])
            return len(ids) >= self.n_accepted and ids

        if any(len(ids) > 1 for ids in wait_for(messages, "a webhook for every job").values()):
            problems.append("A job was announced twice")
        n_ended = self.scalar(select(func.sum(tables.totals.c.jobs)))
        if n_ended != self.n_accepted:
            problems.append(f"{self.n_accepted} jobs were accepted, and {n_ended} counted")
        self.tally.n_retries = self.scalar(select(func.sum(tables.totals.c.retries)))
        chunk_of = tables.chunks.c.blob_id
        known = [table.c.blob_id for table in (tables.datasets, tables.result_tables, tables.loose_blobs)]
        if n_stray := self.scalar(select(func.count()).where(*(chunk_of.not_in(select(column)) for column in known))):
            problems.append(f"{n_stray} chunks would never be deleted")

    def scalar(self, query):
        with self.stack.store().database.read() as connection:
            return connection.scalar(query)
