"""Keeps recently used values that never change, such as datasets and plans."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

Value = TypeVar("Value")

# A job needs its dataset and its plan for every shard, however large they are.
_ALWAYS_KEPT = 2
# Also stands for the names and other small objects that a value holds beside its arrays.
_SMALLEST_BYTES = 2**20


class Cache:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._entries: OrderedDict[str, tuple[Any, int]] = OrderedDict()
        self._loading: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def get(self, key: str, load: Callable[[], tuple[Value, int]]) -> Value:
        """`load` gives the value and its size in bytes. Threads that want the same value share one load."""
        with self._lock:
            loading = self._loading.setdefault(key, threading.Lock())
        with loading:
            with self._lock:
                if key in self._entries:
                    self._entries.move_to_end(key)
                    return self._entries[key][0]
            value, size = load()
            with self._lock:
                self._entries[key] = value, max(size, _SMALLEST_BYTES)
                self._shrink(_ALWAYS_KEPT)
            return value

    def trim(self) -> None:
        """Come within the bound, even if that drops the latest values."""
        with self._lock:
            self._shrink(0)

    def _shrink(self, kept: int) -> None:
        while len(self._entries) > kept and sum(size for _, size in self._entries.values()) > self._most_bytes:
            self._entries.popitem(last=False)
