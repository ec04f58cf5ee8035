import contextlib
import socket
import subprocess
import time
from pathlib import Path

import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, what="the condition", seconds=90):
    """The first true value of `condition()`. The deadline only ends a hang; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}"
        time.sleep(0.02)
    return value


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def peak_megabytes(process):
    """The most memory that it has held. Linux only."""
    [line] = [line for line in Path(f"/proc/{process.pid}/status").read_text().split("\n") if line.startswith("VmHWM")]
    return int(line.split()[1]) * 1024 / 1e6


def send(processes, signal):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(signal)


class Program:
    """A command that can be killed and started again. Its output goes to `log`."""

    def __init__(self, command, log, **options):
        self.command, self.log, self._options = [str(part) for part in command], log, options
        self.process = None

    def start(self):
        with self.log.open("ab") as log:
            self.process = psutil.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self._options)
        return self

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def family(self):
        """The process and all that it has started."""
        return [self.process, *self.process.children(recursive=True)] if self.is_running else []

    def kill(self):
        family = self.family()
        send(family, 9)
        wait_for(lambda: not any(map(is_alive, family)), "the killed processes to go")
        if self.process:
            self.process.wait()

    def limit_file_size(self, size):
        """Linux only. It runs as the program's own user, and twice, to catch a child that was just being forked."""
        user = {name: value for name, value in self._options.items() if name in ("user", "group", "extra_groups")}
        for _ in range(2):
            for process in self.family():
                limit = ["prlimit", f"--pid={process.pid}", f"--fsize={size}:"]
                done = subprocess.run(limit, capture_output=True, text=True, **user)
                assert done.returncode == 0 or not is_alive(process), done.stderr

    def wait_until(self, is_ready):
        def ready():
            assert self.is_running, f"{self.command} ended:\n{self.log.read_text()[-4000:]}"
            return is_ready()

        wait_for(ready, f"{self.command} to be ready")
