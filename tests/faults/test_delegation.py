"""Work on large data is left to workers, and holds up no one else."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import httpx
import numpy as np
import psutil
import pytest
from sqlalchemy import func, select

from panelsift.audit import audit_dataset
from panelsift.models.model import Model
from panelsift.prediction import predict_dataset
from panelsift.simulation import simulate_study
from panelsift_store import tables
from panelsift_store.claims import running_claims
from panelsift_store.datasets import add_dataset, dataset_bytes, pack_dataset
from panelsift_store.reports import DRAWN_ON_REQUEST_BYTES, stored_report
from panelsift_store.tasks import SMALL_BYTES
from tests.harness.processes import is_alive, wait_for
from tests.harness.receiver import webhook_receiver
from tests.harness.toy import right_digest
from tests.service.helpers import LABEL, Project, body, read_csv, refusal

KEY = {"Idempotency-Key": "order-1"}


@cache
def large_study():
    return simulate_study({"A": 300, "B": 200}, n_features=2000, effect=1.2)


@pytest.fixture
def project(stack):
    """Its `large_id` is a dataset just too large for the API to load."""
    project = Project(stack)
    project.large_id = add_dataset(stack.store(), project.name, pack_dataset(large_study()))
    assert dataset_bytes(stack.store(), project.name, project.large_id) > SMALL_BYTES
    return project


def toy(project, **fields):
    return {"kind": "toy", "dataset_id": project.large_id, **fields}


def count(stack, table, *conditions):
    with stack.store().database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table).where(*conditions))


def planner(gate):
    reached = gate.with_suffix(".reached")
    return psutil.Process(int(wait_for(lambda: reached.exists() and reached.read_text(), "planning to begin")))


def test_a_refusal_comes_back_whole_and_leaves_nothing(stack, project):
    with webhook_receiver() as receiver:
        project.post("/v1/webhooks", {"url": receiver.url})
        for query in ("?dry_run=true", ""):
            answer = project.http.post(f"/v1/experiments{query}", json=toy(project, unplannable=True), headers=KEY)
            assert refusal(answer, 422) == "There is no column 'X'."
            assert (answer.json()["code"], answer.json()["field"]) == ("unknown_name", "label.column")
        assert (
            project.get("/v1/experiments")["total"]
            == count(stack, tables.jobs, tables.jobs.c.project_id == project.name)
            == 0
        )
        assert project.get("/v1/audit-log", action="experiment.create")["total"] == 0

        accepted = body(project.http.post("/v1/experiments", json=toy(project, shards=3), headers=KEY), 202)
        assert (accepted["n_fits"], accepted["spec"]["seed"]) == (3, 0)
        [(_, announced)] = wait_for(lambda: receiver.requests)
        assert json.loads(announced)["data"] == {"id": accepted["id"], "status": "succeeded", "external_id": None}


def test_slow_planning_is_accepted_and_then_runs_or_fails_with_the_same_message(stack, project, tmp_path):
    gates = tmp_path / "sound", tmp_path / "refused"
    specs = toy(project, gate=str(gates[0]), shards=3), toy(project, gate=str(gates[1]), unplannable=True)
    with ThreadPoolExecutor(2) as threads:
        sound, refused = threads.map(lambda spec: project.post("/v1/experiments", spec, 202), specs)
    assert (sound["spec"], sound["n_fits"], sound["progress"]["eta_seconds"]) == (specs[0], 0, None)
    assert planner(gates[0]) in stack.slot_processes()
    planner(gates[0]).kill()  # planning is leased like any other step
    for gate in gates:
        gate.touch()
    assert project.client.wait(sound["id"])["n_fits"] == 3
    assert project.client.result(sound["id"])["digest"] == right_digest(specs[0])
    failed = project.get(f"/v1/experiments/{refused['id']}", wait=60)
    assert (failed["status"], failed["error"], failed["error_field"]) == (
        "failed",
        "There is no column 'X'.",
        "label.column",
    )


def test_a_request_that_is_given_up_frees_its_slot(stack, project, tmp_path):
    gate = tmp_path / "never"
    with pytest.raises(httpx.ReadTimeout):
        project.http.post("/v1/experiments?dry_run=true", json=toy(project, gate=str(gate)), timeout=2)
    wait_for(lambda: not count(stack, tables.jobs, tables.jobs.c.project_id == project.name), "the task to go")
    if gate.with_suffix(".reached").exists():
        pid = int(gate.with_suffix(".reached").read_text())
        wait_for(lambda: not psutil.pid_exists(pid), "the slot to drop the task")


def test_a_job_that_would_not_fit_a_slot_is_refused_with_the_figure(project):
    for query in ("?dry_run=true", ""):
        answer = project.http.post(f"/v1/experiments{query}", json=toy(project, memory_bytes=5 * 10**13))
        assert "about 50,000,000 MB of memory" in refusal(answer, 422)
        assert "PANELSIFT_SLOT_MEMORY_BYTES" in answer.text


def test_a_tiny_job_finishes_while_endless_steps_hold_every_slot(stack, project):
    other = Project(stack)
    endless = [project.client.submit(toy(project, shards=2, seconds=3600))["id"]]
    wait_for(lambda: len(running_claims(stack.store())) == 2)
    assert other.experiment_id
    # This one only claims to be quick, and so takes the quick slot too.
    endless.append(project.client.submit(toy(project, seconds=3600, claimed_seconds=0))["id"])
    wait_for(lambda: len(running_claims(stack.store())) == 3)
    slots = stack.slot_processes()
    assert other.finish(other.spec(seed=1))
    assert sum(map(is_alive, slots)) == 2
    assert count(stack, tables.jobs, tables.jobs.c.id.in_(endless), tables.jobs.c.n_retries == 0) == 2
    for experiment_id in endless:
        assert project.client.cancel(experiment_id)["status"] == "cancelled"


def test_a_large_study_gets_the_librarys_answers_and_the_api_never_loads_it(stack, project):
    study, path = large_study(), f"/v1/datasets/{project.large_id}"
    audit = project.get(f"{path}/audit", label="diagnosis")
    assert audit["by_class"] == audit_dataset(study, "diagnosis").by_class
    assert "Did you mean 'diagnosis'" in refusal(project.http.get(f"{path}/audit?label=diagnosys"), 422)

    second = add_dataset(stack.store(), project.name, pack_dataset(simulate_study({"C": 30}, n_features=50, seed=1)))
    merged = project.client.merge({"one": project.large_id, "two": second})
    assert (merged["status"], merged["n_samples"], merged["n_features"]) == ("ready", 530, 50)
    assert project.get(f"/v1/datasets/{merged['id']}/preview")["values"][0][0] == study.values[0, 0]

    grid = {"classifiers": [{"name": "lda"}], "feature_counts": [3], "resampling": {"repeats": 2}}
    experiment_id = project.finish({"kind": "cross_validation", "dataset_id": project.large_id, "label": LABEL, **grid})
    model = project.client.lock(experiment_id, cell=0)
    exported = Model.model_validate(project.get(f"/v1/models/{model['id']}/export"))
    expected = [prediction.model_dump() for prediction in predict_dataset(exported, study)]
    assert project.client.predict_dataset(model["id"], project.large_id) == expected
    scored = {"json": {"dataset_id": project.large_id}, "params": {"format": "csv"}}
    rows = read_csv(project.http.post(f"/v1/models/{model['id']}/predictions", **scored))
    assert [float(row["score"]) for row in rows] == [one["score"] for one in expected]

    wide = simulate_study({"A": 100}, n_features=26_000, effect=1.5)
    wide_id = add_dataset(stack.store(), project.name, pack_dataset(wide))
    assert dataset_bytes(stack.store(), project.name, wide_id) > DRAWN_ON_REQUEST_BYTES
    report_path = f"/v1/experiments/{project.finish({'kind': 'differential', 'dataset_id': wide_id, 'label': LABEL})}"
    wait_for(lambda: stored_report(stack.store(), report_path.rpartition("/")[2]), "the report to be stored unasked")
    report = project.http.get(f"{report_path}/report").text
    # As for a result of version 0.1.0, which has no stored report.
    with stack.store().database.write() as connection:
        connection.execute(tables.result_tables.delete().where(tables.result_tables.c.name.startswith(":report")))
    assert "<svg" in report and project.http.get(f"{report_path}/report").text == report

    stack.kill()
    stack.start(0)
    wait_for(lambda: not stack.live_slots())
    try:
        assert "without a worker" in refusal(project.http.get(f"{path}/audit"), 503)
        assert project.http.get(f"{report_path}/report").text == report
        name = project.get(f"{report_path}/figures")["items"][0]["name"]
        assert project.get(f"{report_path}/figures/{name}.json")["name"] == name
        refusal(project.http.get(f"{report_path}/figures/nothing.svg"), 404)
        assert project.get(f"{path}/features", limit=1)["items"] == [{"id": study.features[0]}]
        matrix = project.http.get(f"{path}/matrix").text.splitlines()
        assert np.array_equal(np.array(matrix[-1].split(",")[1:], dtype=float), study.values[-1])
        waiting = project.client.submit(toy(project, shards=2))
    finally:
        stack.kill()
        stack.start(2)
    assert project.client.wait(waiting["id"])["n_fits"] == 2
