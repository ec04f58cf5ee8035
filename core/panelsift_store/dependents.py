"""Things that others need cannot be deleted. Foreign keys enforce that; this words the refusals."""

from sqlalchemy import Connection, Table, select

from panelsift.base.errors import quoted
from panelsift_store.database import owned_row
from panelsift_store.errors import ConflictError, NotFoundError
from panelsift_store.tables import metadata


def hold(connection: Connection, table: Table, identifier: str | None) -> None:
    """Keep a row from being deleted until this transaction has stored something that points at it."""
    if identifier is None:
        return
    lock = select(table.c.id).where(table.c.id == identifier).with_for_update(read=True, key_share=True)
    if connection.scalar(lock) is None:
        raise NotFoundError(table.info["noun"], identifier)


def delete_unneeded(connection: Connection, table: Table, project_id: str, identifier: str) -> None:
    """Delete a project's row, or name what still needs it."""
    owned_row(connection, table, project_id, identifier)
    connection.execute(select(table.c.id).where(table.c.id == identifier).with_for_update())
    for other in metadata.tables.values():
        for key in other.foreign_keys:
            if key.references(table) and key.ondelete is None:
                users = connection.scalars(select(other.c.id).where(key.parent == identifier).limit(3)).all()
                if users:
                    raise ConflictError(
                        f"The {table.info['noun']} is still needed by {other.info['noun']} {quoted(users)}. "
                        "Delete what needs it first."
                    )
    connection.execute(table.delete().where(table.c.id == identifier))
