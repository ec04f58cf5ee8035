"""Storing, loading and deleting datasets."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row

from panelsift.base.arrays import json_value
from panelsift.base.schema import Floats
from panelsift.data.dataset import Column, Dataset
from panelsift_store import blobs
from panelsift_store.columns import new_id
from panelsift_store.database import Callback, owned_row
from panelsift_store.dependents import delete_unneeded
from panelsift_store.errors import ConflictError
from panelsift_store.jobs import delete_job
from panelsift_store.packing import Packed
from panelsift_store.store import Store
from panelsift_store.stored_arrays import open_arrays
from panelsift_store.tables import datasets

_MOST_LEVELS = 100
# A column with no more different numbers than this, such as batches 1 to 4, is a category.
_MOST_CODES = 10
# As Python objects: a sample or a feature with its names and its row of an answer, a cell of text, and a byte of JSON.
_BYTES_A_NAME, _BYTES_A_CELL, _BYTES_A_JSON_BYTE = 500, 64, 8
# How much of a matrix is in memory while it is streamed. One stored column by column is read once for each block.
_ROW_BLOCK_BYTES, _COLUMN_BLOCK_BYTES = 2 * 2**20, 32 * 2**20


def summarize(dataset: Dataset) -> dict[str, Any]:
    """What is shown of a dataset without loading it."""
    n_missing = sum(int((np.isnan(row) | ((row == 0) & dataset.zeros_missing)).sum()) for row in dataset.values)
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


def pack_dataset(dataset: Dataset) -> Packed:
    return Packed.of_arrays(summarize(dataset), dataset.to_arrays())


def add_dataset(
    store: Store, project_id: str, dataset: Packed, *, callback: Callback | None = None, **columns: Any
) -> str:
    """`columns` may give `name`, `external_id`, `file_sha256` and `source`."""
    dataset_id = new_id("ds")
    row = {"id": dataset_id, "project_id": project_id, "status": "ready", **columns}
    with staged_dataset(store, dataset_id, dataset) as keep, store.database.write() as connection:
        connection.execute(datasets.insert(), row)
        keep(connection)
        if callback:
            callback(connection, dataset_id)
    return dataset_id


@contextmanager
def staged_dataset(store: Store, dataset_id: str, dataset: Packed) -> Iterator[Callable[[Connection], None]]:
    """Do the slow part of storing now, and give the rest for a transaction in which the dataset has its row."""
    with dataset.stage(store.database) as blob:

        def keep(connection: Connection) -> None:
            content = {"summary": dataset.summary, "blob_id": blob.keep(connection)}
            connection.execute(datasets.update().where(datasets.c.id == dataset_id), content)

        yield keep


def get_dataset(store: Store, project_id: str, dataset_id: str) -> Row[Any]:
    with store.database.read() as connection:
        return owned_row(connection, datasets, project_id, dataset_id)


def get_ready_dataset(store: Store, project_id: str, dataset_id: str) -> Row[Any]:
    row = get_dataset(store, project_id, dataset_id)
    if row.status == "processing":
        raise ConflictError(f"Dataset {dataset_id!r} is still being read. Wait until its status is 'ready'.")
    if row.status == "failed":
        raise ConflictError(f"Dataset {dataset_id!r} could not be read: {row.error}")
    return row


def load_dataset(store: Store, project_id: str, dataset_id: str) -> Dataset:
    row = get_ready_dataset(store, project_id, dataset_id)
    dataset = store.load(row.blob_id, Dataset.from_arrays)
    vars(dataset)["sha256"] = row.summary["sha256"]  # spares each experiment a pass over the values
    return dataset


def dataset_bytes(store: Store, project_id: str, dataset_id: str) -> int:
    """About how much memory it takes when loaded."""
    summary = get_ready_dataset(store, project_id, dataset_id).summary
    n_samples, n_features = summary["n_samples"], summary["n_features"]
    a_sample = 8 * n_features + _BYTES_A_CELL * len(summary["annotations"])
    return int(n_samples * a_sample + _BYTES_A_NAME * (n_samples + n_features))


def header_bytes(store: Store, project_id: str, dataset_id: str) -> int:
    arrays = open_arrays(store.database, get_ready_dataset(store, project_id, dataset_id).blob_id)
    return _BYTES_A_JSON_BYTE * arrays["header"].nbytes


def load_header(store: Store, project_id: str, dataset_id: str) -> dict[str, Any]:
    """Every field of the dataset but its values, as JSON. It is cached and shared, so never change it."""
    blob_id = get_ready_dataset(store, project_id, dataset_id).blob_id

    def read() -> tuple[dict[str, Any], int]:
        header = open_arrays(store.database, blob_id)["header"].rows()
        return json_value(header), _BYTES_A_JSON_BYTE * header.nbytes

    return store.cache.get(f"{blob_id} header", read)


def stream_values(store: Store, project_id: str, dataset_id: str) -> Iterator[Floats]:
    """The matrix in blocks of rows, of which only one is in memory at a time."""
    row = get_ready_dataset(store, project_id, dataset_id)
    zeros_missing = row.summary["details"].get("values", {}).get("zeros_missing")
    values = open_arrays(store.database, row.blob_id)["values"]
    step = max(1, (_COLUMN_BLOCK_BYTES if values.is_by_column else _ROW_BLOCK_BYTES) // values.row_bytes)
    for start in range(0, values.shape[0], step):
        block = values.rows(slice(start, start + step))
        yield np.where(block == 0, np.nan, block) if zeros_missing else block


def delete_dataset(store: Store, project_id: str, dataset_id: str, *, callback: Callback | None = None) -> None:
    with store.database.write() as connection:
        owned_row(connection, datasets, project_id, dataset_id)
        delete_job(connection, dataset_id)
        # Read again: its job may have stored the values while this waited for the lock.
        blobs.discard(connection, [owned_row(connection, datasets, project_id, dataset_id).blob_id])
        delete_unneeded(connection, datasets, project_id, dataset_id)
        if callback:
            callback(connection, dataset_id)
