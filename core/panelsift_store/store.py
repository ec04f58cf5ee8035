"""What one process holds open."""

import io
from collections.abc import Callable
from typing import TypeVar

from panelsift.base.arrays import Arrays, read_arrays
from panelsift_store.blobs import open_blob
from panelsift_store.broker import Broker
from panelsift_store.cache import Cache
from panelsift_store.database import Database
from panelsift_store.settings import Settings

Value = TypeVar("Value")


class Store:
    """Safe to share between threads, but not across a fork. Connects to nothing until it is used."""

    def __init__(self, settings: Settings, connections: int = 20) -> None:
        self.settings = settings
        self.database = Database(settings, connections)
        self.broker = Broker(settings)
        self.cache = Cache(settings.cache_bytes)

    def load(self, blob_id: str, build: Callable[[Arrays], Value]) -> Value:
        """The value that `build` makes of a blob's arrays. It is cached and shared, so never change it."""

        def read() -> tuple[Value, int]:
            blob = open_blob(self.database, blob_id)
            self.cache.make_room(blob.seek(0, io.SEEK_END))
            blob.seek(0)
            arrays = read_arrays(blob)
            return build(arrays), sum(array.nbytes for array in arrays.values())

        return self.cache.get(blob_id, read)

    def close(self) -> None:
        self.broker.close()
        self.database.engine.dispose()
