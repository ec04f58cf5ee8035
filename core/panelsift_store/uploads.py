"""Files that a worker reads. Workers share no disk, so the file travels through the database."""

from dataclasses import dataclass
from typing import Self

from panelsift.base.arrays import Arrays, json_array, json_value
from panelsift.base.shards import SHARD_SECONDS, Shard
from panelsift.readers.ingest import Upload, plan_ingest
from panelsift.readers.options import UploadOptions
from panelsift_store import blobs
from panelsift_store.capacity import wake_slots
from panelsift_store.columns import new_id
from panelsift_store.database import Also
from panelsift_store.dependents import hold
from panelsift_store.jobs import UPLOAD, add_job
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


def submit_upload(store: Store, project_id: str, upload: Upload, *, also: Also | None = None) -> str:
    """Make a dataset that is `processing`. `upload.reference` must be this project's `reference_dataset_id`."""
    dataset_id, options = new_id("ds"), upload.options
    plan = UploadPlan(upload.filename, upload.sheet_filename, options, plan_ingest(upload))
    staged = {
        "plan_blob_id": blobs.stage_arrays(store.database, plan.to_arrays()),
        "file_blob_id": blobs.stage_file(store.database, upload.path),
    }
    if upload.sheet_path is not None:
        staged["sheet_blob_id"] = blobs.stage_file(store.database, upload.sheet_path)
    seconds = max(len(plan.shards) * SHARD_SECONDS, upload.path.stat().st_size / _BYTES_A_SECOND)
    row = {"id": dataset_id, "project_id": project_id, "name": options.name, "external_id": options.external_id}
    with store.database.write() as connection:
        hold(connection, datasets, options.reference_dataset_id)
        connection.execute(
            datasets.insert(), row | {"status": "processing", "reference_id": options.reference_dataset_id}
        )
        if also:
            also(connection, dataset_id)
        job = {"kind": UPLOAD, "n_shards": len(plan.shards), "planned_seconds": seconds}
        kept = {name: blob.keep(connection) for name, blob in staged.items()}
        add_job(connection, store.settings, dataset_id, project_id, **job, **kept)
    wake_slots(store, len(plan.shards))
    return dataset_id
