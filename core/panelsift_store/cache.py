"""Keeps recently used values that never change, such as datasets and plans."""

import gc
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

Value = TypeVar("Value")

# A job needs its dataset and its plan for every shard, however large they are.
_LARGE_KEPT = 2
# Also stands for the names and other small objects that a value holds beside its arrays.
_SMALLEST_BYTES = 2**20


class Cache:
    """Small values share `most_bytes`. Larger ones are kept beside them, so that a small job never evicts one."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._small: OrderedDict[str, tuple[Any, int]] = OrderedDict()
        self._large: OrderedDict[str, tuple[Any, int]] = OrderedDict()
        self._loading: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def get(self, key: str, load: Callable[[], tuple[Value, int]]) -> Value:
        """`load` gives the value and its size in bytes. Threads that want the same value share one load."""
        with self._lock:
            loading = self._loading.setdefault(key, threading.Lock())
        with loading:
            with self._lock:
                for entries in (self._small, self._large):
                    if key in entries:
                        entries.move_to_end(key)
                        return entries[key][0]
            value, size = load()
            size = max(size, _SMALLEST_BYTES)
            with self._lock:
                (self._large if size > self._most_bytes else self._small)[key] = value, size
                while len(self._large) > _LARGE_KEPT:
                    self._large.popitem(last=False)
                while sum(size for _, size in self._small.values()) > self._most_bytes:
                    self._small.popitem(last=False)
            return value

    def make_room(self, size: int) -> None:
        """Call before loading so many bytes, so that two large values are not in memory at once."""
        if size > self._most_bytes:
            self.trim()

    def trim(self) -> None:
        """Come within the bound."""
        with self._lock:
            had_large = bool(self._large)
            self._large.clear()
        if had_large:
            gc.collect()  # the collector counts objects, not bytes, and would leave a cycle that holds gigabytes
