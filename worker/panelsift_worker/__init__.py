"""The processes that run shards, and the background loops of `panelsift serve`."""

import os


def use_one_thread() -> None:
    """Slots are the parallelism. Call before NumPy is imported, so that no thread pool is ever started."""
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM"):
        os.environ[f"{library}_THREADS"] = "1"
