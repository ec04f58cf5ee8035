"""An upload in the shape of a job: plan, run and combine."""

from dataclasses import dataclass, field
from pathlib import Path

from panelsift.arrays import Arrays
from panelsift.dataset import Dataset
from panelsift.readers.options import UploadOptions

Shard = dict[str, int]

INLINE_BYTES = 20 * 2**20


@dataclass(frozen=True)
class Upload:
    """Files on disk. The file names are the user's own, and appear only in messages."""

    path: Path
    filename: str
    sheet_path: Path | None = None
    sheet_filename: str | None = None
    options: UploadOptions = field(default_factory=UploadOptions)
    reference: Dataset | None = None


def needs_worker(upload: Upload) -> bool:
    return upload.path.stat().st_size > INLINE_BYTES


def plan_ingest(upload: Upload) -> list[Shard]:
    return []


def run_ingest(upload: Upload, shard: Shard) -> Arrays:
    raise ValueError("A table has no shards.")


def combine_ingest(upload: Upload, outputs: list[Arrays]) -> Dataset:
    from panelsift.readers.tables import read_table

    return read_table(upload.path, upload.options)


def read_upload(upload: Upload) -> Dataset:
    return combine_ingest(upload, [run_ingest(upload, shard) for shard in plan_ingest(upload)])
