"""Shows on standard error how far an experiment has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from panelsift_client.types import Experiment


@contextmanager
def progress_bar() -> Iterator[Callable[[Experiment], None]]:
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TextColumn("{task.fields[left]}"))
    with Progress(*columns, console=console, auto_refresh=False) as bar:
        task = bar.add_task("queued", total=1, left="")
        noted: set[str] = set()

        def show(experiment: Experiment) -> None:
            fraction, seconds = experiment["progress"]["fraction"], experiment["progress"]["eta_seconds"]
            left = f"about {seconds:.0f} s left" if seconds else ""
            bar.update(task, description=experiment["status"], completed=fraction, left=left, refresh=True)
            for warning in experiment["warnings"]:
                if warning["code"] == "no_workers" and warning["message"] not in noted:
                    noted.add(warning["message"])
                    console.print(warning["message"], markup=False)

        yield show
