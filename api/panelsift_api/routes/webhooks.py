"""Asking to be told when a job ends."""

from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from anyio import to_thread
from fastapi import Query, Response
from pydantic import AfterValidator, Field
from sqlalchemy import Row

from panelsift.base.errors import unknown_name
from panelsift.base.schema import Schema
from panelsift_api import changes, paging
from panelsift_api.access import Call, Context, keyed_router
from panelsift_api.changes import Creating
from panelsift_api.problems import documented
from panelsift_store import listing, webhooks
from panelsift_store.database import Callback
from panelsift_store.outbox import EVENTS

router = keyed_router("/v1/webhooks", "webhooks")

Paging = Annotated[paging.StoredQuery, Query()]


def _known_event(event: str) -> str:
    if event not in EVENTS:
        raise unknown_name("event", event[:200], EVENTS)
    return event


Event = Annotated[str, AfterValidator(_known_event), Field(json_schema_extra={"enum": [*EVENTS]})]


class WebhookRequest(Schema):
    url: str = Field(
        max_length=2000,
        description="Its host must be in PANELSIFT_WEBHOOK_HOSTS",
        examples=["https://lims.example.org/panelsift"],
    )
    events: list[Event] = Field(list(EVENTS), min_length=1, examples=[["experiment.succeeded"]])


class Webhook(paging.Stored):
    url: str = Field(description="To a read key, with `***` for any user, password and query")
    events: list[str]


class NewWebhook(Webhook):
    secret: str = Field(description="Signs the deliveries, by Standard Webhooks. It is shown only now")


class DeliveryAttempt(paging.Stored):
    delivery_id: str = Field(description="The `webhook-id` header, the same in every attempt")
    event: str
    resource_id: str
    status: Literal["pending", "delivered", "failed"] = Field(description="Of the delivery as a whole, now")
    attempt: int
    status_code: int | None = Field(description="null where no answer came")
    error: str | None = Field(description="null for the attempt that succeeded")


def _fields(call: Context, row: Row[Any]) -> dict[str, Any]:
    if call.caller.role == "write":
        return row._asdict()
    url = urlsplit(row.url)
    _, has_user, host = url.netloc.rpartition("@")
    hidden = url._replace(netloc=f"***@{host}" if has_user else host, query="***" if url.query else "", fragment="")
    return row._asdict() | {"url": hidden.geturl()}


def _show(call: Context, webhook_id: str) -> NewWebhook:
    return NewWebhook(**_fields(call, listing.get_row(call.store, listing.WEBHOOKS, call.project, webhook_id)))


@router.post("", status_code=201, response_model=NewWebhook, responses=changes.CREATE_ERRORS)
async def create_webhook(call: Call, creator: Creating, body: WebhookRequest) -> Response:
    async def make(callback: Callback) -> str:
        return await to_thread.run_sync(
            lambda: webhooks.add_webhook(call.store, call.project, body.url, body.events, callback=callback)
        )

    answer = await creator.create("webhook", changes.as_sent(body), make, _show)
    return changes.located(answer, router.prefix)


@router.get("", response_model=paging.Page[Webhook], responses=paging.OR_CSV)
def list_webhooks(call: Call, query: Paging) -> Response:
    """Newest first."""
    return paging.stored_list(call, listing.WEBHOOKS, query, Webhook, lambda row: _fields(call, row))


@router.get("/{webhook_id}", responses=documented(404))
def get_webhook(call: Call, webhook_id: str) -> Webhook:
    return Webhook(**_show(call, webhook_id).model_dump(exclude={"secret"}))


@router.delete("/{webhook_id}", status_code=204, responses=documented(403, 404))
def delete_webhook(call: Call, webhook_id: str) -> None:
    """Deliveries that are still pending are dropped."""
    changes.delete(call, "webhook", webhooks.delete_webhook, webhook_id)


@router.get(
    "/{webhook_id}/deliveries", response_model=paging.Page[DeliveryAttempt], responses=paging.OR_CSV | documented(404)
)
def list_deliveries(call: Call, webhook_id: str, query: Paging) -> Response:
    """Every attempt, newest first."""
    webhook = _show(call, webhook_id)
    return paging.stored_list(call, listing.DELIVERY_ATTEMPTS, query, DeliveryAttempt, webhook_id=webhook.id)
