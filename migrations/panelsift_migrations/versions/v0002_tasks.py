"""Tasks and quick slots, a reserve of disk, datasets' sources, models' parents, sessions, and choices of features."""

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
    op.add_column("slots", sa.Column("rates", sa.JSON()))
    with op.batch_alter_table("jobs") as jobs:
        jobs.alter_column("plan_blob_id", existing_type=sa.Text(), nullable=True)
        jobs.add_column(sa.Column("task", sa.JSON()))
        jobs.add_column(sa.Column("answer", sa.JSON()))
        jobs.add_column(sa.Column("expires", sa.Double()))
        jobs.add_column(sa.Column("is_quick", sa.Boolean(), nullable=False, server_default=sa.false()))
        jobs.add_column(sa.Column("memory_bytes", sa.BigInteger(), nullable=False, server_default="0"))
        jobs.create_index("ix_jobs_expires", ["expires"])
    _remember_choices()
    # Earlier plans and shard outputs cannot be read any more. The sweeper plans again what no worker's version fits.
    op.execute("UPDATE jobs SET version = 'revision 0001' WHERE status IN ('queued', 'running') AND kind != 'upload'")


def _remember_choices() -> None:
    """The searches that are already stored chose features too, and their reported models say on which samples."""
    choices = op.create_table(
        "feature_choices",
        sa.Column("project_id", sa.Text(), nullable=False),
        sa.Column("experiment_id", sa.Text(), nullable=False),
        sa.Column("n_offered", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.JSON(), nullable=False) for name in ("panels", "favoured", "marks")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name="fk_feature_choices_project_id"),
        sa.PrimaryKeyConstraint("project_id", "experiment_id", name="pk_feature_choices"),
    )
    connection = op.get_bind()
    searches = sa.text("SELECT id, project_id FROM experiments WHERE id IN (SELECT experiment_id FROM result_models)")
    stored = sa.text(
        "SELECT spec, result, model FROM results JOIN result_models USING (experiment_id) "
        "JOIN experiments ON id = experiment_id WHERE id = :id AND rank = 1"
    ).columns(spec=sa.JSON(), result=sa.JSON(), model=sa.JSON())
    for experiment_id, project_id in connection.execute(searches).all():
        spec, result, model = connection.execute(stored, {"id": experiment_id}).one()
        free = [item["feature"] for item in result["candidates"] if not item["required"]]
        n_offered = len(free) if spec["candidates"]["features"] else result["n_features"]
        row = {
            "n_offered": n_offered,
            "panels": [[name for name in panel["features"] if name in free] for panel in result["best"]],
            "favoured": free if len(free) <= n_offered / 2 else [],
            "marks": model["development_samples"],
        }
        connection.execute(choices.insert(), {"project_id": project_id, "experiment_id": experiment_id, **row})
