"""Private Redis, PostgreSQL and pgbouncer servers, each with a random password."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
import redis

from tests.harness.processes import Program, free_port, wait_for


def _find(program):
    # Debian keeps PostgreSQL's programs off the PATH.
    folders = [
        os.environ.get("PATH", ""),
        "/usr/sbin",
        *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)),
    ]
    return shutil.which(program, path=os.pathsep.join(folders)) or pytest.skip(f"{program} is not installed")


def _unprivileged(folder):
    """The options of a server that works in this folder, and refuses to run as root."""
    if os.geteuid():
        return {"cwd": folder}
    nobody = pwd.getpwnam("nobody")
    for path in (folder, *folder.iterdir()):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"cwd": folder, "user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Redis(Program):
    def __init__(self, folder, more=""):
        port, password = free_port(), secrets.token_hex(12)
        self.url = f"redis://:{password}@127.0.0.1:{port}/0"
        (folder / "redis.conf").write_text(f'bind 127.0.0.1\nport {port}\nsave ""\nrequirepass {password}\n{more}')
        super().__init__([_find("redis-server"), folder / "redis.conf"], folder / "redis.log", cwd=folder)

    def start(self):
        super().start()
        self.wait_until(self._answers)
        return self

    def call(self, *command):
        with redis.Redis.from_url(self.url, socket_timeout=10) as client:
            return client.execute_command(*command)

    def _answers(self):
        try:
            return self.call("PING")
        except redis.ConnectionError:
            return False


class Postgres(Program):
    def __init__(self, folder, fsync):
        self._programs = Path(_find("initdb")).resolve().parent
        port, password = free_port(), secrets.token_hex(12)
        self._address = f"postgresql://panelsift:{password}@127.0.0.1:{port}"
        (folder / "password").write_text(password)
        options = _unprivileged(folder)
        initdb = "-D data -U panelsift --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync"
        subprocess.run([self._programs / "initdb", *initdb.split()], check=True, capture_output=True, **options)
        serve = f"-D data -h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync={fsync}"
        super().__init__([self._programs / "postgres", *serve.split()], folder / "postgres.log", **options)

    def start(self):
        super().start()
        self.wait_until(self._answers)
        return self

    def stop(self, how=signal.SIGQUIT):
        """SIGQUIT is a crash, which needs recovery, and SIGINT a clean shutdown."""
        if self.is_running:
            self.process.send_signal(how)
            self.process.wait(60)

    def recovers(self):
        """Wait until it either answers or has ended."""
        wait_for(lambda: not self.is_running or self._answers(), "PostgreSQL to recover or stop")
        return self.is_running

    def new_database(self, options="", disk=None):
        """`disk` is a folder for its files."""
        name = f"db_{secrets.token_hex(4)}"
        with psycopg.connect(f"{self._address}/postgres", autocommit=True) as connection:
            if disk:
                os.chown(disk, self.process.uids().real, -1)
                connection.execute(f"CREATE TABLESPACE {name} LOCATION '{disk}'")
                options += f" TABLESPACE {name}"
            connection.execute(f"CREATE DATABASE {name} {options}")
        return f"{self._address}/{name}"

    def program(self, name):
        return self._programs / name

    def _answers(self):
        try:
            psycopg.connect(f"{self._address}/postgres").close()
        except psycopg.OperationalError:
            return False
        return True


@contextmanager
def private_redis(more=""):
    """`more` is added to its configuration."""
    with tempfile.TemporaryDirectory(prefix="panelsift-redis-") as folder:
        server = Redis(Path(folder), more)
        try:
            yield server.start()
        finally:
            server.kill()


@contextmanager
def private_pgbouncer(database_url):
    """In transaction mode, with two sessions that take turns. Gives the database's address through it."""
    target, port = urlsplit(database_url), free_port()
    with tempfile.TemporaryDirectory(prefix="panelsift-pgbouncer-") as name:
        folder = Path(name)
        (folder / "users").write_text(f'"{target.username}" "{target.password}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={target.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        server = Program([_find("pgbouncer"), "pgbouncer.ini"], folder / "log", **_unprivileged(folder)).start()
        try:
            server.wait_until(lambda: "process up" in server.log.read_text())
            yield database_url.replace(f":{target.port}/", f":{port}/")
        finally:
            server.kill()


@contextmanager
def private_postgres(*, fsync=True):
    with tempfile.TemporaryDirectory(prefix="panelsift-postgres-") as folder:
        server = Postgres(Path(folder), fsync)
        try:
            yield server.start()
        finally:
            server.stop()
