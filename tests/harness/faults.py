"""Things that go wrong. Each harms only a stack's own processes and files, and mends what an operator would mend."""

import shutil
import signal
import sqlite3
import time
from contextlib import closing, contextmanager

from panelsift_store.broker import WORK_TASK
from tests.harness.processes import is_alive, send, wait_for


@contextmanager
def frozen(processes):
    send(processes, signal.SIGSTOP)
    try:
        yield
    finally:
        send(processes, signal.SIGCONT)


def _pick_worker(stack, rng):
    """Its processes, parent first. `serve` may be just now replacing its own."""
    worker = rng.choice(wait_for(lambda: [one for one in stack.worker_processes() if is_alive(one) and one.children()]))
    return [worker, *worker.children()]


def _replace(stack, family):
    wait_for(lambda: not any(map(is_alive, family)), "the worker's processes to go")
    for worker in stack.workers:
        if not worker.is_running:
            worker.start()


def kill_slot(stack, rng):
    send([rng.choice(_pick_worker(stack, rng)[1:])], signal.SIGKILL)


def kill_worker(stack, rng):
    send(family := _pick_worker(stack, rng), signal.SIGKILL)
    _replace(stack, family)


def kill_workers_parent(stack, rng):
    family = _pick_worker(stack, rng)
    family[0].kill()
    _replace(stack, family)


def terminate_worker(stack, rng):
    family = _pick_worker(stack, rng)
    family[0].terminate()
    _replace(stack, family)


def freeze_worker(stack, rng):
    with frozen(_pick_worker(stack, rng)):
        time.sleep(stack.store().settings.lease_seconds + 0.6)


def kill_api(stack, rng):
    if rng.random() < 0.5:
        stack.api.kill()
    else:
        stack.api.process.kill()
        stack.api.process.wait()
    stack.api.start()
    stack.wait_until_ready(0)


def duplicate_messages(stack, rng):
    for _ in range(20):
        stack.store().broker.app.send_task(WORK_TASK)


def flush_broker(stack, rng):
    for _ in range(50):  # for long enough to catch a message on its way
        if stack.redis:
            stack.redis.call("FLUSHALL")
        else:
            with closing(sqlite3.connect(stack.settings["data_dir"] / "broker.db", isolation_level=None)) as file:
                file.execute("DELETE FROM messages")
        time.sleep(0.01)


def fill_disk(stack, rng):
    """The database's writers may write to no file for a while, which fails as a full disk does."""
    holders = [stack.postgres] if stack.postgres else [stack.api, *stack.workers]

    def limit(size):
        for holder in holders:
            holder.limit_file_size(size)

    limit(0)
    time.sleep(1.5)
    limit("unlimited")
    if stack.postgres and not stack.postgres.recovers():  # it stops when it cannot write its log
        stack.postgres.start()


def restart_redis(stack, rng):
    stack.redis.kill()
    time.sleep(0.5)
    stack.redis.start()


def freeze_redis(stack, rng):
    with frozen(stack.redis.family()):
        time.sleep(rng.choice([1, 6]))  # the longer one outlasts the socket timeout


def restart_postgres(stack, rng):
    stack.postgres.stop(signal.SIGINT)
    stack.postgres.start()


def crash_postgres(stack, rng):
    stack.postgres.stop(signal.SIGQUIT)
    stack.postgres.start()


def faults_of(stack):
    faults = [kill_slot, kill_worker, kill_workers_parent, terminate_worker, freeze_worker, kill_api]
    faults += [duplicate_messages, flush_broker]
    if shutil.which("prlimit"):
        faults.append(fill_disk)
    if stack.name == "production":
        faults += [restart_redis, freeze_redis, restart_postgres, crash_postgres]
    return faults
