"""`panelsift keys`. It uses the database directly, so no key can make another."""

from argparse import Namespace
from contextlib import AbstractContextManager, closing

from panelsift_cli.service import migrate, read_settings
from panelsift_cli.terminal import say, show_table
from panelsift_store import keys
from panelsift_store.store import Store


def create(arguments: Namespace) -> None:
    with _open_store() as store:
        print(keys.create_key(store, arguments.project, arguments.role, arguments.name))


def show(arguments: Namespace) -> None:
    with _open_store() as store:
        rows = keys.list_keys(store, arguments.project)
    show_table(
        ("id", "project", "role", "status", "name", "created (UTC)"),
        (
            (
                row.id,
                row.project_id,
                row.role,
                "revoked" if row.revoked_at else "active",
                row.name,
                row.created_at.date(),
            )
            for row in rows
        ),
    )


def revoke(arguments: Namespace) -> None:
    with _open_store() as store:
        say(f"Revoked {keys.revoke_key(store, arguments.key)}.")


def _open_store() -> AbstractContextManager[Store]:
    settings = read_settings()
    migrate(settings)
    return closing(Store(settings))
