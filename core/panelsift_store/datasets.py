"""Storing, loading and deleting datasets."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row

from panelsift.data.dataset import Column, Dataset
from panelsift_store import blobs
from panelsift_store.columns import new_id
from panelsift_store.database import Also, owned_row
from panelsift_store.dependents import delete_unneeded
from panelsift_store.errors import ConflictError
from panelsift_store.jobs import delete_job
from panelsift_store.store import Store
from panelsift_store.tables import datasets

_MOST_LEVELS = 100
# A column with no more different numbers than this, such as batches 1 to 4, is a category.
_MOST_CODES = 10


def summarize(dataset: Dataset) -> dict[str, Any]:
    """What is shown of a dataset without loading it."""
    n_missing = sum(int(np.isnan(row).sum()) for row in dataset.values)
    return {
        "format": dataset.format,
        "sha256": dataset.sha256,
        "n_samples": len(dataset.samples),
        "n_features": len(dataset.features),
        "missing_fraction": n_missing / max(1, dataset.values.size),
        "annotations": {name: _describe(column) for name, column in dataset.annotations.items()},
        "subject": dataset.subject,
        "logged": dataset.logged,
        "details": dataset.details,
        "warnings": [warning.model_dump() for warning in dataset.warnings],
    }


def _describe(column: Column) -> dict[str, Any]:
    levels = Counter(text for text in column if text is not None)
    counts = {"levels": dict(levels.most_common(_MOST_LEVELS)), "n_levels": len(levels)}
    with suppress(ValueError):
        numbers = np.array(list(levels), dtype=np.float64)
        if len(levels) > _MOST_CODES and np.isfinite(numbers).all():
            return {"type": "number", **counts, "range": [numbers.min(), numbers.max()]}
    return {"type": "category", **counts}


def add_dataset(
    store: Store,
    project_id: str,
    dataset: Dataset,
    *,
    name: str | None = None,
    external_id: str | None = None,
    also: Also | None = None,
) -> str:
    dataset_id = new_id("ds")
    row = {"id": dataset_id, "project_id": project_id, "name": name, "external_id": external_id}
    keep = stage_dataset(store, dataset_id, dataset)
    with store.database.write() as connection:
        connection.execute(datasets.insert(), row | {"status": "ready"})
        keep(connection)
        if also:
            also(connection, dataset_id)
    return dataset_id


def stage_dataset(store: Store, dataset_id: str, dataset: Dataset) -> Callable[[Connection], None]:
    """Do the slow part of storing now, and return the rest for a transaction in which the dataset has its row."""
    summary, blob = summarize(dataset), blobs.stage_arrays(store.database, dataset.to_arrays())

    def keep(connection: Connection) -> None:
        content = {"summary": summary, "blob_id": blob.keep(connection)}
        connection.execute(datasets.update().where(datasets.c.id == dataset_id), content)

    return keep


def get_dataset(store: Store, project_id: str, dataset_id: str) -> Row[Any]:
    with store.database.read() as connection:
        return owned_row(connection, datasets, project_id, dataset_id)


def load_dataset(store: Store, project_id: str, dataset_id: str) -> Dataset:
    row = get_dataset(store, project_id, dataset_id)
    if row.status == "processing":
        raise ConflictError(f"Dataset {dataset_id!r} is still being read. Wait until its status is 'ready'.")
    if row.status == "failed":
        raise ConflictError(f"Dataset {dataset_id!r} could not be read: {row.error}")
    return store.load(row.blob_id, Dataset.from_arrays)


def delete_dataset(store: Store, project_id: str, dataset_id: str, *, also: Also | None = None) -> None:
    with store.database.write() as connection:
        owned_row(connection, datasets, project_id, dataset_id)
        delete_job(connection, dataset_id)
        # Read again: its job may have stored the values while this waited for the lock.
        blobs.discard(connection, [owned_row(connection, datasets, project_id, dataset_id).blob_id])
        delete_unneeded(connection, datasets, project_id, dataset_id)
        if also:
            also(connection, dataset_id)
