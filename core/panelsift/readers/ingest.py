"""An upload in the shape of a job: plan, run and combine. Only spectra have shards."""

import io
import zipfile
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from panelsift.base.arrays import Arrays
from panelsift.base.errors import InputError
from panelsift.base.shards import Shard
from panelsift.data.dataset import Dataset
from panelsift.readers import limits
from panelsift.readers.files.sources import PARQUET, ZIP, Source, unpacking
from panelsift.readers.notes import Notes
from panelsift.readers.options import UploadOptions
from panelsift.readers.spectra.ingest import combine_spectra, is_spectra, plan_spectra, run_spectra


@dataclass(frozen=True)
class Upload:
    """Files on disk. The file names are the user's own, and appear only in messages."""

    path: Path
    filename: str
    sheet_path: Path | None = None
    sheet_filename: str | None = None
    options: UploadOptions = field(default_factory=UploadOptions)
    reference: Dataset | None = None

    @property
    def source(self) -> Source:
        return Source(self.path, self.filename or "the file")

    @property
    def sheet_source(self) -> Source | None:
        if self.sheet_path is not None:
            return Source(self.sheet_path, self.sheet_filename or "the sample sheet")
        return None if self.options.sample_worksheet is None else self.source

    def holds_spectra(self) -> bool:
        return self.options.format == "spectra" or (self.options.format == "auto" and is_spectra(self.path))


def needs_worker(upload: Upload) -> bool:
    """Whether reading may take long. A file that is damaged or past a limit is refused at once, and so needs none."""
    if upload.holds_spectra():
        return True
    sources = [(upload.source, upload.options.sheet), (upload.sheet_source, upload.options.sample_worksheet)]
    with suppress(InputError):
        return any(_size(source.entered(member)) > limits.INLINE_BYTES for source, member in sources if source)
    return False


def _size(source: Source) -> int:
    """The bytes to parse, counted only until they are too many to parse in a request."""
    content = source.read(limits.INLINE_BYTES + 1)
    if len(content) > limits.INLINE_BYTES:
        return len(content)
    if content.startswith(ZIP):
        with unpacking(source.name), zipfile.ZipFile(io.BytesIO(content)) as workbook:
            return sum(entry.file_size for entry in workbook.infolist())
    if content.startswith(PARQUET):
        from panelsift.readers.files.grid import ParquetGrid

        grid = ParquetGrid(source)
        return 8 * grid.count_rows(limits.INLINE_BYTES) * len(next(grid.rows()))
    return len(content)


def plan_ingest(upload: Upload) -> list[Shard]:
    return plan_spectra(upload.path) if upload.holds_spectra() else []


def run_ingest(upload: Upload, shard: Shard) -> Arrays:
    return run_spectra(upload.path, upload.options.spectra, upload.reference, shard)


def combine_ingest(upload: Upload, outputs: Iterable[Arrays]) -> Dataset:
    from panelsift.readers.assembly import assemble
    from panelsift.readers.recognition import read_measurements

    options = upload.options

    def read(notes: Notes, sheet_ids: Collection[str]) -> Dataset:
        if upload.holds_spectra():
            return combine_spectra(upload.path, options.spectra, upload.reference, outputs)
        if upload.reference is not None:
            raise InputError(f"`reference_dataset_id` is for a zip of spectra, and {upload.source.name} is not one.")
        return read_measurements(upload.source.entered(options.sheet), options, notes, sheet_ids)

    return assemble(read, upload.sheet_source, options)


def read_upload(upload: Upload) -> Dataset:
    return combine_ingest(upload, (run_ingest(upload, shard) for shard in plan_ingest(upload)))
