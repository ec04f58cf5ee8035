"""Finds the service that a command talks to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from panelsift_client import Client


@contextmanager
def connect(*, workers: int | None = None, **changes: Any) -> Iterator[Client]:
    """The service at PANELSIFT_URL, or else one of this command's own, with `changes` to its settings."""
    if os.environ.get("PANELSIFT_URL"):
        with Client(retries=4) as client:
            yield client
        return

    from panelsift_cli.service import embedded_service, read_settings

    settings = read_settings().model_copy(update=changes)
    with embedded_service(settings, workers) as service, Client(service.url, service.key) as client:
        yield client
