"""The commands that start the service's processes."""

from argparse import Namespace

from panelsift_cli import service


def serve(arguments: Namespace) -> None:
    service.serve(arguments.host, arguments.port, arguments.workers, arguments.open)


def worker(arguments: Namespace) -> None:
    service.worker(arguments.concurrency)


def migrate(_: Namespace) -> None:
    service.migrate()
