"""Pays numba's start-up cost ahead of the first job."""

import pkgutil
from importlib import import_module

from numba.core.registry import cpu_target

from panelsift import kernels


def preload_kernels() -> None:
    """Compiles nothing and starts no thread. Afterwards, a cached kernel loads in a few milliseconds."""
    for module in pkgutil.iter_modules(kernels.__path__, f"{kernels.__name__}."):
        import_module(module.name)
    cpu_target.target_context.refresh()
