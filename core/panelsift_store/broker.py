"""Celery's part: a message wakes one idle worker slot, which then takes its shards from the database.

A message that is lost costs a moment, until the sweeper sends another; one that comes twice finds nothing to do.
"""

import logging
import os
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from panelsift_store.database import require_sqlite
from panelsift_store.settings import Settings, private_sqlite_file

log = logging.getLogger(__name__)

WORK_TASK = "panelsift.work"
QUEUE = "panelsift"
# For the slots that take only quick jobs.
QUICK_QUEUE = "panelsift-quick"


def celery_app(settings: Settings) -> Any:
    """docs/contributing/jobs.md gives the reason for each setting."""
    from celery import Celery

    # Meant for another program on this machine, they would overrule the settings below.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        os.environ.pop(name, None)
    app = Celery("panelsift", set_as_current=False, fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_default_queue=QUEUE,
        task_ignore_result=True,
        task_acks_late=False,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )
    if settings.broker_url:
        options = {"ack_emulation": False, "socket_timeout": 5, "socket_connect_timeout": 2, "max_retries": 0}
        app.conf.update(broker_url=settings.broker_url, broker_transport_options=options)
        if settings.broker_url.startswith("rediss://"):
            address = urlsplit(settings.broker_url)
            query = dict(parse_qsl(address.query))
            tls: dict[str, Any] = {name: query.pop(name) for name in list(query) if name.startswith("ssl_")}
            # kombu would verify nothing, and drops these options if the address has any of its own.
            verifies = tls.get("ssl_cert_reqs", "").lower() not in ("none", "cert_none")
            tls |= {"ssl_cert_reqs": ssl.CERT_REQUIRED if verifies else ssl.CERT_NONE, "ssl_check_hostname": verifies}
            app.conf.update(broker_url=address._replace(query=urlencode(query)).geturl(), broker_use_ssl=tls)
    else:
        require_sqlite()
        path = private_sqlite_file(settings.data_file("broker.db"))
        app.conf.update(
            broker_url="embedded://localhost",
            broker_transport="panelsift_store.embedded_broker:Transport",
            broker_transport_options={"path": str(path), "max_retries": 0},
        )
    return app


class Broker:
    """Publishes from a thread of its own, so that a broker that is down or frozen delays no request."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sender = ThreadPoolExecutor(1, thread_name_prefix="publisher")
        self._lock = threading.Lock()
        self._owed = {QUEUE: 0, QUICK_QUEUE: 0}

    @cached_property
    def app(self) -> Any:
        return celery_app(self._settings)

    def wake(self, n_slots: int, queue: str = QUEUE) -> None:
        with self._lock:
            if n_slots and not self._owed[queue]:
                self._sender.submit(self._send, queue)
            self._owed[queue] = max(self._owed[queue], n_slots)

    def _send(self, queue: str) -> None:
        with self._lock:
            n_slots, self._owed[queue] = self._owed[queue], 0
        try:
            with self.app.producer_or_acquire() as producer:
                # Messages that already wait will do as well, so the queue never grows past the number of slots.
                for _ in range(n_slots - producer.channel.queue_declare(queue).message_count):
                    self.app.send_task(WORK_TASK, queue=queue, ignore_result=True, producer=producer)
        except Exception as error:
            log.warning("The broker took no message", extra={"error": type(error).__name__})

    def depth(self) -> int | None:
        """How many messages wait, or None if the broker does not answer within a few seconds."""
        try:
            with self.app.connection_for_write() as connection:
                return int(connection.default_channel.queue_declare(QUEUE).message_count)
        except Exception:  # each transport has errors of its own
            return None

    def close(self) -> None:
        self._sender.shutdown()
