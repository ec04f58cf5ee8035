"""No container is started here. Compose checks the file, and its commands then run as plain processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from panelsift.simulation import simulate_study
from panelsift_store.settings import Settings
from tests.harness.processes import Program
from tests.harness.servers import private_postgres, private_redis
from tests.harness.stack import PANELSIFT, Stack

ROOT = Path(__file__).parents[2]
SECRETS = {"POSTGRES_PASSWORD": "first", "REDIS_PASSWORD": "second", "PANELSIFT_API_KEY": "a-key-for-this-test-only"}


@pytest.fixture(scope="module")
def compose():
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(command[0]) or subprocess.run([*command, "version"], capture_output=True).returncode:
        pytest.skip("Docker Compose is not installed")

    def config(secrets):
        environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ} | secrets
        arguments = ["--file", "docker-compose.yml", "--env-file", os.devnull, "config", "--format", "json"]
        return subprocess.run(command + arguments, cwd=ROOT, env=environment, capture_output=True, text=True)

    return config


@pytest.fixture(scope="module")
def services(compose):
    done = compose(SECRETS)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(compose, missing):
    done = compose(SECRETS | {missing: ""})
    assert done.returncode != 0
    assert missing in done.stderr


def test_only_the_api_is_published_and_every_service_is_checked(services):
    published = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert list(published) == ["api"]
    assert [(port["host_ip"], port["target"]) for port in published["api"]] == [("127.0.0.1", 8000)]
    assert all(service["healthcheck"]["test"] for service in services.values())
    assert [volume["type"] for volume in services["postgres"]["volumes"]] == ["volume"]


def test_the_image_is_not_root_and_holds_every_package():
    assert re.findall(r"^USER (\w+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]
    let_in = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert {package.parent.name for package in ROOT.glob("*/panelsift*") if (package / "py.typed").exists()} <= {
        *let_in
    }


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "operating/production.md").read_text()
    assert [name for name in Settings.model_fields if f"`PANELSIFT_{name.upper()}`" not in page] == []


def test_the_files_commands_and_settings_run_an_experiment(services, tmp_path):
    with ExitStack() as cleanup:
        database_url = cleanup.enter_context(private_postgres(fsync=False)).new_database()
        broker_url = cleanup.enter_context(private_redis()).url
        stack = Stack("production", tmp_path, {}, toy_kind=False)
        stack.http.headers["Authorization"] = f"Bearer {SECRETS['PANELSIFT_API_KEY']}"
        cleanup.callback(stack.kill)
        # The only changes: this machine's private servers stand in for the containers.
        stand_ins = {
            "postgresql://panelsift:first@postgres:5432/panelsift": database_url,
            "redis://:second@redis:6379/0": broker_url,
            "0.0.0.0": "127.0.0.1",
            "8000": str(stack.port),
        }

        def local(text):
            return re.sub("|".join(map(re.escape, stand_ins)), lambda match: stand_ins[match[0]], text)

        def start(service, name):
            (folder := tmp_path / name).mkdir()
            environment = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "TMPDIR": str(folder)}
            environment |= {"PANELSIFT_DATA_DIR": str(folder / "data")}
            environment |= {variable: local(value) for variable, value in service["environment"].items()}
            form, *probe = [local(part).replace("$$", "$") for part in service["healthcheck"]["test"]]

            def is_healthy():
                check = probe if form == "CMD" else ["sh", "-c", *probe]
                return subprocess.run(check, env=environment, capture_output=True).returncode == 0

            assert not is_healthy()
            program = Program([PANELSIFT, *map(local, service["command"])], folder / "log", env=environment).start()
            stack.workers.append(program)
            program.wait_until(is_healthy)

        start(services["api"], "api")
        start(services["worker"], "worker")
        spec = {"kind": "differential", "dataset_id": stack.upload(simulate_study()), "label": {"column": "diagnosis"}}
        assert stack.result(stack.submit(spec))["provenance"]["seed"] == 0
        assert stack.http.get("/readyz").status_code == 200
        assert not list(tmp_path.glob("*/data"))  # a container's disk holds nothing that matters
