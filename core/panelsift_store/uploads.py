"""Files that a worker reads. Workers share no disk, so the file travels through the database."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

from panelsift.base.arrays import Arrays, json_array, json_value
from panelsift.base.shards import SHARD_SECONDS, Shard
from panelsift.readers.ingest import Upload, plan_ingest
from panelsift.readers.options import UploadOptions
from panelsift_store import blobs
from panelsift_store.capacity import QUICK_BYTES, QUICK_SECONDS, wake_slots
from panelsift_store.columns import new_id
from panelsift_store.database import Callback
from panelsift_store.dependents import hold
from panelsift_store.jobs import UPLOAD, add_job, check_queue, lock_project
from panelsift_store.store import Store
from panelsift_store.tables import datasets

# Only decides whether an upload counts as a small job.
_BYTES_A_SECOND = 50e6


@dataclass(frozen=True)
class UploadPlan:
    filename: str
    sheet_filename: str | None
    options: UploadOptions
    shards: list[Shard]

    def to_arrays(self) -> Arrays:
        options = self.options.model_dump(mode="json", exclude_unset=True)
        return {"upload": json_array(vars(self) | {"options": options})}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        fields = json_value(arrays["upload"])
        return cls(**fields | {"options": UploadOptions.model_validate(fields["options"])})


def submit_upload(
    store: Store, project_id: str, upload: Upload, *, callback: Callback | None = None, **columns: Any
) -> str:
    """Make a dataset that is `processing`. `columns` are those of `add_dataset`."""
    dataset_id, reference_id = new_id("ds"), upload.options.reference_dataset_id
    plan = UploadPlan(upload.filename, upload.sheet_filename, upload.options, plan_ingest(upload))
    size = upload.path.stat().st_size
    seconds = max(len(plan.shards) * SHARD_SECONDS, size / _BYTES_A_SECOND)
    is_quick = size <= QUICK_BYTES and seconds <= QUICK_SECONDS
    job = {"kind": UPLOAD, "n_shards": len(plan.shards), "planned_seconds": seconds, "is_quick": is_quick}
    row = {"id": dataset_id, "project_id": project_id, "status": "processing", "reference_id": reference_id, **columns}
    with store.database.read() as connection:
        check_queue(connection, store.settings, project_id)  # before the file is copied for nothing
    with ExitStack() as stack:
        staged = {"plan_blob_id": stack.enter_context(blobs.stage_arrays(store.database, plan.to_arrays()))}
        for name, path in (("sheet_blob_id", upload.sheet_path), ("file_blob_id", upload.path)):
            if path is not None:
                staged[name] = stack.enter_context(blobs.stage_file(store.database, path))
        with store.database.write() as connection:
            hold(connection, datasets, reference_id)
            connection.execute(datasets.insert(), row)
            if callback:
                callback(connection, dataset_id)
            lock_project(connection, project_id)
            check_queue(connection, store.settings, project_id)
            kept = {name: blob.keep(connection) for name, blob in staged.items()}
            add_job(connection, dataset_id, project_id, **job, **kept)
    wake_slots(store, len(plan.shards), is_quick=is_quick)
    return dataset_id
