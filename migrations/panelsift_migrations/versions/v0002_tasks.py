"""Tasks and quick slots, a reserve of disk, where a dataset came from, a model's parent, and the console's sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("key_sha256", sa.Text(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name="pk_sessions"),
    )
    op.create_table("reserve", sa.Column("filler", sa.BigInteger()))
    for table in ("datasets", "jobs"):
        op.add_column(table, sa.Column("error_code", sa.Text()))
        op.add_column(table, sa.Column("error_field", sa.Text()))
    op.add_column("datasets", sa.Column("file_sha256", sa.Text()))
    op.add_column("datasets", sa.Column("source", sa.JSON()))
    op.add_column("models", sa.Column("parent_model_id", sa.Text()))
    op.add_column("slots", sa.Column("is_quick", sa.Boolean(), nullable=False, server_default=sa.false()))
    with op.batch_alter_table("jobs") as jobs:
        jobs.alter_column("plan_blob_id", existing_type=sa.Text(), nullable=True)
        jobs.add_column(sa.Column("task", sa.JSON()))
        jobs.add_column(sa.Column("answer", sa.JSON()))
        jobs.add_column(sa.Column("expires", sa.Double()))
        jobs.add_column(sa.Column("is_quick", sa.Boolean(), nullable=False, server_default=sa.false()))
        jobs.add_column(sa.Column("memory_bytes", sa.BigInteger(), nullable=False, server_default="0"))
        jobs.create_index("ix_jobs_expires", ["expires"])
    # Earlier plans and shard outputs cannot be read any more. The sweeper plans again what no worker's version fits.
    op.execute("UPDATE jobs SET version = 'revision 0001' WHERE status IN ('queued', 'running') AND kind != 'upload'")
