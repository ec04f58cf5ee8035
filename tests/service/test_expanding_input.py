"""Small requests that would take much memory or time. The service runs under caps on both, and has no worker."""

import io
import json

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from panelsift.data.dataset import Dataset
from panelsift_store.datasets import add_dataset, pack_dataset
from tests.harness.processes import peak_megabytes
from tests.harness.stack import running_stack
from tests.service.helpers import Project, body, refusal, specimen

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def capped():
    with running_stack("embedded", slots=1) as stack:
        project = Project(stack)
        assert project.model_id
        stack.kill()
        stack.settings["lease_seconds"] = 1
        with stack.store().database.write() as connection:
            connection.exec_driver_sql("DELETE FROM slots")
        stack.start(0)
        stack.api.process.rlimit(psutil.RLIMIT_DATA, (3 * 10**9,) * 2)
        stack.api.process.rlimit(psutil.RLIMIT_CPU, (60, 60))
        yield project


@pytest.fixture
def project(capped):
    yield capped
    assert body(capped.http.get("/healthz"))["status"] == "ok"
    assert peak_megabytes(capped.stack.api.process) < 600


def test_a_parquet_file_that_repeats_a_long_text(project):
    text = pa.DictionaryArray.from_arrays(np.zeros(5000, np.int32), ["x" * 2**20])
    table = pa.table({"sample": [f"S{row}" for row in range(5000)], "note": text, "P1": np.ones(5000)})
    pq.write_table(table, file := io.BytesIO(), compression="zstd", store_schema=False)
    assert len(file.getvalue()) < 50_000
    answer = project.http.post("/v1/datasets", files={"file": ("study.parquet", file.getvalue())})
    assert len(refusal(answer, 413)) < 500


def test_a_long_table_that_is_nearly_all_gaps(project):
    lines = "".join(f"S{number},P{number},1.5\n" for number in range(15_000))
    answer = project.http.post("/v1/datasets", files={"file": ("long.csv", f"sample,protein,value\n{lines}".encode())})
    assert answer.status_code in (413, 422), answer.text[:500]


@pytest.mark.parametrize(
    ("path", "sent", "said"),
    [
        ("experiments", {"kind": "panel_search"} | {f"k{number}": 0 for number in range(400_000)}, "no field 'k0'"),
        ("experiments", {"kind": "panel_search", "subject": "", "where": {"a": [{}] * 400_000}}, "where.a[0]"),
        (
            "models/any/predictions",
            {"samples": [{"id": "S", "values": {"A": []}}] * 100_000},
            "samples[0].values.A",
        ),
        ("models/any/predictions", {"samples": [{}] * 400_000}, "samples[0].id is required"),
        ("datasets/merge", {"cohorts": {"x" * 2**20: "ds"}}, "more than 10,000 characters"),
        ("models", {"experiment_id": "x" * 9_000}, "There is no experiment"),
    ],
    ids=["unknown keys", "wrong items", "wrong values", "missing fields", "a long name", "a long id"],
)
def test_a_body_of_many_faults_or_long_names_gets_a_short_refusal(project, path, sent, said):
    answer = project.http.post(f"/v1/{path}", content=json.dumps(sent), headers=JSON)
    assert said in refusal(answer, 404 if path == "models" else 422)
    assert len(answer.json()["detail"]) <= 2000


def test_lists_nested_in_one_another(project):
    content = b'{"name":[' + b",".join([b"[" * 20 + b"]" * 20] * 400_000) + b"]}"
    assert "500,000 values" in refusal(project.http.post("/v1/models", content=content, headers=JSON), 413)


def test_as_many_samples_as_a_body_may_hold_are_scored(project):
    values = {name: specimen()[name] for name in project.client.model(project.model_id)["input_features"]}
    samples = [{"id": str(number), "values": values} for number in range(100_000)]
    items = project.post(project.path("/v1/models/{model_id}/predictions"), {"samples": samples}, 200)["items"]
    assert [item["id"] for item in items] == [sample["id"] for sample in samples]


def test_a_merge_keeps_to_the_limit_on_samples(project):
    cohorts = {}
    for name in "AB":
        study = Dataset(np.ones((100_001, 1)), [f"{name}{row}" for row in range(100_001)], ["P1"])
        cohorts[name] = add_dataset(project.stack.store(), project.name, pack_dataset(study))
    answer = project.http.post("/v1/datasets/merge", json={"cohorts": cohorts})
    assert "more than 200,000 samples" in refusal(answer, 413)
    assert answer.json()["field"] == "cohorts"
