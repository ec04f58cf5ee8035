"""Shows on standard error how far an experiment has come."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from panelsift_client.types import Experiment

# A service that has just started has no worker yet, which is no news.
_WORKER_START_SECONDS = 10


@contextmanager
def progress_bar() -> Iterator[Callable[[Experiment], None]]:
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TextColumn("{task.fields[left]}"))
    with Progress(*columns, console=console, auto_refresh=False) as bar:
        task = bar.add_task("queued", total=1, left="")
        quiet_until = time.monotonic() + _WORKER_START_SECONDS

        def show(experiment: Experiment) -> None:
            nonlocal quiet_until
            fraction, seconds = experiment["progress"]["fraction"], experiment["progress"]["eta_seconds"]
            left = f"about {seconds:.0f} s left" if seconds else ""
            bar.update(task, description=experiment["status"], completed=fraction, left=left, refresh=True)
            for warning in experiment["warnings"]:
                if warning["code"] == "no_workers" and time.monotonic() > quiet_until:
                    quiet_until = float("inf")
                    console.print(warning["message"], markup=False)

        yield show
