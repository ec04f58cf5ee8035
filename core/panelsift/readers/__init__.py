"""From the files that labs have to a `Dataset`."""

from os import PathLike
from pathlib import Path
from typing import Any

from panelsift.data.dataset import Dataset
from panelsift.readers.ingest import Upload, read_upload
from panelsift.readers.options import UploadOptions


def read(
    path: str | PathLike[str],
    samples: str | PathLike[str] | None = None,
    reference: Dataset | None = None,
    **options: Any,
) -> Dataset:
    """Read a file, with an optional sample sheet. The options are the fields of `UploadOptions`.

    `reference` is a dataset of spectra whose peaks new spectra are to be aligned onto.
    """
    file, sheet = Path(path), None if samples is None else Path(samples)
    return read_upload(
        Upload(file, file.name, sheet, sheet.name if sheet else None, UploadOptions(**options), reference)
    )
