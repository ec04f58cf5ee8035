import csv
import json
import os
import re
import signal
import socket
import subprocess
import sys

import pytest

from panelsift_cli.main import main
from tests.harness.stack import PANELSIFT, running_stack
from tests.service.helpers import GMT, LABEL, Project, as_csv, run_documented_shell, study, study_rows

RUN = ["run", "study.csv", "--label", "diagnosis", "--positive", "cancer"]
SLOW = [*RUN, "--classifier", "random_forest", "--candidates", "12", "--panel-size", "3"]


@pytest.fixture(scope="module")
def service():
    with running_stack("embedded", slots=1) as stack:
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


def test_help_imports_nothing_heavy():
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import panelsift_cli.main as m; m.main()"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True
    ).stdout
    assert "usage: panelsift" in printed
    assert not {"numpy", "pydantic", "httpx", "rich", "sqlalchemy"} & set(printed.split())


def test_the_demo_needs_no_service_and_leaves_only_its_report(tmp_path):
    work, temporary = tmp_path / "work", tmp_path / "tmp"
    work.mkdir(), temporary.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PANELSIFT_")}
    environment |= {"PANELSIFT_DATA_DIR": str(tmp_path / "data"), "TMPDIR": str(temporary)}
    done = subprocess.run([PANELSIFT, "demo"], cwd=work, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"simulated.*Honest estimate: AUC 0\.[789].*201,376 panels.*Planted markers", done.stdout, re.S)
    assert "100%" in done.stderr and f"Report: {work / 'panelsift-report-demo.html'}" in done.stdout
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["panelsift-report-demo.html"]


def test_the_examples_of_the_manual(project, tmp_path):
    printed = run_documented_shell("cli.md", tmp_path, project.environment)
    differential, split, nested = project.client.experiments()
    assert (differential["kind"], split["name"], nested["spec"]["panel_size"]) == ("differential", "first", 3)
    assert (split["spec"]["panel_size"], split["spec"]["split"]["test"]) == ([2, 3], ["B"])
    for experiment in (split, nested):
        assert f"Honest estimate: AUC {project.client.result(experiment['id'])['estimate']['auc']:.3f}" in printed
    assert f"Report: {tmp_path / 'first.html'}" in printed and len(list(tmp_path.glob("*.html"))) == 3
    assert len((tmp_path / "panels.csv").read_text().splitlines()) == 1 + 66 + 220
    assert [row["id"] for row in csv.DictReader((tmp_path / "predictions.csv").open())] == study().samples
    assert json.loads((tmp_path / "model.json").read_text())["format"] == "panelsift-model"
    assert project.get("/v1/datasets")["total"] == 3


def test_every_other_kind_has_a_summary(project, capsys):
    resampled = {"dataset_id": project.dataset_id, "label": LABEL, "resampling": {"repeats": 3}}
    lda = {"name": "lda"}
    cells = project.finish({"kind": "cross_validation", "classifiers": [lda], "feature_counts": [2, 3], **resampled})
    stages = [{"between": [["cancer"], ["healthy"]], "n_features": 2, "classifier": lda}]
    unseen = project.spec({"kind": "model_evaluation", "label": LABEL}, where={"study": ["B"]})
    for experiment_id, said in {
        cells: "Honest estimate: accuracy 0.",
        project.finish({"kind": "cascade", "stages": stages, **resampled}): "cancer | healthy",
        project.finish({"kind": "permutation_test", "experiment_id": cells, "permutations": 19}): "19 permutations",
        project.finish(unseen | {"model_id": project.model_id}): "on 30 unseen samples",
    }.items():
        assert main(["watch", experiment_id]) == 0
        assert said in capsys.readouterr().out


def test_an_enrichment_runs_from_a_spec_and_a_file_of_gene_sets(project, tmp_path, capsys):
    (tmp_path / "sets.gmt").write_bytes(GMT.replace(b"PLANTED", b"[bold]PLANTED\x1b[2J"))
    (tmp_path / "spec.json").write_text(json.dumps({"kind": "enrichment", "features": ["MARKER1", "MARKER2"]}))
    assert main(["run", "study.csv", "--spec", "spec.json", "--gene-sets", "sets.gmt"]) == 0
    assert r"[bold]PLANTED\x1b[2J" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["run", "study.csv"], "--label COLUMN"),
        (["run", "absent.csv", "--label", "diagnosis"], "There is no file 'absent.csv'"),
        ([*RUN, "--subject", "studdy"], "Did you mean 'study'?"),
        ([*RUN, "--report", "absent/report.html"], "a folder that exists"),
        (["export", "exp_absent", "-o", "panels.csv"], "There is no experiment 'exp_absent'"),
        (["list", "--status", "done"], "'succeeded'"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing(project, tmp_path, capsys, arguments, said):
    assert main(arguments) == 2
    printed = capsys.readouterr()
    assert said in printed.err and not printed.out
    assert project.get("/v1/datasets")["total"] == 0 and os.listdir(tmp_path) == ["study.csv"]


def test_a_dry_run_prints_its_spec_and_passes_no_proxy(project, capsys, monkeypatch):
    with socket.socket() as proxy:  # bound and never listening, so it refuses
        proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        assert main([*SLOW, "--dry-run"]) == 0
    assert json.loads(capsys.readouterr().out)["spec"]["classifier"]["name"] == "random_forest"
    assert project.get("/v1/datasets")["total"] == 0


def test_ctrl_c_cancels_a_run_and_watching_it_then_fails(project, capsys):
    with subprocess.Popen([PANELSIFT, *SLOW], stderr=subprocess.PIPE, text=True) as running:
        experiment_id = next(line for line in running.stderr if line.startswith("Experiment")).split()[1]
        running.send_signal(signal.SIGINT)
        assert "Traceback" not in running.stderr.read()
    assert running.returncode == 130
    assert (main(["watch", experiment_id]), main(["cancel", experiment_id])) == (1, 0)
    printed = capsys.readouterr()
    assert "was cancelled" in printed.err and printed.out == "cancelled\n"


def test_an_address_that_cannot_be_reached_exits_with_3(project, capsys, monkeypatch):
    monkeypatch.setenv("PANELSIFT_URL", project.stack.url.replace("http", "htp"))
    assert main(["list"]) == 3
    assert "Cannot reach the service" in capsys.readouterr().err


def test_keys_are_made_listed_and_revoked(project, service):
    [key] = service.run("keys", "create", "--project", "night shift", "--role", "read").splitlines()
    assert project.http_with(key).get("/v1/models").status_code == 200
    key_id = service.run("keys", "revoke", key).split()[1].rstrip(".")
    assert project.http_with(key).get("/v1/models").status_code == 401
    _, row = service.run("keys", "list", "--project", "night shift").splitlines()
    assert row.split()[:5] == [key_id, "night", "shift", "read", "revoked"]
