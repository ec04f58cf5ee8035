"""Which key did what, and when. Triggers in the database refuse to change or delete an entry."""

from sqlalchemy import Connection

from panelsift_store.columns import new_id
from panelsift_store.tables import audit_log


def record(connection: Connection, project_id: str, key_id: str | None, action: str, resource_id: str) -> None:
    """Call it in the transaction that does the deed. An operator at the command line has no `key_id`."""
    entry = {"project_id": project_id, "key_id": key_id, "action": action, "resource_id": resource_id}
    connection.execute(audit_log.insert(), {"id": new_id("log"), **entry})
