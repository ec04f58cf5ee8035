"""Reads some rows of an array in a blob, without the rest. A blob of arrays is a ZIP file that compresses nothing."""

import io
import math
import struct
import zipfile
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from panelsift_store.blobs import open_blob
from panelsift_store.database import Database

# Of a ZIP member's header: what comes before the lengths of its name and of its extra field, and those two.
_MEMBER_HEADER = struct.Struct("<26xHH")


@dataclass(frozen=True)
class StoredArray:
    blob: IO[bytes]
    offset: int
    shape: tuple[int, ...]
    is_by_column: bool
    dtype: np.dtype[Any]

    @property
    def row_bytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.shape[1:])

    @property
    def nbytes(self) -> int:
        return self.shape[0] * self.row_bytes

    def rows(self, window: slice = slice(None)) -> NDArray[Any]:
        start, stop, _ = window.indices(self.shape[0])
        count, width = max(0, stop - start), math.prod(self.shape[1:])
        if not self.is_by_column:
            return self._read(start * width, count * width).reshape(count, *self.shape[1:])
        block = np.empty((count, width), self.dtype, order="F")
        for column in range(width):
            block[:, column] = self._read(column * self.shape[0] + start, count)
        return block.reshape((count, *self.shape[1:]), order="F")

    def _read(self, first: int, count: int) -> NDArray[Any]:
        self.blob.seek(self.offset + first * self.dtype.itemsize)
        return np.frombuffer(self.blob.read(count * self.dtype.itemsize), self.dtype)


def open_arrays(database: Database, blob_id: str) -> dict[str, StoredArray]:
    """They share one file, so only one thread at a time may read them."""
    blob, arrays = open_blob(database, blob_id), {}
    with zipfile.ZipFile(blob) as archive:
        for member in archive.infolist():
            blob.seek(member.header_offset)
            blob.seek(sum(_MEMBER_HEADER.unpack(blob.read(_MEMBER_HEADER.size))), io.SEEK_CUR)
            np.lib.format.read_magic(blob)
            header = np.lib.format.read_array_header_1_0(blob)
            arrays[member.filename.removesuffix(".npy")] = StoredArray(blob, blob.tell(), *header)
    return arrays
