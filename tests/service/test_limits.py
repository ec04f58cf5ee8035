"""A service with small limits and no worker."""

import json

import pytest

from panelsift_client import ApiError, Client
from tests.harness.stack import running_stack
from tests.service.helpers import DIFFERENTIAL, Project, body, refusal, study_rows

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def small():
    limits = {"max_upload_bytes": 40_000, "max_json_bytes": 5_000, "max_json_values": 500, "max_queued_jobs": 2}
    with running_stack("embedded", slots=0, max_job_cpu_seconds=30, **limits) as stack:
        yield stack


def test_a_body_past_its_limit_is_refused_with_or_without_a_length(small):
    project = Project(small)
    assert "PANELSIFT_MAX_UPLOAD_BYTES" in refusal(project.upload(study_rows() * 2), 413)
    for content in (b" " * 5001, iter([b" " * 3000] * 2)):
        assert "5,000 bytes" in refusal(project.http.post("/v1/models", content=content, headers=JSON), 413)
    assert "500 values" in refusal(project.http.post("/v1/models", json={"name": [0] * 600}), 413)
    refusal(project.http_with(None).post("/v1/models", content=b" " * 5001, headers=JSON), 401)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'{"name":' + b"[" * 32 + b"]" * 32 + b"}", "nested more than 32"),
        (b"[" * 4000, "not valid JSON"),
        (b'{"name": "a\\u0000"}', "NUL"),
        (b'{"name": "a\\\\u0000"}', "experiment_id is required"),
        (b'{"name": "\\ud800"}', "not valid JSON"),
        (b'{"name": "\xff"}', "not valid JSON"),
        (b'{"rank": NaN}', "not valid JSON"),
        (b'{"rank": 1e999}', "rank"),
        (b'{"rank": 1,}', "line 1 column 12"),
        (b"", "not valid JSON"),
        (b"null", "JSON object"),
    ],
)
def test_json_that_cannot_be_stored_is_refused(small, content, said):
    assert said in refusal(small.http.post("/v1/models", content=content, headers=JSON), 422)


def test_wrong_routes_methods_and_types_get_problems(small):
    assert "/docs" in refusal(small.http.get("/v1/experiment"), 404)
    assert "PUT" in refusal(small.http.put("/v1/experiments"), 405)
    assert "application/json" in refusal(small.http.post("/v1/experiments", content=json.dumps({})), 415)
    broken = {"Content-Type": "multipart/form-data; boundary=x"}
    refusal(small.http.post("/v1/datasets", content=b"not parts", headers=broken), 400)


def test_a_costly_job_is_refused_and_a_mistyped_dry_run_starts_nothing(small):
    project = Project(small)
    costly = project.spec(candidates={"count": 20}, classifier={"name": "random_forest"})
    for query in ("", "?dry_run=true"):
        assert "MAX_JOB_CPU_SECONDS" in refusal(project.http.post(f"/v1/experiments{query}", json=costly), 422)
    assert "'dry_run'" in refusal(project.http.post("/v1/experiments?dryrun=true", json=project.spec()), 422)
    assert project.get("/v1/experiments")["total"] == 0


def test_a_full_queue_holds_back_only_new_work_of_its_own_project(small):
    project, other = Project(small), Project(small)
    spec = project.spec(DIFFERENTIAL)
    first, _ = (project.client.submit(spec, idempotency_key=key) for key in "ab")
    answer = project.http.post("/v1/experiments", json=spec, headers={"Idempotency-Key": "c"})
    assert "PANELSIFT_MAX_QUEUED_JOBS" in refusal(answer, 429)
    assert int(answer.headers["retry-after"]) >= 1
    with pytest.raises(ApiError, match="HTTP 429"):
        Client(small.url, project.key, retries=0).submit(spec)
    assert project.client.submit(spec, idempotency_key="a") == first
    other.client.submit(other.spec(DIFFERENTIAL))
    project.client.cancel(first["id"])
    assert project.client.submit(spec, idempotency_key="c")["status"] == "queued"


def test_with_no_worker_the_service_and_the_experiment_say_so(small):
    project = Project(small)
    answer = small.http.get("/readyz")
    assert "No worker" in refusal(answer, 503)
    assert (answer.json()["database"], answer.json()["workers"]) == (True, 0)
    assert body(small.http.get("/healthz"))["status"] == "ok"
    experiment = project.client.submit(project.spec(DIFFERENTIAL))
    assert "no_workers" in [warning["code"] for warning in experiment["warnings"]]
    with pytest.raises(TimeoutError, match="still queued"):
        project.client.wait(experiment["id"], timeout=0.05)
