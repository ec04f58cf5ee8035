"""What the service assumes of the machine and of other software."""

import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from panelsift.base.errors import InputError
from panelsift_cli.service import migrate
from panelsift_store import tables
from panelsift_store.broker import Broker
from panelsift_store.keys import create_key, list_keys
from panelsift_store.settings import Settings
from panelsift_store.store import Store
from tests.harness.processes import free_port
from tests.harness.servers import private_pgbouncer, private_redis
from tests.harness.toy import right_digest
from tests.store.lab import Lab


@pytest.mark.parametrize("is_old", [False, True])
def test_files_are_private_in_a_folder_that_is_not(tmp_path, is_old):
    tmp_path.chmod(0o755)
    for name in ("panelsift.db", "broker.db") if is_old else ():
        (tmp_path / name).touch(0o644)
    store = Store(Settings(data_dir=tmp_path, database_url=None, broker_url=None))
    migrate(store.settings)
    create_key(store, "a", "read")
    assert store.broker.depth() == 0
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir() if path.suffix != ".lock"}
    assert {"panelsift.db", "panelsift.db-wal", "broker.db"} <= set(modes)
    assert set(modes.values()) == {0o600}


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(OSError, match=r"needs SQLite 3\.35 or later, and this Python has 3\.34\.1"):
        migrate(Settings(data_dir=tmp_path, database_url=None))


def test_a_sql_ascii_database_keeps_any_name_and_a_latin_one_is_refused(postgres, tmp_path):
    def settings(encoding):
        return Settings(
            data_dir=tmp_path, database_url=postgres.new_database(f"ENCODING {encoding} TEMPLATE template0")
        )

    migrate(plain := settings("SQL_ASCII"))
    create_key(Store(plain), "a", "read", "β-amyloid 試験")
    assert [key.name for key in list_keys(Store(plain))] == ["β-amyloid 試験"]
    with pytest.raises(InputError, match="encoding is LATIN1"):
        migrate(settings("LATIN1"))


@pytest.mark.usefixtures("toy_kind")
def test_jobs_run_behind_pgbouncer_in_transaction_mode_and_leave_its_sessions_unchanged(postgres, tmp_path):
    with private_pgbouncer(postgres.new_database()) as url:
        store = Store(Settings(data_dir=tmp_path / "data", database_url=url, broker_url=None))
        migrate(store.settings)
        (tmp_path / "spool").mkdir()
        lab = Lab(store, tmp_path / "spool")
        job = lab.submit(shards=40)
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lab.work, "wxyz"))
        assert lab.result(job)["digest"] == right_digest(lab.spec(shards=40))
        assert lab.rows(tables.jobs)[0].n_retries == 0
        with store.database.read() as connection:
            assert connection.exec_driver_sql("SHOW idle_in_transaction_session_timeout").scalar() == "0"
        store.close()


def test_celerys_own_variables_are_ignored(tmp_path, monkeypatch):
    with private_redis() as ours, private_redis() as anothers:
        for name in ("BROKER_URL", "BROKER_WRITE_URL", "BROKER_READ_URL", "RESULT_BACKEND"):
            monkeypatch.setenv(f"CELERY_{name}", anothers.url)
        broker = Broker(Settings(data_dir=tmp_path, broker_url=ours.url))
        broker.wake(1)
        broker.close()
        assert (ours.call("LLEN", "panelsift"), anothers.call("DBSIZE")) == (1, 0)


def test_rediss_verifies_the_certificate_and_its_host(tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=redis"
    naming = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *request.split(), *naming], check=True, capture_output=True)
    tls = f"tls-port {port}\ntls-cert-file {certificate}\ntls-key-file {key}\ntls-auth-clients no\n"
    with private_redis(tls) as server:
        credentials = server.url.removeprefix("redis://").partition("@")[0]

        def answers(host, query):
            return Broker(Settings(broker_url=f"rediss://{credentials}@{host}:{port}/0{query}")).depth() is not None

        assert answers("127.0.0.1", f"?ssl_ca_certs={certificate}")
        assert not answers("127.0.0.1", "")
        assert not answers("localhost", f"?ssl_ca_certs={certificate}")


def test_kernels_run_as_python_for_a_debugger():
    script = """
import inspect, panelsift
from panelsift.kernels import svm
from panelsift.simulation import simulate_study
study = simulate_study({"A": 24, "B": 16}, n_features=6, effect=1.5)
spec = {"kind": "panel_search", "label": {"column": "diagnosis", "positive": "cancer"}, "panel_size": 2,
        "split": {"column": "study", "train": ["A"], "test": ["B"]}, "candidates": {"count": 3}}
for name in ("lda", "neural_net"):
    best = panelsift.run(spec | {"classifier": {"name": name}}, study).result.best[0]
    print(best.features, round(best.score, 4))
print(inspect.isfunction(svm.fit_pairs))
"""

    def run(**variables):
        done = subprocess.run(
            [sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    *compiled, is_python = run()
    assert (is_python, run(NUMBA_DISABLE_JIT="1")) == ("False", [*compiled, "True"])
