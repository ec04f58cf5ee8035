"""The worker that `serve` runs as a process of its own."""

import json
import logging
import subprocess
import sys
import threading
from contextlib import suppress

from panelsift_store.settings import Settings

log = logging.getLogger(__name__)


class WorkerProcess:
    """Starts importing at once, and starts working at `begin`. It ends with this process, however that ends."""

    def __init__(self, settings: Settings, n_slots: int | None) -> None:
        # On a pipe, since any user can read a command line, and addresses hold passwords.
        orders = {"settings": settings.model_dump(mode="json", exclude={"api_key"}), "n_slots": n_slots}
        self._orders = json.dumps(orders).encode() + b"\n"
        self._stopping = threading.Event()
        self._replacing = threading.Lock()
        self._process = self._launch()

    def begin(self) -> None:
        threading.Thread(target=self._keep_running, daemon=True).start()

    def stop(self) -> None:
        with self._replacing:
            self._stopping.set()
        self._hang_up()
        try:
            self._process.wait(6)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _keep_running(self) -> None:
        while True:
            assert self._process.stdin
            with suppress(BrokenPipeError, ValueError):  # it has died, or has been told to stop
                self._process.stdin.write(self._orders)
            code = self._process.wait()
            if self._stopping.wait(0.5):
                return
            log.warning("The worker died, and is being started again", extra={"code": code})
            with self._replacing:
                if self._stopping.is_set():
                    return
                self._hang_up()
                self._process = self._launch()

    def _hang_up(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    @staticmethod
    def _launch() -> subprocess.Popen[bytes]:
        # -P keeps the current folder off the import path. With a group of its own, Ctrl-C reaches only us.
        command = [sys.executable, "-P", "-m", "panelsift_worker"]
        return subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, process_group=0)
