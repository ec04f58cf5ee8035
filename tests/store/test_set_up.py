import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from panelsift.base.errors import InputError
from panelsift_cli.service import migrate, read_settings, server_key
from panelsift_migrations import upgrade
from panelsift_store.database import Database
from panelsift_store.settings import Settings
from panelsift_store.tables import metadata, projects


def test_migrations_from_empty_give_exactly_the_tables(store):
    with store.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_database_is_refused(store):
    with store.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="newer panelsift"):
        migrate(store.settings)


def test_writers_take_turns_and_a_failed_transaction_leaves_nothing(settings):
    upgrade(settings)
    databases = [Database(settings) for _ in range(4)]
    with databases[0].write() as connection:
        connection.execute(projects.insert().values(id="0"))

    def count_up(database):
        for _ in range(25):
            with database.write(durable=False) as connection:
                connection.exec_driver_sql("SELECT 1" if database.is_sqlite else "LOCK TABLE projects")
                connection.execute(projects.update().values(id=str(int(connection.scalar(projects.select())) + 1)))
        with pytest.raises(KeyError), database.write() as connection:
            connection.execute(projects.delete())
            raise KeyError

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(count_up, databases))
    with databases[0].read() as connection:
        assert connection.scalar(projects.select()) == "100"


def test_a_connection_that_postgresql_ended_while_it_idled_is_replaced(postgres, tmp_path):
    settings = Settings(data_dir=tmp_path, database_url=postgres.new_database())
    database, operator = Database(settings, connections=1), Database(settings)
    with database.read() as connection:
        ended = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
    with operator.read() as connection:
        assert connection.exec_driver_sql(f"SELECT pg_terminate_backend({ended}, 60000)").scalar()
    time.sleep(0.1)
    with database.write() as connection:
        assert connection.exec_driver_sql("SELECT pg_backend_pid()").scalar() != ended
        assert connection.exec_driver_sql("SHOW plan_cache_mode").scalar() == "force_custom_plan"


def test_the_generated_key_is_private_and_made_once(tmp_path):
    settings = Settings(data_dir=tmp_path / "data", api_key=None)
    with ThreadPoolExecutor(8) as threads:
        [key] = set(threads.map(server_key, [settings] * 8))
    [file] = settings.data_dir.iterdir()
    assert file.read_text().strip() == key
    assert (settings.data_dir.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)


def test_a_bad_setting_is_named_without_its_value(monkeypatch):
    monkeypatch.setenv("PANELSIFT_DATABASE_URL", "mysql://user:hunter2@db/panelsift")
    with pytest.raises(InputError, match="PANELSIFT_DATABASE_URL") as refusal:
        read_settings()
    assert "hunter2" not in str(refusal.value)
