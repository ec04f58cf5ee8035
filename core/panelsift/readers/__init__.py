"""From the files that labs have to a `Dataset`."""

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from panelsift.data.dataset import Dataset
from panelsift.readers.ingest import Upload, read_upload
from panelsift.readers.options import UploadOptions


def read(path: Any, samples: Any = None, reference: Dataset | None = None, **options: Any) -> Dataset:
    """Read a file or a table, with an optional sample sheet. The options are the fields of `UploadOptions`.

    `path` and `samples` are each a file's path, or a pandas or Polars DataFrame. `reference` is a dataset of spectra
    whose peaks new spectra are to be aligned onto.
    """
    with TemporaryDirectory(prefix="panelsift-") as folder:
        file = _as_file(path, Path(folder, "the table"))
        sheet = None if samples is None else _as_file(samples, Path(folder, "the sample sheet"))
        return read_upload(
            Upload(file, file.name, sheet, sheet.name if sheet else None, UploadOptions(**options), reference)
        )


def _as_file(source: Any, spare: Path) -> Path:
    if isinstance(source, str | PathLike):
        return Path(source)
    from panelsift.readers.frames import saved_frame  # loads Polars

    return saved_frame(source, spare)
