"""Sends the outbox's deliveries, as the Standard Webhooks specification describes: each at least once."""

import asyncio
import base64
import hmac
import logging
import random
import ssl
import threading
import time
from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx
from sqlalchemy import Row, func, select

from panelsift.base.errors import InputError
from panelsift_store.columns import new_id
from panelsift_store.database import Clock
from panelsift_store.jobs import VERSION
from panelsift_store.outbox import SECRET_PREFIX, check_target
from panelsift_store.store import Store
from panelsift_store.tables import deliveries, delivery_attempts, webhooks

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 15
# Multiples of `webhook_retry_seconds`. By default: 5 s, 30 s, 5 min, 30 min, then 2, 5, 10, 20 and 24 hours.
_RETRY_STEPS = (1, 6, 60, 360, 1440, 3600, 7200, 14400, 17280)
_LONGEST_RETRY_AFTER = 24 * 3600
_MOST_RECEIVERS_A_PROJECT = 32

_IS_DUE = deliveries.c.due <= Clock()


@dataclass(frozen=True)
class _Answer:
    status_code: int | None
    error: str | None
    retry_after: int = 0


class Sender:
    """One thread for each webhook that has something due, so that a slow receiver delays only itself."""

    def __init__(self) -> None:
        # By the ids of the webhook and of its project.
        self._threads: dict[tuple[str, str], threading.Thread] = {}

    def send_due(self, store: Store) -> None:
        self._threads = {ids: thread for ids, thread in self._threads.items() if thread.is_alive()}
        n_busy = Counter(project_id for _, project_id in self._threads)
        due = select(webhooks.c.id, webhooks.c.project_id).join_from(deliveries, webhooks).where(_IS_DUE)
        with store.database.read() as connection:
            rows = connection.execute(due.group_by(*due.selected_columns).order_by(func.min(deliveries.c.due))).all()
        for webhook_id, project_id in rows:
            # The limit is each project's own, so that its hanging receivers hold up no other's.
            if (webhook_id, project_id) not in self._threads and n_busy[project_id] < _MOST_RECEIVERS_A_PROJECT:
                n_busy[project_id] += 1
                thread = threading.Thread(target=_send_all, args=[store, webhook_id], daemon=True)
                self._threads[webhook_id, project_id] = thread
                thread.start()


def _send_all(store: Store, webhook_id: str) -> None:
    try:
        while claimed := _claim(store, webhook_id):
            webhook, delivery = claimed
            answer = asyncio.run(_post(store, webhook, delivery))
            _record(store, delivery, answer)
            if answer.error:  # let other webhooks have the thread
                return
    except Exception:
        log.exception("A webhook could not be sent", extra={"webhook_id": webhook_id})


def _claim(store: Store, webhook_id: str) -> tuple[Row[Any], Row[Any]] | None:
    """Moving `due` on is the lease: if this process dies, the delivery simply falls due again."""
    oldest = select(deliveries.c.id).where(_IS_DUE, deliveries.c.webhook_id == webhook_id).order_by(deliveries.c.due)
    oldest = oldest.limit(1).with_for_update(skip_locked=True).correlate(None)
    lease_end = Clock() + _TIMEOUT_SECONDS + store.settings.lease_seconds
    take = deliveries.update().where(deliveries.c.id == oldest.scalar_subquery()).values(due=lease_end)
    with store.database.write(durable=False) as connection:
        delivery = connection.execute(take.returning(deliveries)).first()
        if delivery is None:
            return None
        return connection.execute(webhooks.select().where(webhooks.c.id == webhook_id)).one(), delivery


async def _post(store: Store, webhook: Row[Any], delivery: Row[Any]) -> _Answer:
    try:
        check_target(store.settings, webhook.url)  # the allowed hosts may have changed since it was registered
    except InputError as error:
        return _Answer(None, str(error))
    timestamp = str(int(time.time()))
    key = base64.b64decode(webhook.secret.removeprefix(SECRET_PREFIX))
    signature = hmac.digest(key, f"{delivery.id}.{timestamp}.{delivery.body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "user-agent": f"panelsift/{VERSION}",
        "webhook-id": delivery.id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        # The deadline is for the whole exchange, and the body is never read, so no receiver can hold on to us.
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            httpx.AsyncClient(verify=_certificates(), trust_env=False, follow_redirects=False, timeout=None) as client,
            client.stream("POST", webhook.url, content=delivery.body, headers=headers) as response,
        ):
            status, retry_after = response.status_code, response.headers.get("retry-after", "")
    except TimeoutError:
        return _Answer(None, f"The receiver did not answer within {_TIMEOUT_SECONDS} seconds.")
    except Exception as error:  # whatever it was, the attempt must be counted
        return _Answer(None, f"The receiver could not be reached: {type(error).__name__}: {error}")
    if response.is_success:
        return _Answer(status, None)
    hint = " Redirects are not followed." if response.is_redirect else ""
    pause = min(int(retry_after[:9]), _LONGEST_RETRY_AFTER) if retry_after.isdecimal() else 0
    return _Answer(status, f"The receiver answered {status}.{hint}", pause)


def _record(store: Store, delivery: Row[Any], answer: _Answer) -> None:
    attempt = delivery.attempts + 1
    change: dict[str, Any] = {"status": "failed" if answer.error else "delivered", "due": None}
    if answer.error and answer.status_code != httpx.codes.GONE and attempt <= len(_RETRY_STEPS):
        pause = store.settings.webhook_retry_seconds * _RETRY_STEPS[attempt - 1] * random.uniform(1, 1.1)
        change = {"due": Clock() + max(pause, answer.retry_after)}
    same = deliveries.update().where(deliveries.c.id == delivery.id, deliveries.c.attempts == delivery.attempts)
    with store.database.write() as connection:
        if connection.execute(same.values(attempts=attempt, **change)).rowcount:
            row = {"delivery_id": delivery.id, "attempt": attempt, "status_code": answer.status_code}
            connection.execute(delivery_attempts.insert(), row | {"id": new_id("att"), "error": answer.error})
    fields = {"webhook_id": delivery.webhook_id, "job_id": delivery.resource_id, "status": answer.status_code}
    log.info("A webhook was not accepted" if answer.error else "A webhook was delivered", extra=fields)


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
