"""The processes that run shards, and the background loops of `panelsift serve`."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def starting_up() -> Iterator[None]:
    """Wraps the imports of a long-lived process, NumPy's among them."""
    # Slots are the parallelism, so no library may start a pool of threads.
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM"):
        os.environ[f"{library}_THREADS"] = "1"
    gc.disable()
    try:
        yield
    finally:
        # Collections that walk every module slow the start, stall requests, and copy the pages that forks share.
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)  # the exit would walk every module imported since
