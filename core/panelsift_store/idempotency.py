"""Lets a request be sent many times, even at once, and create one thing.

A key is claimed in the transaction that creates the thing, so neither can exist without the other, and a crash
leaves no key half claimed.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam

from panelsift.base.errors import InputError
from panelsift_store.database import upsert
from panelsift_store.store import Store
from panelsift_store.tables import idempotency_keys as table

_IS_OWN = (table.c.project_id == bindparam("project")) & (table.c.key == bindparam("own_key"))
_EARLIER = table.select().where(_IS_OWN)
_SETTLE = table.update().where(_IS_OWN, table.c.answer.is_(None))


class AlreadyClaimedError(Exception):
    """Another request with this key has committed first. Rolls back the transaction that it is raised in."""


@dataclass(frozen=True)
class Attempt:
    store: Store
    project_id: str
    key: str
    request_sha256: str

    def earlier(self) -> Row[Any] | None:
        """The `resource_id` that this key made, and the `answer` if one has been given."""
        with self.store.database.read() as connection:
            row = connection.execute(_EARLIER, self._own).first()
        if row is not None and row.request_sha256 != self.request_sha256:
            raise InputError(
                f"Idempotency-Key {self.key!r} was already used for a different request, which made "
                f"{row.resource_id!r}. Send that request again unchanged, or use a new key."
            )
        return row

    def claim(self, connection: Connection, resource_id: str) -> None:
        row = {"project_id": self.project_id, "key": self.key, "request_sha256": self.request_sha256}
        insert = upsert(connection, table).on_conflict_do_nothing().returning(table.c.key)
        if connection.scalar(insert, row | {"resource_id": resource_id}) is None:
            raise AlreadyClaimedError

    def settle(self, answer: dict[str, Any]) -> dict[str, Any]:
        """The first answer to be offered becomes the answer to every replay."""
        with self.store.database.write(durable=False) as connection:
            if connection.execute(_SETTLE, self._own | {"answer": answer}).rowcount:
                return answer
            settled = connection.execute(_EARLIER, self._own).first()
        return answer if settled is None else settled.answer

    @property
    def _own(self) -> dict[str, Any]:
        return {"project": self.project_id, "own_key": self.key}


def forget(connection: Connection, resource_id: str) -> None:
    """The stored answer describes the thing, so it is deleted with it."""
    connection.execute(table.delete().where(table.c.resource_id == resource_id))
