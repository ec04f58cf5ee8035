"""Which key did what, and when."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from panelsift_api import paging
from panelsift_api.access import Call, keyed_router
from panelsift_store import listing

router = keyed_router("/v1/audit-log", "audit log")


class AuditEntry(paging.Stored):
    key_id: str | None = Field(description="`server` for the server's own key; null for the command line's `keys`")
    action: str = Field(examples=["experiment.create", "model.predict"])
    resource_id: str


class AuditLogQuery(paging.StoredQuery):
    key_id: str | None = None
    action: str | None = None
    resource_id: str | None = None


@router.get("", response_model=paging.Page[AuditEntry], responses=paging.OR_CSV)
def list_audit_log(call: Call, query: Annotated[AuditLogQuery, Query()]) -> Response:
    """Every change and every prediction in the project, newest first. No entry is ever altered or removed."""
    return paging.stored_list(call, listing.AUDIT_LOG, query, AuditEntry)
