"""Short-lived stand-ins for a key: a browser's session, and the ticket of a sign-in link. Only hashes are stored."""

import secrets

from sqlalchemy import ColumnElement, select

from panelsift_store.database import Clock
from panelsift_store.keys import Caller, caller_with_hash, key_hash
from panelsift_store.store import Store
from panelsift_store.tables import sessions

SESSION_SECONDS = 12 * 3600
TICKET_SECONDS = 15 * 60


def start_session(store: Store, key: str) -> str | None:
    """The token of a new session, or None if the key is unknown or revoked."""
    return _start(store, key_hash(key))


def find_session(store: Store, token: str) -> Caller | None:
    """The key is looked up each time, so revoking it ends its sessions."""
    with store.database.read() as connection:
        digest = connection.scalar(select(sessions.c.key_sha256).where(_is_live("session", token)))
    return caller_with_hash(store, digest) if digest else None


def end_session(store: Store, token: str) -> None:
    with store.database.write() as connection:
        connection.execute(sessions.delete().where(_is_live("session", token)))


def new_ticket(store: Store, key: str) -> str:
    return _add(store, "ticket", key_hash(key), TICKET_SECONDS)


def redeem_ticket(store: Store, ticket: str) -> str | None:
    """The token of a new session, or None if the ticket is unknown, used or too old."""
    with store.database.write() as connection:
        digest = connection.scalar(sessions.delete().where(_is_live("ticket", ticket)).returning(sessions.c.key_sha256))
    return _start(store, digest) if digest else None


def _start(store: Store, digest: str) -> str | None:
    return _add(store, "session", digest, SESSION_SECONDS) if caller_with_hash(store, digest) else None


def _add(store: Store, purpose: str, digest: str, seconds: float) -> str:
    token = secrets.token_urlsafe(32)
    row = {"sha256": key_hash(f"{purpose} {token}"), "key_sha256": digest, "expires": Clock() + seconds}
    with store.database.write() as connection:
        connection.execute(sessions.delete().where(sessions.c.expires < Clock()))
        connection.execute(sessions.insert().values(row))
    return token


def _is_live(purpose: str, token: str) -> ColumnElement[bool]:
    return (sessions.c.sha256 == key_hash(f"{purpose} {token}")) & (sessions.c.expires > Clock())
