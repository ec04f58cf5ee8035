"""On a file system that is really small."""

import errno
import io
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.harness.processes import wait_for
from tests.harness.stack import STACKS, running_stack
from tests.service.helpers import Project, body, refusal, specimen, study_rows

# Either leaves about 30 MB for data.
MEGABYTES = {"embedded": 60, "production": 40}
ONE_SAMPLE = {"samples": [{"id": "S1", "values": specimen()}]}


@contextmanager
def small_disk(megabytes):
    with tempfile.TemporaryDirectory(prefix="panelsift-disk-") as folder:
        mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("This user may not mount a file system")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(scope="module", params=STACKS)
def project(request):
    with small_disk(MEGABYTES[request.param]) as disk, running_stack(request.param, 1, disk=disk) as stack:
        project = Project(stack)
        project.disk = disk
        assert project.model_id
        yield project


def table(n_samples, n_features=1000):
    """Its values take more room as numbers than as text."""
    values = np.random.default_rng(0).integers(1000, 9999, (n_samples, n_features)) / 1000
    frame = pl.DataFrame(values, schema=[f"P{number}" for number in range(n_features)], orient="row")
    text = io.BytesIO()
    frame.insert_column(0, pl.Series("sample", [f"S{row}" for row in range(n_samples)])).write_csv(text)
    return text.getvalue()


@contextmanager
def giving_the_space_back(project):
    before = shutil.disk_usage(project.disk).free
    yield
    wait_for(lambda: shutil.disk_usage(project.disk).free > before - 9e6, "the space to come back")  # but for the log
    wait_for(lambda: project.http.get("/readyz").status_code == 200, "the service to be ready")
    assert project.client.predict(project.model_id, {"S1": specimen()})
    assert project.http.delete(f"/v1/datasets/{body(project.upload(study_rows()), 201)['id']}").status_code == 204


def test_a_file_that_does_not_fit_is_refused_with_the_cause(project):
    with giving_the_space_back(project):
        answer = project.http.post("/v1/datasets", files={"file": ("large.csv", table(17_000))})
        assert "disk is full" in refusal(answer, 503)
        assert answer.json()["code"] == "disk_full"
        assert project.get("/v1/datasets", status="processing")["total"] == 0


def test_a_file_whose_values_do_not_fit_fails_at_the_first_attempt(project):
    with giving_the_space_back(project):
        accepted = body(project.http.post("/v1/datasets", files={"file": ("large.csv", table(6_500))}), 202)
        dataset = project.get(f"/v1/datasets/{accepted['id']}", wait=60)
        assert (dataset["status"], dataset["error_code"]) == ("failed", "disk_full")
        assert dataset["error"].startswith("The database's disk is full")


def test_when_something_else_fills_the_disk_deleting_and_predicting_go_on(project):
    doomed = [body(project.upload(study_rows()), 201)["id"] for _ in range(40)]
    content = {"file": ("small.csv", table(400))}
    with giving_the_space_back(project):
        with pytest.raises(OSError) as full, (project.disk / "other").open("wb", buffering=0) as other:
            while True:
                other.write(bytes(4096))
        assert full.value.errno == errno.ENOSPC
        assert "disk is full" in refusal(project.http.post("/v1/datasets", files=content), 503)
        assert "disk is full" in refusal(project.http.get("/readyz"), 503)
        for dataset_id in doomed:
            body(project.http.post(project.path("/v1/models/{model_id}/predictions"), json=ONE_SAMPLE))
            assert project.http.delete(f"/v1/datasets/{dataset_id}").status_code == 204
        project.stack.kill()
        project.stack.start(1)
        assert project.get(f"/v1/datasets/{project.dataset_id}")["status"] == "ready"
        (project.disk / "other").unlink()
