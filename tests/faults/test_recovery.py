import json
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil

from panelsift_store.claims import running_claims
from tests.harness.processes import is_alive, send, wait_for
from tests.harness.receiver import webhook_receiver
from tests.harness.toy import right_digest


def toy(stack, **fields):
    return {"kind": "toy", "dataset_id": stack.dataset_id, **fields}


def start_hanging(stack, marker):
    """A job whose first attempt never ends, and the process that runs it."""
    spec = toy(stack, trouble="hang", marker=str(marker))
    experiment_id = stack.submit(spec)
    return spec, experiment_id, psutil.Process(int(wait_for(lambda: marker.exists() and marker.read_text())))


def test_a_search_survives_a_killed_slot_and_then_the_death_of_the_whole_service(stack):
    spec = {
        "kind": "panel_search",
        "dataset_id": stack.dataset_id,
        "label": {"column": "diagnosis", "positive": "cancer"},
        "split": {"column": "study", "train": ["A"], "validation": ["C"], "test": ["B"]},
        "candidates": {"count": 25},
        "classifier": {"name": "neural_net"},
    }
    undisturbed = stack.submit(spec)
    expected = stack.result(undisturbed)
    with webhook_receiver() as receiver:
        webhook = stack.http.post("/v1/webhooks", json={"url": receiver.url, "events": ["experiment.succeeded"]}).json()
        disturbed = stack.submit(spec)
        wait_for(lambda: len(running_claims(stack.store())) == 2)
        stack.slot_processes()[0].kill()
        wait_for(lambda: stack.http.get(f"/v1/experiments/{disturbed}").json()["progress"]["fraction"] > 0)
        stack.kill()
        assert running_claims(stack.store()), "the search should still have been under way"
        stack.start(2)
        result = stack.result(disturbed)
        wait_for(lambda: receiver.requests, "the webhook")
        stack.http.delete(f"/v1/webhooks/{webhook['id']}").raise_for_status()

    assert result["test_looks"] == expected["test_looks"] + 1
    assert result | {"test_looks": 0, "warnings": []} == expected | {"test_looks": 0, "warnings": []}
    first, second = (
        stack.http.get(f"/v1/experiments/{one}/panels?format=csv").text for one in (undisturbed, disturbed)
    )
    assert first.count("\n") == 1 + 53_130
    assert first == second


def test_cancel_frees_a_slot_from_a_shard_that_would_never_end(stack, tmp_path):
    _, experiment_id, slot = start_hanging(stack, tmp_path / "marker")
    stack.http.post(f"/v1/experiments/{experiment_id}/cancel").raise_for_status()
    wait_for(lambda: not is_alive(slot), "the slot to drop its shard")
    stack.submit(toy(stack, shards=2, seconds=0.7))
    wait_for(lambda: len(running_claims(stack.store())) == 2, "both slots to work again")


def test_a_shard_longer_than_the_lease_runs_once(stack):
    experiment_id = stack.submit(toy(stack, seconds=3))
    stack.result(experiment_id)
    assert [line for line in stack.logs().splitlines() if experiment_id in line and "attempt failed" in line] == []


def test_logs_are_json_with_ids_and_without_keys_or_values(stack):
    experiment_id = stack.submit(toy(stack, trouble="raise"))
    assert "8642.5" in stack.wait(experiment_id)["error"]
    logs = stack.logs()
    to_the_person = ("Open the console: ", "The link signs you in")
    entries = [json.loads(line) for line in logs.splitlines() if not line.startswith(to_the_person)]
    assert any(entry.get("job_id") == experiment_id and entry.get("error") == "ZeroDivisionError" for entry in entries)
    passwords = [url.split(":")[2].split("@")[0] for name, url in stack.settings.items() if name.endswith("_url")]
    for secret in ("8642.5", stack.key, *passwords):
        assert secret not in logs


def test_several_migrations_can_start_at_once(stack, tmp_path):
    empty = {"database_url": stack.postgres.new_database()} if stack.postgres else {"data_dir": tmp_path / "empty"}
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda _: stack.run("migrate", **empty), range(3)))
    assert stack.run("keys", "create", "--project", "new", "--role", "read", **empty).startswith("psk_")


def test_a_stop_hands_work_back_answers_waiting_clients_and_leaves_no_process(stack, tmp_path):
    spec, experiment_id, _ = start_hanging(stack, tmp_path / "marker")
    path, polled = f"/v1/experiments/{experiment_id}", []
    poller = threading.Thread(target=lambda: polled.append(stack.http.get(f"{path}?wait=60")))
    poller.start()
    poller.join(0.5)
    everyone = [process for program in (stack.api, *stack.workers) for process in program.family()]

    for worker in stack.workers:  # Ctrl-C goes to the whole group
        send(worker.family(), signal.SIGINT)
        assert worker.process.wait(60) == 0
    stack.api.process.terminate()
    assert stack.api.process.wait(60) == 0
    poller.join()
    assert polled[0].json()["status"] == "running"
    assert not any(map(is_alive, everyone))
    assert not running_claims(stack.store())
    assert not list(stack.folder.glob("*/tmp/*"))

    stack.start_api(0)
    stack.wait_until_ready(0)
    assert stack.http.get("/readyz").status_code == 503
    assert [warning["code"] for warning in stack.http.get(path).json()["warnings"]] == ["no_workers"]
    stack.api.process.send_signal(signal.SIGINT)
    assert stack.api.process.wait(60) == 0
    stack.kill()
    stack.start(2)
    assert stack.result(experiment_id)["digest"] == right_digest(spec)
    assert stack.http.get("/readyz").status_code == 200


def test_a_backup_taken_in_mid_job_restores_and_finishes(stack, tmp_path):
    """Runs the commands of docs/operating/production.md."""
    done = stack.submit(toy(stack, shards=3, output_bytes=3_000_000))
    expected = stack.result(done)
    spec, half_run, _ = start_hanging(stack, tmp_path / "marker")
    backup = tmp_path / "panelsift.backup"
    if stack.postgres:
        url, restored = stack.settings["database_url"], stack.postgres.new_database()
        subprocess.run([stack.postgres.program("pg_dump"), "--format=custom", "--file", backup, url], check=True)
        subprocess.run([stack.postgres.program("pg_restore"), "--no-owner", "--dbname", restored, backup], check=True)
        stack.settings["database_url"] = restored
    else:
        copy = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('VACUUM INTO ?', [sys.argv[2]])"
        subprocess.run(["python3", "-c", copy, stack.settings["data_dir"] / "panelsift.db", backup], check=True)
        (tmp_path / "restored").mkdir()
        backup.rename(tmp_path / "restored" / "panelsift.db")
        stack.settings["data_dir"] = tmp_path / "restored"
    stack.kill()
    stack.start(2)
    assert stack.result(done) == expected
    assert stack.result(half_run)["digest"] == right_digest(spec)
