"""Queues webhook deliveries in the transaction that makes them true. The worker package sends them."""

import base64
import json
import secrets

from sqlalchemy import Connection, select

from panelsift.base.errors import InputError, quoted
from panelsift_store.columns import new_id, now
from panelsift_store.database import Clock
from panelsift_store.settings import Settings
from panelsift_store.tables import deliveries, webhooks

EVENTS = ("experiment.succeeded", "experiment.failed", "experiment.cancelled", "dataset.ready", "dataset.failed")
SECRET_PREFIX = "whsec_"


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def check_target(settings: Settings, url: str) -> None:
    """Refuse an address outside the allowed hosts. It is parsed by the library that will connect to it."""
    import httpx

    try:
        target = httpx.URL(url)
        host = target.host
    except (httpx.InvalidURL, ValueError) as error:
        raise InputError(f"The webhook's url is not valid: {error}") from error
    port = target.port or (443 if target.scheme == "https" else 80)
    if target.scheme not in ("http", "https") or not host or not 0 < port < 2**16:
        raise InputError("The webhook's url must look like https://host/path or http://host:port/path.")
    name = f"[{host}]" if ":" in host else host
    if not {name, f"{name}:{port}"} & set(settings.webhook_hosts):
        allowed = (
            f"The allowed hosts are {quoted(settings.webhook_hosts)}"
            if settings.webhook_hosts
            else "No host is allowed"
        )
        raise InputError(
            f"Webhooks may not be sent to {name}:{port}. {allowed}; "
            "the service's operator can add one to PANELSIFT_WEBHOOK_HOSTS."
        )


def announce(
    connection: Connection, project_id: str, noun: str, resource_id: str, status: str, external_id: str | None
) -> None:
    event = f"{noun}.{status}"
    data = {"id": resource_id, "status": status, "external_id": external_id}
    body = json.dumps({"type": event, "timestamp": now().isoformat().replace("+00:00", "Z"), "data": data})
    # The lock keeps a webhook from being deleted between this read and the insert.
    own = select(webhooks.c.id, webhooks.c.events).where(webhooks.c.project_id == project_id)
    for webhook in connection.execute(own.with_for_update(read=True, key_share=True)).all():
        if event in webhook.events:
            delivery = {"webhook_id": webhook.id, "event": event, "resource_id": resource_id, "body": body}
            connection.execute(deliveries.insert().values(id=new_id("msg"), status="pending", due=Clock(), **delivery))
