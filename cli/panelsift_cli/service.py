"""Starts the service's processes. Heavy imports wait until the worker is launched, so that both load at once."""

import logging
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import SecretStr, ValidationError

from panelsift.base.errors import InputError
from panelsift_cli.console_link import announce_console
from panelsift_cli.worker_process import WorkerProcess
from panelsift_store.logs import configure_logging
from panelsift_store.settings import Settings
from panelsift_worker import starting_up

if TYPE_CHECKING:
    from panelsift_cli.http_server import HttpServer

log = logging.getLogger(__name__)

KEY_FILE = "api_key"


@dataclass(frozen=True)
class Service:
    url: str
    key: str


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"PANELSIFT_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors())
        raise InputError(" ".join(faults)) from None


def server_key(settings: Settings) -> str:
    """PANELSIFT_API_KEY, or else the key in the data folder, which is made on first use."""
    if settings.api_key is not None:
        return settings.api_key.get_secret_value()
    path = settings.data_file(KEY_FILE)
    if not path.exists():
        from panelsift_store.keys import new_key

        # A temporary file is private, and a link appears whole, and only for the first process that tries.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(new_key(), file=draft, flush=True)
            path.hardlink_to(Path(draft.name))
    return path.read_text().strip()


def migrate(settings: Settings | None = None) -> None:
    from alembic.util import CommandError
    from sqlalchemy.exc import DBAPIError

    from panelsift_migrations import upgrade

    try:
        upgrade(settings or read_settings())
    except DBAPIError as error:
        cause = " ".join(str(error.orig).split())  # the driver's message has several lines
        raise OSError(f"The database (PANELSIFT_DATABASE_URL) cannot be used: {cause}") from None
    except CommandError as error:
        raise InputError(f"A newer panelsift wrote this database; upgrade to open it. {error}") from None


def worker(concurrency: int | None) -> None:
    settings = read_settings()
    with starting_up():
        from panelsift_worker.supervisor import preload, run_worker

        preload()
    run_worker(settings, concurrency)


def serve(host: str, port: int, workers: int | None, open_console: bool) -> None:
    settings = read_settings()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))  # uvicorn calls this after it has shut down
    with _listen(host, port) as listener, _service(settings, workers, send_webhooks=True) as server:
        key = "PANELSIFT_API_KEY" if settings.api_key else str(settings.data_file(KEY_FILE))
        log.info("panelsift is serving", extra={"url": _url(listener), "key_is_in": key})
        announce_console(_url(listener), settings, server_key(settings), open_console)
        server.run([listener])


@contextmanager
def embedded_service(settings: Settings, workers: int | None = None) -> Iterator[Service]:
    """The whole service on a free loopback port, for as long as the block runs. It logs only errors unless told."""
    if "log_level" not in settings.model_fields_set:
        settings = settings.model_copy(update={"log_level": "error"})
    # A server may share the database, and a command without its settings would use up its webhooks' attempts.
    with _listen("127.0.0.1", 0) as listener, _service(settings, workers, send_webhooks=False) as server:
        service = Service(_url(listener), server_key(settings))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            while not server.started:
                thread.join(0.005)
                if not thread.is_alive():
                    raise OSError("The service did not start. Its log is above.")
            yield service
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def _service(settings: Settings, workers: int | None, *, send_webhooks: bool) -> Iterator["HttpServer"]:
    """Everything but the HTTP loop, which the caller runs."""
    configure_logging(settings)
    with ExitStack() as stack:
        with starting_up():
            process = None if workers == 0 else WorkerProcess(settings, workers)
            if process:
                stack.callback(process.stop)
            migrate(settings)
            if process:
                process.begin()

            from panelsift_cli.http_server import HttpServer
            from panelsift_worker.chores import running_chores

            server = HttpServer(settings.model_copy(update={"api_key": SecretStr(server_key(settings))}))
        stack.enter_context(running_chores(settings, send_webhooks=send_webhooks))
        yield server


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise OSError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
