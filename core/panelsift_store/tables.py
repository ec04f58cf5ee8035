"""The schema. A change here needs a migration; a test compares the two."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    false,
)

from panelsift_store.columns import Moment, Words, now

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    }
)


def _required(name: str, *arguments: Any, **options: Any) -> Column[Any]:
    return Column(name, *arguments, nullable=False, **options)


def _part_of(name: str, owner: str, **options: Any) -> Column[Any]:
    return _required(name, Words, ForeignKey(f"{owner}.id", ondelete="CASCADE"), **options)


def _needs(name: str, other: str) -> Column[Any]:
    """What this points at cannot be deleted."""
    return Column(name, Words, ForeignKey(f"{other}.id"), index=True)


def _owned(name: str, noun: str, *items: Any) -> Table:
    """A table of things that belong to a project."""
    return Table(
        name,
        metadata,
        Column("id", Words, primary_key=True),
        _required("project_id", Words, ForeignKey("projects.id")),
        _required("created_at", Moment, default=now),
        *items,
        Index(None, "project_id", "id"),
        info={"noun": noun},
    )


def _named() -> list[Any]:
    return [Column("name", Words), Column("external_id", Words), Index(None, "project_id", "external_id", "id")]


def _failure() -> list[Any]:
    """A refusal also has its `code` and `field`."""
    return [Column("error", Words), Column("error_code", Words), Column("error_field", Words)]


# A project's id is its name.
projects = Table(
    "projects", metadata, Column("id", Words, primary_key=True), _required("created_at", Moment, default=now)
)

keys = _owned(
    "keys",
    "key",
    _required("sha256", Words, unique=True),
    _required("role", Words),
    Column("name", Words),
    Column("revoked_at", Moment),
)

# No foreign key: the server's own key has no row.
sessions = Table(
    "sessions",
    metadata,
    Column("sha256", Words, primary_key=True),
    _required("key_sha256", Words),
    _required("expires", Double),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("project_id", Words, ForeignKey("projects.id"), primary_key=True),
    Column("key", Words, primary_key=True),
    _required("request_sha256", Words),
    _required("resource_id", Words, index=True),
    Column("answer", JSON),
    _required("created_at", Moment, default=now),
)

# The migration adds triggers that refuse UPDATE and DELETE.
audit_log = _owned(
    "audit_log", "audit entry", Column("key_id", Words), _required("action", Words), Column("resource_id", Words)
)

chunks = Table(
    "chunks",
    metadata,
    Column("blob_id", Words, primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("data", LargeBinary),
)

# Blobs that nothing points at, because they are still being written or have been discarded.
loose_blobs = Table("loose_blobs", metadata, Column("blob_id", Words, primary_key=True), _required("expires", Double))

# On PostgreSQL, rows that only hold some of the disk for the day when it is full.
reserve = Table("reserve", metadata, Column("filler", BigInteger))

datasets = _owned(
    "datasets",
    "dataset",
    *_named(),
    _required("status", Words),  # processing, ready or failed
    *_failure(),
    Column("summary", JSON),
    # Of an upload: the hash of its file, and in `source` what else decided how that was read.
    Column("file_sha256", Words),
    Column("source", JSON),
    Column("blob_id", Words),
    _needs("reference_id", "datasets"),  # only while it is being read
)

gene_sets = _owned(
    "gene_sets", "gene set collection", *_named(), _required("summary", JSON), _required("blob_id", Words)
)

models = _owned(
    "models",
    "model",
    *_named(),
    # No foreign key: a model is complete in itself, and outlives its experiment.
    _required("experiment_id", Words),
    Column("parent_model_id", Words),
    _required("sha256", Words),
    _required("summary", JSON),
    _required("model", JSON),
)

experiments = _owned(
    "experiments",
    "experiment",
    *_named(),
    _required("kind", Words),
    _required("spec", JSON),
    _required("warnings", JSON),
    _required("n_fits", BigInteger),
    _needs("dataset_id", "datasets"),
    _needs("parent_id", "experiments"),
    _needs("gene_sets_id", "gene_sets"),
    _needs("model_id", "models"),
)

results = Table(
    "results", metadata, _part_of("experiment_id", "experiments", primary_key=True), _required("result", JSON)
)

result_tables = Table(
    "result_tables",
    metadata,
    _part_of("experiment_id", "experiments", primary_key=True),
    Column("name", Words, primary_key=True),
    _required("blob_id", Words),
)

result_models = Table(
    "result_models",
    metadata,
    _part_of("experiment_id", "experiments", primary_key=True),
    Column("rank", Integer, primary_key=True),
    _required("model", JSON),
)

# No foreign key to the experiment: deleting one does not undo the look.
test_looks = Table(
    "test_looks",
    metadata,
    Column("project_id", Words, ForeignKey("projects.id"), primary_key=True),
    Column("fingerprint", Words, primary_key=True),
    Column("experiment_id", Words, primary_key=True),
)

# Nor does deleting an experiment undo its choice of features.
feature_choices = Table(
    "feature_choices",
    metadata,
    Column("project_id", Words, ForeignKey("projects.id"), primary_key=True),
    Column("experiment_id", Words, primary_key=True),
    _required("n_offered", Integer),
    _required("panels", JSON),
    _required("favoured", JSON),
    _required("marks", JSON),
)

# A job has the id of the experiment that it runs, or of the dataset that it reads. A task's is its own.
jobs = _owned(
    "jobs",
    "job",
    _required("kind", Words),  # an experiment's kind, "upload" or "task"
    _required("status", Words),  # queued, running, succeeded, failed or cancelled
    _required("version", Words),
    Column("plan_blob_id", Words),  # null for a task, and until an experiment has been planned
    Column("task", JSON(none_as_null=True)),
    Column("answer", JSON),
    Column("expires", Double, index=True),  # of a task: when its request counts as gone
    _required("is_quick", Boolean, server_default=false()),
    _required("memory_bytes", BigInteger, server_default="0"),
    Column("file_blob_id", Words),
    Column("sheet_blob_id", Words),
    _required("n_shards", Integer),
    _required("n_done", Integer, default=0),
    _required("n_retries", Integer, default=0),
    _required("planned_seconds", Double),
    _required("spent_seconds", Double, default=0),
    _required("served", Double),  # when it last advanced
    *_failure(),
    Column("started_at", Moment),
    Column("finished_at", Moment),
    Index(None, "status", "project_id", "id"),
)

# Only unfinished jobs have rows here. Number `n_shards` is the combine step, and -1 a task or the planning.
shards = Table(
    "shards",
    metadata,
    _part_of("job_id", "jobs", primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("state", Words),  # waiting, running or done
    _required("failures", Integer),
    Column("token", Words),
    Column("slot_id", Words),
    Column("expires", Double),
    Column("blob_id", Words),
    Index(None, "state", "job_id", "number"),
)

# One row for each live worker process.
slots = Table(
    "slots",
    metadata,
    Column("id", Words, primary_key=True),
    _required("version", Words),
    _required("expires", Double),
    _required("is_quick", Boolean, server_default=false()),  # it takes only quick jobs
    Column("rates", JSON),  # how fast it computes
)

# What finished jobs have cost. Unlike sums over `jobs`, these never fall.
totals = Table(
    "totals",
    metadata,
    Column("kind", Words, primary_key=True),
    Column("status", Words, primary_key=True),
    _required("jobs", BigInteger),
    _required("shards", BigInteger),
    _required("retries", BigInteger),
    _required("seconds", Double),
)

webhooks = _owned("webhooks", "webhook", _required("url", Words), _required("events", JSON), _required("secret", Words))

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Words, primary_key=True),
    _part_of("webhook_id", "webhooks", index=True),
    _required("event", Words),
    _required("resource_id", Words),
    _required("body", Words),
    _required("status", Words),  # pending, delivered or failed
    _required("attempts", Integer, default=0),
    Column("due", Double, index=True),  # null once it is no longer pending
)

delivery_attempts = Table(
    "delivery_attempts",
    metadata,
    Column("id", Words, primary_key=True),
    _part_of("delivery_id", "deliveries", index=True),
    _required("attempt", Integer),
    _required("created_at", Moment, default=now),
    Column("status_code", Integer),
    Column("error", Words),  # null for the attempt that succeeded
)
