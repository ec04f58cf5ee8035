"""Files that arrive in a multipart form."""

import hashlib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from anyio import CapacityLimiter, to_thread
from fastapi import HTTPException, UploadFile

from panelsift.base.errors import LimitError
from panelsift_api.access import Context
from panelsift_store.capacity import QUICK_BYTES


@dataclass(frozen=True)
class Saved:
    """A form's files on disk, with None for each that was not sent."""

    paths: list[Path | None]
    hashes: list[str | None]
    n_bytes: int
    # Large files have their own, so that they hold up no small one.
    lane: CapacityLimiter


@asynccontextmanager
async def saved(call: Context, *files: UploadFile | None) -> AsyncIterator[Saved]:
    n_bytes = sum(file.size or 0 for file in files if file)
    lane = call.lanes.storing if n_bytes > QUICK_BYTES else call.lanes.reading
    with TemporaryDirectory(prefix="panelsift-") as folder:
        paths = [Path(folder, str(number)) if file else None for number, file in enumerate(files)]
        hashes = await to_thread.run_sync(lambda: list(map(_save, files, paths)), limiter=lane)
        yield Saved(paths, hashes, n_bytes, lane)


def _save(file: UploadFile | None, path: Path | None) -> str | None:
    """Gives its SHA-256."""
    if file is None or path is None:
        return None
    digest = hashlib.sha256()
    with file.file as source, path.open("wb") as target:
        while piece := source.read(2**20):
            digest.update(piece)
            target.write(piece)
    return digest.hexdigest()


@contextmanager
def limits_as_too_large() -> Iterator[None]:
    """Data past a limit get 413, where a spec past one gets 422."""
    try:
        yield
    except LimitError as error:
        raise HTTPException(413, str(error)) from error
