"""API keys. Only a hash is stored; a key is random and long, so a fast hash is enough."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Row, bindparam, select

from panelsift.base.errors import InputError
from panelsift_store import audit_log
from panelsift_store.columns import new_id, now
from panelsift_store.database import upsert
from panelsift_store.store import Store
from panelsift_store.tables import keys, projects

Role = Literal["read", "write"]
DEFAULT_PROJECT = "default"

_PROJECT_NAME = re.compile(r"\w[\w .-]{0,63}")
_BY_HASH = select(keys.c.id, keys.c.project_id, keys.c.role, keys.c.revoked_at).where(
    keys.c.sha256 == bindparam("sha256")
)


@dataclass(frozen=True)
class Caller:
    key_id: str
    project_id: str
    role: Role


def new_key() -> str:
    return f"psk_{secrets.token_urlsafe(32)}"


def add_project(connection: Connection, project_id: str) -> None:
    connection.execute(upsert(connection, projects).values(id=project_id).on_conflict_do_nothing())


def create_key(store: Store, project_id: str, role: Role, name: str | None = None) -> str:
    """Makes the project too, if it is new. The key cannot be read again."""
    if not _PROJECT_NAME.fullmatch(project_id):
        raise InputError("A project's name is up to 64 letters, digits, spaces, dots, dashes and underscores.")
    key, key_id = new_key(), new_id("key")
    with store.database.write() as connection:
        add_project(connection, project_id)
        connection.execute(
            keys.insert().values(id=key_id, project_id=project_id, sha256=key_hash(key), role=role, name=name)
        )
        audit_log.record(connection, project_id, None, "key.create", key_id)
    return key


def list_keys(store: Store, project_id: str | None = None) -> Sequence[Row[Any]]:
    query = keys.select() if project_id is None else keys.select().where(keys.c.project_id == project_id)
    with store.database.read() as connection:
        return connection.execute(query.order_by(keys.c.id)).all()


def revoke_key(store: Store, key_or_id: str) -> str:
    """Gives the key's id. Revoking twice is harmless."""
    named = keys.select().where((keys.c.id == key_or_id) | (keys.c.sha256 == key_hash(key_or_id)))
    with store.database.write() as connection:
        row = connection.execute(named.with_for_update()).first()
        if row is None:
            raise InputError(
                "There is no such key; `panelsift keys list` shows their ids. "
                "The server's own PANELSIFT_API_KEY is not among them: change it and restart."
            )
        if row.revoked_at is None:
            connection.execute(keys.update().where(keys.c.id == row.id).values(revoked_at=now()))
            audit_log.record(connection, row.project_id, None, "key.revoke", row.id)
    return row.id


def find_caller(store: Store, key: str) -> Caller | None:
    return caller_with_hash(store, key_hash(key))


def caller_with_hash(store: Store, digest: str) -> Caller | None:
    with store.database.read() as connection:
        row = connection.execute(_BY_HASH, {"sha256": digest}).first()
    # Stored keys come first. Clients use PANELSIFT_API_KEY too, and a server that inherits
    # a read key or a revoked one from the same shell must not promote it.
    if row is not None:
        return None if row.revoked_at else Caller(row.id, row.project_id, row.role)
    own = store.settings.api_key
    if own is not None and hmac.compare_digest(digest, key_hash(own.get_secret_value())):
        return Caller("server", DEFAULT_PROJECT, "write")
    return None


def key_hash(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
