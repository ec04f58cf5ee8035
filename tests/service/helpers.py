"""A small study, projects of their own for tests that share a service, and a way to run the manual's examples."""

import csv
import io
import os
import re
import shutil
import subprocess
import uuid
from functools import cache, cached_property
from pathlib import Path

import httpx
import pytest

from panelsift.simulation import simulate_study
from panelsift_client import Client
from panelsift_store.keys import create_key
from tests.harness.stack import PANELSIFT

LABEL = {"column": "diagnosis", "positive": "cancer"}
SEARCH = {
    "kind": "panel_search",
    "label": LABEL,
    "split": {"column": "study", "train": ["A"], "validation": ["C"], "test": ["B"]},
    "candidates": {"count": 10},
    "panel_size": 3,
}
DIFFERENTIAL = {"kind": "differential", "label": LABEL}
GMT = b"PLANTED\tmade up\tMARKER1\tMARKER2\tMARKER3\nNOISE\tmade up\tPROT0001\tPROT0002\n"


@cache
def study():
    return simulate_study({"A": 40, "B": 30, "C": 20}, n_features=30, effect=1.2)


def study_rows(cohorts="ABC"):
    data = study()
    rows = zip(data.samples, *data.annotations.values(), *data.values.T.tolist(), strict=True)
    return [["sample", *data.annotations, *data.features], *(list(row) for row in rows if row[2] in cohorts)]


def specimen(row=0):
    return dict(zip(study().features, study().values[row].tolist(), strict=True))


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def read_csv(answer):
    assert answer.headers["content-type"].startswith("text/csv"), answer.text
    return list(csv.DictReader(io.StringIO(answer.text, newline="")))


def body(answer, status=200):
    assert answer.status_code == status, answer.text
    return answer.json()


def refusal(answer, status):
    """The detail of a well-formed problem."""
    problem = body(answer, status)
    assert answer.headers["content-type"] == "application/problem+json"
    assert problem["status"] == status and problem["title"] and problem["code"]
    return problem["detail"]


class Project:
    """Makes each thing when it is first asked for."""

    IDS = ("dataset_id", "experiment_id", "model_id", "gene_sets_id", "webhook_id")

    def __init__(self, stack):
        self.stack, self.name = stack, uuid.uuid4().hex
        self.key = self.new_key("write")
        self.http = self.http_with(self.key)

    def new_key(self, role):
        return create_key(self.stack.store(), self.name, role)

    def http_with(self, key):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.stack.url, headers=headers, timeout=120, trust_env=False)

    @cached_property
    def client(self):
        return Client(self.stack.url, self.key)

    @property
    def environment(self):
        return {"PANELSIFT_URL": self.stack.url, "PANELSIFT_API_KEY": self.key}

    def get(self, path, **params):
        return body(self.http.get(path, params=params))

    def post(self, path, request, status=201):
        return body(self.http.post(path, json=request), status)

    def upload(self, rows, **options):
        return self.http.post("/v1/datasets", files={"file": ("study.csv", as_csv(rows))}, **options)

    def finish(self, spec):
        experiment_id = self.post("/v1/experiments", spec, 202)["id"]
        while (experiment := self.get(f"/v1/experiments/{experiment_id}", wait=60))["finished_at"] is None:
            pass
        assert experiment["status"] == "succeeded", experiment["error"]
        return experiment_id

    @cached_property
    def dataset_id(self):
        return body(self.upload(study_rows()), 201)["id"]

    def spec(self, base=SEARCH, **changes):
        return {**base, "dataset_id": self.dataset_id, **changes}

    @cached_property
    def experiment_id(self):
        return self.finish(self.spec())

    @cached_property
    def model_id(self):
        return self.post("/v1/models", {"experiment_id": self.experiment_id, "rank": 1})["id"]

    @cached_property
    def gene_sets_id(self):
        return body(self.http.post("/v1/gene-sets", files={"file": ("sets.gmt", GMT)}), 201)["id"]

    @cached_property
    def webhook_id(self):
        """It points at the service itself, and at an event that no test of it causes."""
        return self.post("/v1/webhooks", {"url": f"{self.stack.url}/unused", "events": ["experiment.failed"]})["id"]

    def path(self, template):
        """A path of the OpenAPI document, with this project's ids in it."""
        return template.format(name="roc", **{name: getattr(self, name) for name in self.IDS if name in template})


@cache
def shared_project(stack):
    """For tests that delete nothing and count nothing."""
    return Project(stack)


def operations(stack):
    paths = stack.http.get("/openapi.json").json()["paths"]
    return [(method.upper(), path, operation) for path, item in paths.items() for method, operation in item.items()]


def documented_code(page, language):
    """The examples of a page of the manual, joined into one program."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def run_documented_shell(page, folder, environment):
    if absent := [program for program in ("bash", "curl", "jq") if not shutil.which(program)]:
        pytest.skip(f"{absent[0]} is not installed")
    search_path = os.pathsep.join([str(PANELSIFT.parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", documented_code(page, "bash")],
        cwd=folder,
        env=os.environ | {"PATH": search_path, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", **environment},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
