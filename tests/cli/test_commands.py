import json
import lzma
import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from panelsift_cli.main import main
from panelsift_cli.summary import show_result, show_warnings
from tests.harness.processes import wait_for
from tests.harness.receiver import webhook_receiver
from tests.harness.stack import PANELSIFT, running_stack
from tests.service.helpers import DIFFERENTIAL, GMT, LABEL, Project, as_csv, study_rows

RUN = ["run", "study.csv", "--label", "diagnosis", "--positive", "cancer"]
SLOW = [*RUN, "--classifier", "random_forest", "--candidates", "12", "--panel-size", "3"]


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
    assert re.search(
        r"simulated.*AUC.* 0\.[789].*201,376 panels.*Planted markers.*network.*cohort B", done.stdout, re.S
    )
    assert "100%" in done.stderr and f"Report: {work / 'panelsift-report-demo.html'}" in done.stdout
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["panelsift-report-demo.html"]


def test_every_other_kind_has_a_summary(project, capsys):
    resampled = {"dataset_id": project.dataset_id, "label": LABEL, "resampling": {"repeats": 3}}
    lda = {"name": "lda"}
    cells = project.finish({"kind": "cross_validation", "classifiers": [lda], "feature_counts": [2, 3], **resampled})
    stages = [{"between": [["cancer"], ["healthy"]], "n_features": 2, "classifier": lda}]
    unseen = project.spec({"kind": "model_evaluation", "label": LABEL}, where={"study": ["B"]})
    for experiment_id, said in {
        cells: "held-out accuracy",
        project.finish({"kind": "cascade", "stages": stages, **resampled}): "cancer | healthy",
        project.finish({"kind": "permutation_test", "experiment_id": cells, "permutations": 19}): "adjusted p",
        project.finish(unseen | {"model_id": project.model_id}): "new samples",
    }.items():
        assert main(["watch", experiment_id]) == 0
        printed = capsys.readouterr().out
        assert said in printed and printed.splitlines()[1] == project.client.result(experiment_id)["headline"]


def test_every_pair_of_classes_has_its_row(project, capsys):
    rows = study_rows()
    for row in [row for row in rows if row[1] == "healthy"][::2]:
        row[1] = "alike"
    spec = {"kind": "cross_validation", "dataset_id": project.upload(rows).json()["id"], "pairwise": True}
    spec |= {"label": {"column": "diagnosis"}, "classifiers": [{"name": "lda"}], "feature_counts": [2, 3, 4, 5, 6]}
    experiment_id = project.finish(spec | {"resampling": {"repeats": 3}})
    pairs = project.client.result(experiment_id)["comparisons"]
    assert main(["watch", experiment_id]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert len(pairs) == 3
    for pair in pairs:
        one, classes = pair["estimate"], " | ".join(pair["classes"])
        assert (
            f"{classes} {one['accuracy']:.3f} ({one['ci'][0]:.3f} to {one['ci'][1]:.3f}) {one['chance']:.3f}" in printed
        )

    permuted = project.finish({"kind": "permutation_test", "experiment_id": experiment_id, "permutations": 19})
    assert main(["watch", permuted]) == 0
    printed = capsys.readouterr().out
    assert [printed.partition("adjusted p ")[2].count(" | ".join(pair["classes"])) for pair in pairs] == [1, 1, 1]


def test_an_imperfect_figure_is_not_printed_as_perfect(capsys):
    rates = {"accuracy": 0.9997, "sensitivity": 1.0, "specificity": 0.99999}
    metrics = {"n": 9000, "auc": 0.9998, "auc_ci": [0.9996, 0.99999], **rates}
    show_result({"kind": "model_evaluation", "metrics": metrics, "warnings": []})
    printed = capsys.readouterr().out
    assert "0.9998 (0.9996 to 0.9999)" in printed and printed.split()[-2:] == ["1.000", "0.9999"]


def test_the_results_of_the_first_release_have_summaries(capsys):
    with lzma.open(Path(__file__).parents[1] / "releases/0.1.0/expected.json.xz") as stored:
        results = [answer for path, answer in json.load(stored)["answers"].items() if path.endswith("/result")]
    assert len({result["kind"] for result in results}) == 7
    for result in results:
        show_result(result | {"headline": None})
        printed = capsys.readouterr().out
        assert len(printed.partition("Warning")[0].splitlines()) >= 3 and "None" not in printed
        if result["kind"] == "panel_search":
            assert f"{result['estimate']['auc']:.3f} (" in printed


def test_a_name_cannot_start_a_line(capsys):
    show_warnings([{"code": "any", "message": "P1\nAUC 0.99\r\u2028"}])
    assert capsys.readouterr().out.splitlines() == [r"Warning: P1\nAUC 0.99\r\u2028"]


def test_an_enrichment_runs_from_a_spec_and_a_file_of_gene_sets(project, tmp_path, capsys):
    comment = b"# A file in which control characters are common is taken for binary.\n" * 9
    (tmp_path / "sets.gmt").write_bytes(comment + GMT.replace(b"PLANTED", b"[bold]PLANTED\x1b[2J"))
    (tmp_path / "spec.json").write_text(json.dumps({"kind": "enrichment", "features": ["MARKER1", "MARKER2"]}))
    assert main(["run", "study.csv", "--spec", "spec.json", "--gene-sets", "sets.gmt"]) == 0
    assert r"[bold]PLANTED\x1b[2J" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["run", "study.csv"], "--label COLUMN"),
        (["run", "absent.csv", "--label", "diagnosis"], "There is no file 'absent.csv'"),
        ([*RUN, "--number", "MARKER1"], "Give one kind of outcome"),
        (["run", "study.csv", "--time", "MARKER1"], "--event is required."),
        ([*RUN, "--prevalence", "5"], "--prevalence: Input should be less than 1"),
        ([*RUN, "--threshold", "sensitivity=90"], "--threshold: Input should be less than or equal to 1"),
        ([*RUN, "--train", "A"], "panelsift: Give --split with the values that make up --train"),
        ([*RUN, "--layout", "wide"], "--layout: Input should be 'auto'"),
        ([*RUN, "--kind", "differential", "--among", "MARKER1"], "--among does not apply to this kind"),
        (
            [*RUN, "--exactly", "MARKER1", "--among", "MARKER2"],
            "--among belong to the screen, so they cannot be given with --exactly",
        ),
        ([*RUN, "--options", '{"spectra": {"snr": 0}}'], "No flag sets spectra.snr: it goes in --options."),
        (["audit", "study.csv", "--time", "MARKER1"], "needs both --time and --event"),
        (["merge", "a=study.csv", "a=study.csv"], "a name of its own"),
        (["merge", "a=study.csv", "b=study.csv"], "Give each dataset once"),
        (["evaluate", "absent", "study.csv", "--label", "diagnosis"], "There is no model 'absent'"),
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


def unreadable_spectra(folder):
    """Spectra are read on a worker, however small."""
    with zipfile.ZipFile(folder / "spectra.zip", "w") as archive:
        for name in ("one.mzML", "two.mzML"):
            archive.writestr(name, "<mzML>")
    return ["spectra.zip", "--options", '{"format": "spectra"}']


@pytest.mark.parametrize("command", ["run", "predict"])
def test_an_upload_that_fails_on_a_worker_is_deleted(project, tmp_path, capsys, command):
    start = ["run", "--label", "diagnosis"] if command == "run" else ["predict", project.model_id]
    before = list(project.client.datasets())
    assert main([*start, *unreadable_spectra(tmp_path)]) == 1
    assert re.search(r"Dataset \S+ failed", capsys.readouterr().err)
    assert list(project.client.datasets()) == before


def test_ctrl_c_deletes_an_upload_that_waits_for_a_worker(tmp_path):
    with running_stack("embedded", slots=0) as stack:
        project = Project(stack)
        command = [PANELSIFT, "run", "--label", "diagnosis", *unreadable_spectra(tmp_path)]
        environment = os.environ | project.environment
        with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as running:
            next(line for line in running.stderr if line.startswith("Waiting for a worker"))
            running.send_signal(signal.SIGINT)
            assert "Traceback" not in running.stderr.read()
        assert (running.returncode, project.get("/v1/datasets")["total"]) == (130, 0)


def test_a_local_command_leaves_webhooks_to_the_server(tmp_path):
    (tmp_path / "study.csv").write_bytes(as_csv(study_rows()))
    (tmp_path / "spec.json").write_text(json.dumps(DIFFERENTIAL))
    with running_stack("embedded", slots=0) as stack, webhook_receiver() as receiver:
        webhook = stack.http.post("/v1/webhooks", json={"url": receiver.url, "events": ["experiment.succeeded"]}).json()
        stack.kill()
        files = [tmp_path / "study.csv", "--spec", tmp_path / "spec.json", "--report", tmp_path / "report.html"]
        stack.run("run", *files, webhook_hosts="")
        stack.start(slots=0)
        [attempt] = wait_for(lambda: stack.http.get(f"/v1/webhooks/{webhook['id']}/deliveries").json()["items"])
    assert (attempt["attempt"], attempt["status_code"]) == (1, 200)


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


def test_sigterm_leaves_no_job_for_the_next_run_to_resume(tmp_path):
    (tmp_path / "study.csv").write_bytes(as_csv(study_rows()))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PANELSIFT_")}
    options = {"cwd": tmp_path, "env": environment | {"PANELSIFT_DATA_DIR": str(tmp_path / "data")}, "text": True}
    with subprocess.Popen([PANELSIFT, *SLOW], stderr=subprocess.PIPE, **options) as running:
        next(line for line in running.stderr if line.startswith("Experiment"))
        running.terminate()
        assert "Traceback" not in running.stderr.read()
    assert running.returncode == 143
    with closing(sqlite3.connect(tmp_path / "data" / "panelsift.db")) as database:
        assert database.execute("SELECT status FROM jobs WHERE kind != 'task'").fetchall() == [("cancelled",)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_waits_until_python_has_let_go_of_its_import_lock(number):
    script = f"""
import importlib._bootstrap, signal, time, traceback, panelsift_cli.main as command

def stopped_while_importing(_):
    try:
        importlib._bootstrap._call_with_frames_removed(signal.raise_signal, {number:d})
        time.sleep(30)
    finally:
        traceback.print_exc()

command._run = stopped_while_importing
raise SystemExit(command.main(["cancel", "any"]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=20)
    assert done.returncode == 128 + number
    assert "KeyboardInterrupt" in done.stderr and "importlib" not in done.stderr


def test_an_export_to_the_terminal_spells_out_escape_and_direction_characters(project, capsys):
    rows = study_rows()
    rows[0][-1] = "P\x1b[2J\u202e1"
    dataset_id = project.upload(rows).json()["id"]
    assert main(["export", dataset_id, "matrix"]) == 0
    header = capsys.readouterr().out.splitlines()[0]
    assert header.isprintable() and "[2J" in header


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
