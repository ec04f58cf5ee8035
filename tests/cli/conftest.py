import pytest

from tests.harness.stack import running_stack
from tests.service.helpers import Project, as_csv, study_rows


@pytest.fixture(scope="session")
def service():
    with running_stack("embedded", slots=2, worker_nice=0) as stack:
        yield stack


@pytest.fixture
def project(service, tmp_path, monkeypatch):
    """The commands talk to it, from a folder that holds study.csv."""
    project = Project(service)
    (tmp_path / "study.csv").write_bytes(as_csv(study_rows()))
    monkeypatch.chdir(tmp_path)
    for name, value in project.environment.items():
        monkeypatch.setenv(name, value)
    return project
