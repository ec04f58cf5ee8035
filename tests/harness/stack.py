"""The service as an operator runs it."""

import io
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import numpy as np

from panelsift_store.capacity import live_slots
from panelsift_store.settings import Settings
from panelsift_store.store import Store
from tests.harness.processes import Program, free_port, wait_for
from tests.harness.servers import private_postgres, private_redis

STACKS = ["embedded", "production"]
PANELSIFT = Path(sys.executable).with_name("panelsift")


class Stack:
    """`embedded` is `panelsift serve` alone. `production` adds PostgreSQL, Redis and `panelsift worker`."""

    def __init__(self, name, folder, settings, toy_kind):
        self.name, self.folder = name, folder
        self.port, self.key = free_port(), f"psk_{secrets.token_urlsafe(32)}"
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = {"data_dir": folder / "data", "api_key": self.key, "webhook_hosts": "127.0.0.1", **settings}
        self.api = self.redis = self.postgres = None
        self.workers = []
        headers = {"Authorization": f"Bearer {self.key}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)
        self._toy_kind = toy_kind
        self._store = None

    def environment(self, **settings):
        variables = {name: value for name, value in os.environ.items() if not name.startswith("PANELSIFT_")}
        variables |= {f"PANELSIFT_{name.upper()}": str(value) for name, value in (self.settings | settings).items()}
        if self._toy_kind:
            here = Path(__file__).parent
            inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
            variables["PYTHONPATH"] = os.pathsep.join(
                [str(here / "site"), str(here.parents[1]), *filter(None, inherited)]
            )
            variables["OPENBLAS_NUM_THREADS"] = "1"  # the toy kind imports NumPy before panelsift can say so
        return variables

    def run(self, *arguments, **settings):
        """The standard output of a `panelsift` command that has the server's settings."""
        command = [PANELSIFT, *map(str, arguments)]
        done = subprocess.run(command, env=self.environment(**settings), capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def store(self):
        """For looking behind the API."""
        self._store = self._store or Store(Settings(**({"database_url": None, "broker_url": None} | self.settings)))
        return self._store

    def _program(self, name, *arguments, **settings):
        temporary = self.folder / name / "tmp"
        temporary.mkdir(parents=True, exist_ok=True)
        environment = self.environment(**settings) | {"TMPDIR": str(temporary)}
        return Program([PANELSIFT, *arguments], self.folder / name / "log", env=environment, cwd=temporary).start()

    def start_api(self, slots, **settings):
        self.api = self._program("api", "serve", "--port", self.port, "--workers", slots, **settings)

    def start_worker(self, slots, **settings):
        name = f"worker{len(self.workers)}"
        if self.name == "production":  # nothing but the database and the broker is shared
            settings = {"data_dir": self.folder / name / "data", **settings}
        self.workers.append(self._program(name, "worker", "--concurrency", slots, **settings))
        return self.workers[-1]

    def wait_until_ready(self, slots):
        def is_ready():
            try:
                if self.http.get("/healthz").is_error:
                    return False
            except httpx.TransportError:
                return False
            return self.live_slots() >= slots

        self.api.wait_until(is_ready)

    def live_slots(self):
        return live_slots(self.store())

    def worker_processes(self):
        """The parents of the slots."""
        own = self.api.process.children() if self.api.is_running else []
        return own + [worker.process for worker in self.workers if worker.is_running]

    def slot_processes(self):
        return [slot for worker in self.worker_processes() for slot in worker.children()]

    def logs(self):
        return "".join(log.read_text() for log in sorted(self.folder.glob("*/log")))

    def upload(self, dataset):
        """Send a `Dataset` as a CSV file, and give its id."""
        table = io.StringIO()
        print("sample", *dataset.annotations, *dataset.features, sep=",", file=table)
        for row, sample in enumerate(dataset.samples):
            cells = ["" if np.isnan(value) else repr(value) for value in dataset.values[row].tolist()]
            print(sample, *(column[row] for column in dataset.annotations.values()), *cells, sep=",", file=table)
        answer = self.http.post("/v1/datasets", files={"file": ("study.csv", table.getvalue().encode())})
        assert answer.is_success, answer.text
        dataset = self.http.get(f"/v1/datasets/{answer.json()['id']}", params={"wait": 60}).json()
        assert dataset["status"] == "ready", dataset
        return dataset["id"]

    def submit(self, spec):
        answer = self.http.post("/v1/experiments", json=spec)
        assert answer.status_code == 202, answer.text
        return answer.json()["id"]

    def wait(self, experiment_id):
        """The experiment, once it has ended."""

        def ended():
            experiment = (
                self.http.get(f"/v1/experiments/{experiment_id}", params={"wait": 30}).raise_for_status().json()
            )
            return experiment["status"] not in ("queued", "running") and experiment

        return wait_for(ended, f"experiment {experiment_id} to end", seconds=300)

    def result(self, experiment_id):
        experiment = self.wait(experiment_id)
        assert experiment["status"] == "succeeded", experiment["error"]
        return self.http.get(f"/v1/experiments/{experiment_id}/result").raise_for_status().json()

    def start(self, slots):
        self.start_api(slots if self.name == "embedded" else 0)
        if self.name == "production" and slots:
            self.start_worker(slots)
        self.wait_until_ready(slots)

    def kill(self):
        """Every `panelsift` process, at once. `start` brings the service back, with whatever `settings` then hold."""
        for program in filter(None, [*self.workers, self.api]):
            program.kill()
        self.workers.clear()
        if self._store:
            self._store.close()
            self._store = None


@contextmanager
def running_stack(name, slots=2, *, toy_kind=False, disk=None, **settings):
    """Keywords are settings in lower case: `lease_seconds=2`. `toy_kind` adds the experiment of `toy.py`.

    `disk` is a folder for the database.
    """
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="panelsift-stack-")))
        stack = Stack(name, folder, settings, toy_kind)
        if name == "production":
            stack.redis = cleanup.enter_context(private_redis())
            stack.postgres = cleanup.enter_context(private_postgres())
            stack.settings |= {"broker_url": stack.redis.url, "database_url": stack.postgres.new_database(disk=disk)}
        elif disk:
            stack.settings["data_dir"] = disk
        cleanup.callback(stack.kill)
        cleanup.callback(stack.http.close)
        stack.start(slots)
        yield stack
