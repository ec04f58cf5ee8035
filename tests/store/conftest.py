import pytest
from pydantic import TypeAdapter

from panelsift.experiments import engine
from panelsift_migrations import upgrade
from panelsift_store.settings import Settings
from panelsift_store.store import Store
from tests.harness.servers import private_postgres
from tests.harness.toy import extended_registry
from tests.store.lab import Lab


@pytest.fixture(scope="session")
def postgres():
    with private_postgres(fsync=False) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, tmp_path):
    """For an empty database."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    return Settings(data_dir=tmp_path / "data", database_url=url, broker_url=None, webhook_hosts=["127.0.0.1"])


@pytest.fixture
def store(settings):
    upgrade(settings)
    store = Store(settings)
    yield store
    store.close()


@pytest.fixture
def toy_kind(monkeypatch):
    registry = extended_registry()
    monkeypatch.setattr(engine, "KINDS", registry["KINDS"])
    monkeypatch.setattr(engine, "_SPECS", TypeAdapter(registry["AnySpec"]))


@pytest.fixture
def lab(store, toy_kind, tmp_path):
    (tmp_path / "spool").mkdir()
    return Lab(store, tmp_path / "spool")
