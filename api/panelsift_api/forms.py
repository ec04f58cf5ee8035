"""Files that arrive in a multipart form."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastapi import HTTPException, UploadFile

from panelsift.base.errors import LimitError


def content_hash(file: UploadFile | None) -> str | None:
    if file is None:
        return None
    digest = hashlib.file_digest(file.file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.file.seek(0)
    return digest


def save(file: UploadFile, path: Path) -> Path:
    with path.open("wb") as target:
        shutil.copyfileobj(file.file, target, 2**20)
    return path


@contextmanager
def limits_as_too_large() -> Iterator[None]:
    """Data past a limit get 413, where a spec past one gets 422."""
    try:
        yield
    except LimitError as error:
        raise HTTPException(413, str(error)) from error
