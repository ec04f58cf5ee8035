"""Large values, streamed to and from the database in compressed chunks."""

import io
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Self, cast

import zstandard
from sqlalchemy import Connection, bindparam, exists, func, select, tuple_

from panelsift.base.arrays import Arrays, read_arrays, write_arrays
from panelsift_store.columns import new_id
from panelsift_store.database import STORAGE_ERRORS, Clock, Database, upsert
from panelsift_store.errors import ConflictError
from panelsift_store.tables import chunks, loose_blobs

# Part of the stored format: a reader finds a position by dividing by it.
CHUNK_BYTES = 2 * 2**20
# A blob that gains no chunk for this long has lost its writer.
_ABANDONED_SECONDS = 600
_CHUNKS_DELETED_AT_ONCE = 64
_BLOBS_READ_AT_ONCE = 128

_CHUNK = select(chunks.c.number, chunks.c.data).where(chunks.c.blob_id == bindparam("blob_id"))
_NUMBERED_CHUNK = _CHUNK.where(chunks.c.number == bindparam("number"))
_LAST_CHUNK = _CHUNK.order_by(chunks.c.number.desc()).limit(1)
_SMALL_FIRST_CHUNKS = select(chunks.c.blob_id, chunks.c.data).where(
    chunks.c.blob_id.in_(bindparam("blob_ids", expanding=True)),
    chunks.c.number == 0,
    func.length(chunks.c.data) < 2**16,
)


class StagedBlob:
    """A blob that is written but counts for nothing until a transaction calls `keep`.

    Each full chunk has a transaction of its own, so that other writers get their turn. The last chunk waits in
    memory, so a small blob costs a single INSERT. Leaving a `with` block gives back the space of one that no
    transaction has kept.
    """

    def __init__(self, database: Database) -> None:
        self.id = new_id("blob")
        self._database = database
        self._pending = bytearray()
        self._n_stored = 0
        self._is_parked = False

    @classmethod
    def parked(cls, database: Database, blob_id: str) -> Self:
        """Take over what another process has left with `park`."""
        blob = cls(database)
        blob.id, blob._is_parked = blob_id, True
        return blob

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.abandon()

    def abandon(self) -> None:
        if self._n_stored or self._is_parked:
            # A blob that was kept is no longer loose. If this fails, the sweeper is only later.
            with suppress(*STORAGE_ERRORS), self._database.write(durable=False) as connection:
                connection.execute(loose_blobs.update().where(loose_blobs.c.blob_id == self.id).values(expires=0))

    def write(self, data: bytes) -> int:
        self._pending += data
        while len(self._pending) > CHUNK_BYTES:
            chunk = self._next_chunk()
            self._database.room.require()
            with self._database.write(durable=False) as connection:
                _loosen(connection, [self.id], _ABANDONED_SECONDS)
                connection.execute(chunks.insert(), chunk)
            del self._pending[:CHUNK_BYTES]
            self._n_stored += 1
        return len(data)

    def flush(self) -> None:
        """A ZIP writer calls this."""

    def read(self) -> bytes:
        """NumPy takes anything with this method for a file."""
        raise io.UnsupportedOperation

    def park(self, connection: Connection) -> str:
        """Store the last chunk too, but leave it to another process to keep the blob."""
        _loosen(connection, [self.keep(connection)], _ABANDONED_SECONDS)
        self._n_stored = 0
        return self.id

    def keep(self, connection: Connection) -> str:
        if self._is_parked:
            waiting = (loose_blobs.c.blob_id == self.id) & (loose_blobs.c.expires > Clock())
            if not connection.execute(loose_blobs.delete().where(waiting)).rowcount:
                raise ConflictError("What a worker had computed for this request is gone. Send it again.")
            return self.id
        if self._n_stored:
            connection.execute(loose_blobs.delete().where(loose_blobs.c.blob_id == self.id))
            # A flush of this transaction also flushes the earlier ones, unless a crash came between them.
            if connection.scalar(select(func.count()).where(chunks.c.blob_id == self.id)) != self._n_stored:
                raise OSError("Part of a large value was lost while it was being stored.")
        connection.execute(chunks.insert(), self._next_chunk())
        return self.id

    def _next_chunk(self) -> dict[str, Any]:
        compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        return {"blob_id": self.id, "number": self._n_stored, "data": compressor.compress(self._pending[:CHUNK_BYTES])}


class _BlobReader(io.RawIOBase):
    """A seekable file that holds one chunk in memory."""

    def __init__(self, database: Database, blob_id: str) -> None:
        self._database, self._blob_id = database, blob_id
        self._fetch(_LAST_CHUNK)
        self._size = self._number * CHUNK_BYTES + len(self._data)
        self._position = 0

    def _fetch(self, query: Any, **parameters: int) -> None:
        with self._database.read() as connection:
            row = connection.execute(query, {"blob_id": self._blob_id, **parameters}).first()
        if row is None:
            raise ConflictError("The data were deleted while they were being read.")
        self._number: int = row.number
        self._data = memoryview(zstandard.decompress(row.data))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        number, start = divmod(self._position, CHUNK_BYTES)
        if number != self._number:
            self._fetch(_NUMBERED_CHUNK, number=number)
        piece = self._data[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


def stage(database: Database, write: Callable[[IO[bytes]], object]) -> StagedBlob:
    blob = StagedBlob(database)
    try:
        write(cast(IO[bytes], blob))
        database.room.require()
    except BaseException:
        blob.abandon()
        raise
    return blob


def stage_arrays(database: Database, arrays: Arrays) -> StagedBlob:
    return stage(database, partial(write_arrays, arrays))


def stage_file(database: Database, path: Path) -> StagedBlob:
    with path.open("rb") as source:
        return stage(database, lambda blob: shutil.copyfileobj(source, blob, CHUNK_BYTES))


def open_blob(database: Database, blob_id: str) -> IO[bytes]:
    return io.BufferedReader(_BlobReader(database, blob_id))


def load_arrays(database: Database, blob_id: str) -> Arrays:
    return read_arrays(open_blob(database, blob_id))


def load_each(database: Database, blob_ids: Sequence[str]) -> Iterator[Arrays]:
    """In order. Small blobs share a query, since a job may have thousands of them."""
    for start in range(0, len(blob_ids), _BLOBS_READ_AT_ONCE):
        batch = blob_ids[start : start + _BLOBS_READ_AT_ONCE]
        with database.read() as connection:
            small = {row.blob_id: row.data for row in connection.execute(_SMALL_FIRST_CHUNKS, {"blob_ids": batch})}
        for blob_id in batch:
            data = zstandard.decompress(small[blob_id]) if blob_id in small else b""
            is_whole = 0 < len(data) < CHUNK_BYTES
            yield read_arrays(io.BytesIO(data)) if is_whole else load_arrays(database, blob_id)


def discard(connection: Connection, blob_ids: Iterable[str | None]) -> None:
    """Leave blobs to `delete_loose`, so that the caller's transaction stays short whatever their size."""
    _loosen(connection, [blob_id for blob_id in blob_ids if blob_id], -1)


def _loosen(connection: Connection, blob_ids: list[str], seconds: float) -> None:
    if blob_ids:
        insert = upsert(connection, loose_blobs).values(expires=Clock() + seconds)
        insert = insert.on_conflict_do_update(index_elements=["blob_id"], set_={"expires": insert.excluded.expires})
        connection.execute(insert, [{"blob_id": blob_id} for blob_id in blob_ids])


def delete_loose(database: Database) -> int:
    """Delete a few megabytes that nothing needs, since deleting takes room too. Gives the bytes, or 0 when done."""
    expired = select(loose_blobs.c.blob_id).where(loose_blobs.c.expires < Clock()).limit(_CHUNKS_DELETED_AT_ONCE)
    with database.read() as connection:
        if connection.scalar(expired) is None:
            return 0
    with database.write(durable=False) as connection:
        blob_ids = connection.scalars(expired.with_for_update(skip_locked=True)).all()
        # From the front, so that a reader misses a chunk rather than taking the blob for a shorter one.
        key = chunks.c.blob_id, chunks.c.number
        first = select(*key, func.length(chunks.c.data)).where(chunks.c.blob_id.in_(blob_ids)).order_by(*key)
        doomed, n_bytes = [], 0
        for blob_id, number, size in connection.execute(first.limit(_CHUNKS_DELETED_AT_ONCE)).all():
            if n_bytes < CHUNK_BYTES:
                doomed.append((blob_id, number))
                n_bytes += size
        connection.execute(chunks.delete().where(chunks.c.blob_id.in_(blob_ids), tuple_(*key).in_(doomed)))
        is_empty = ~exists().where(chunks.c.blob_id == loose_blobs.c.blob_id)
        connection.execute(loose_blobs.delete().where(loose_blobs.c.blob_id.in_(blob_ids), is_empty))
    return n_bytes + len(blob_ids)
