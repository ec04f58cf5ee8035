"""A worker: one process that imports everything once, then forks its slots and replaces any that dies.

It runs no job and opens no connection, which is what makes forking safe at any time.
"""

import logging
import multiprocessing
import os
import resource
import secrets
import signal
import socket
import sys
import time
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from celery.utils.sysinfo import cpu_budget
from threadpoolctl import threadpool_limits

from panelsift.base.work import Rates
from panelsift.kernels.preload import preload_kernels
from panelsift_store.logs import configure_logging
from panelsift_store.settings import Settings
from panelsift_worker.slot import STOP_SECONDS, run_slot
from panelsift_worker.spool import private_folder

log = logging.getLogger(__name__)

# macOS's system libraries do not survive a fork.
_PROCESSES = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")
# A slot that cannot start must not be restarted in a tight loop.
_SHORTEST_LIFE = 0.5
# Never Polars, whose thread pool does not survive a fork.
_NEEDED_LATER = ("celery.worker.consumer", "celery.worker.components", "sklearn.linear_model")


def preload() -> None:
    """Load what jobs would load on first use, so that every slot, and every replacement, is born warm."""
    for module in _NEEDED_LATER:
        import_module(module)
    preload_kernels()


def slot_memory(n_slots: int) -> int:
    """A slot's share of the machine's memory or the container's, within any limit on one process."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # it says "max" where there is no limit
            total = min(total, int(Path("/sys/fs/cgroup", name).read_text()))
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return total // n_slots if cap == resource.RLIM_INFINITY else min(total // n_slots, cap)


def run_worker(settings: Settings, n_slots: int | None, parent: int | None = None) -> None:
    """Run until SIGTERM or Ctrl-C, or until the file descriptor `parent` closes."""
    configure_logging(settings)
    n_slots = n_slots or cpu_budget(use_cgroup_quota=True).count
    settings = settings.model_copy(update={"slot_memory_bytes": settings.slot_memory_bytes or slot_memory(n_slots)})
    with threadpool_limits(1):
        rates = Rates.measure()
    name = f"{socket.gethostname()}-{secrets.token_hex(4)}"
    # Slots stop when this pipe closes, as it also does when this process is killed outright.
    lifeline, held_end = _PROCESSES.Pipe(duplex=False)
    signals, signal_end = _PROCESSES.Pipe(duplex=False)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: signal_end.send_bytes(b""))

    with private_folder() as folder:

        def start(index: int) -> tuple[BaseProcess, float]:
            arguments = settings, f"{name}-{index}", index == n_slots, rates, folder, lifeline, held_end
            process = _PROCESSES.Process(target=run_slot, args=arguments)
            process.start()
            return process, time.monotonic()

        slots = [start(index) for index in range(n_slots + 1)]  # the last is the quick slot
        log.info("The worker has started", extra={"worker": name, "slots": n_slots})
        stops = [signals.fileno()] if parent is None else [signals.fileno(), parent]
        try:
            while set(stops).isdisjoint(ended := wait(stops + [process.sentinel for process, _ in slots])):
                for index, (process, started) in enumerate(slots):
                    if process.sentinel in ended:
                        process.join()
                        if process.exitcode:
                            log.warning("A slot died", extra={"slot_id": f"{name}-{index}", "code": process.exitcode})
                        time.sleep(max(0.0, started + _SHORTEST_LIFE - time.monotonic()))
                        slots[index] = start(index)
        finally:
            held_end.close()
            deadline = time.monotonic() + STOP_SECONDS + 1
            for process, _ in slots:
                process.join(max(0.0, deadline - time.monotonic()))
                process.kill()
                process.join()
