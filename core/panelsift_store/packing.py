"""A value on its way into the database or from a worker to the API: a little JSON, and a bulk of bytes."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Self, cast

from panelsift.base.arrays import Arrays, write_arrays
from panelsift_store import blobs
from panelsift_store.database import Database


@dataclass(frozen=True)
class Packed:
    summary: dict[str, Any]
    # A function that writes the bytes, or the blob in which a worker has left them.
    bulk: Callable[[IO[bytes]], object] | blobs.StagedBlob = lambda _: None

    @classmethod
    def of_arrays(cls, summary: dict[str, Any], arrays: Arrays) -> Self:
        return cls(summary, partial(write_arrays, arrays))

    def stage(self, database: Database) -> blobs.StagedBlob:
        return self.bulk if isinstance(self.bulk, blobs.StagedBlob) else blobs.stage(database, self.bulk)

    def drop(self) -> None:
        """Where the bulk is not wanted."""
        if isinstance(self.bulk, blobs.StagedBlob):
            self.bulk.abandon()

    def spool(self, database: Database) -> IO[bytes]:
        """The bulk in a temporary file, which a slow client may take its time over."""
        file = cast(IO[bytes], SpooledTemporaryFile(2**20))  # noqa: SIM115
        if isinstance(self.bulk, blobs.StagedBlob):
            with self.bulk:
                shutil.copyfileobj(blobs.open_blob(database, self.bulk.id), file, blobs.CHUNK_BYTES)
        else:
            self.bulk(file)
        file.seek(0)
        return file
