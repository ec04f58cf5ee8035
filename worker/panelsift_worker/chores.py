"""The loops that run beside the API: the sweeper and the webhook sender."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from panelsift_store import sweep, tasks
from panelsift_store.database import STORAGE_ERRORS
from panelsift_store.settings import Settings
from panelsift_store.store import Store
from panelsift_worker.webhooks import Sender

log = logging.getLogger(__name__)


@contextmanager
def running_chores(settings: Settings, *, send_webhooks: bool) -> Iterator[None]:
    store, stop, keeper = Store(settings, connections=4), threading.Event(), sweep.SpaceKeeper()

    def free_space(store: Store) -> None:
        keeper.free_space(store, stop.is_set)

    def repeat(seconds: float, *chores: Callable[[Store], None]) -> threading.Thread:
        def loop() -> None:
            while not stop.wait(seconds):
                for chore in chores:
                    try:
                        chore(store)
                    except Exception:
                        log.exception("A chore failed, and will be tried again", extra={"chore": chore.__name__})
                        stop.wait(1)

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        return thread

    # Each on its own thread, so that slow housekeeping never delays the recovery of a shard.
    threads = [
        repeat(0.25, sweep.requeue_expired, sweep.wake_idle_slots),
        repeat(1.0, sweep.forget_dead_slots, sweep.adopt_stranded, tasks.drop_expired),
        repeat(0.5, free_space),
    ]
    if send_webhooks:
        threads.append(repeat(0.2, Sender().send_due))
    try:
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + 1
        for thread in threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        # A command's own service ends at once, and must not leave what it has just deleted.
        with suppress(*STORAGE_ERRORS):
            if store.database.is_sqlite:
                keeper.free_space(store, lambda: time.monotonic() > deadline + 4)
        store.close()
