"""Alembic runs this file, inside the transaction that `upgrade` holds."""

from alembic import context

from panelsift_store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
