"""Registering and removing webhooks. `outbox` queues their deliveries."""

from collections.abc import Sequence

from sqlalchemy import func, select

from panelsift.base.errors import LimitError
from panelsift_store.columns import new_id
from panelsift_store.database import Callback
from panelsift_store.dependents import delete_unneeded
from panelsift_store.jobs import lock_project
from panelsift_store.outbox import check_target, new_secret
from panelsift_store.store import Store
from panelsift_store.tables import webhooks

# Each one adds a row to the transaction that ends a job.
MAX_WEBHOOKS = 100


def add_webhook(
    store: Store, project_id: str, url: str, events: Sequence[str], *, callback: Callback | None = None
) -> str:
    check_target(store.settings, url)
    webhook_id = new_id("wh")
    row = {"id": webhook_id, "project_id": project_id, "url": url, "events": list(dict.fromkeys(events))}
    with store.database.write() as connection:
        if callback:
            callback(connection, webhook_id)
        lock_project(connection, project_id)
        if (connection.scalar(select(func.count()).where(webhooks.c.project_id == project_id)) or 0) >= MAX_WEBHOOKS:
            raise LimitError(f"A project can have {MAX_WEBHOOKS} webhooks. Delete one that is no longer needed.")
        connection.execute(webhooks.insert(), row | {"secret": new_secret()})
    return webhook_id


def delete_webhook(store: Store, project_id: str, webhook_id: str, *, callback: Callback | None = None) -> None:
    """Deliveries that are still pending are dropped."""
    with store.database.write() as connection:
        delete_unneeded(connection, webhooks, project_id, webhook_id)
        if callback:
            callback(connection, webhook_id)
