"""A worker's private copies of uploaded files: fetched once for all its slots, and removed when the job ends."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from sqlalchemy import select

from panelsift_store.blobs import CHUNK_BYTES, open_blob
from panelsift_store.jobs import IS_UNFINISHED
from panelsift_store.store import Store
from panelsift_store.tables import jobs

_PREFIX = "panelsift-worker-"


@contextmanager
def private_folder() -> Iterator[Path]:
    """A worker locks its folder for life, so one without a lock was left by a worker that was killed."""
    for other in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(other):  # refused if its worker is alive, or is another user's
            shutil.rmtree(other)
    draft = Path(tempfile.mkdtemp())
    with _locked(draft):
        folder = draft.rename(draft.with_name(_PREFIX + draft.name))  # only now can another worker find it
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


class Spool:
    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder = store, folder

    def fetch(self, job_id: str, blob_id: str) -> Path:
        path = self._folder / job_id / blob_id
        path.parent.mkdir(exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                partial = path.with_suffix(".partial")
                with partial.open("wb") as copy:
                    shutil.copyfileobj(open_blob(self._store.database, blob_id), copy, CHUNK_BYTES)
                partial.rename(path)
        return path

    def touch(self) -> None:
        """The folder's age is a container's health check."""
        os.utime(self._folder)

    def remove(self, job_id: str) -> None:
        shutil.rmtree(self._folder / job_id, ignore_errors=True)

    def remove_finished(self) -> None:
        """For jobs that failed, were deleted, or ended on another worker."""
        if held := {path.name for path in self._folder.iterdir()}:
            with self._store.database.read() as connection:
                needed = set(connection.scalars(select(jobs.c.id).where(IS_UNFINISHED, jobs.c.id.in_(held))))
            for job_id in held - needed:
                self.remove(job_id)
