"""The one way in which kernels are compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])

# These let loops vectorise, while NaN and infinity keep their meaning.
FASTMATH = {"contract", "reassoc", "nsz", "arcp"}


# NUMBA_DISABLE_JIT=1 runs kernels as Python, for a debugger. It is heeded here, since some have no Python form.
_config: Any = numba.config
_AS_PYTHON, _config.DISABLE_JIT = bool(_config.DISABLE_JIT), 0


def kernel(function: Function) -> Function:
    """Compile on first use and keep the machine code on disk.

    The cache does not notice an edit in another file, so a kernel keeps its helpers beside it.
    """
    return function if _AS_PYTHON else machine_kernel(function)


def machine_kernel(function: Function) -> Function:
    """A kernel that is always compiled, because it calls machine code. It may call no other kernel."""
    # nogil, because the lease's heartbeat runs on another thread.
    dispatcher = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=FASTMATH)(function)
    load_or_compile = dispatcher.compile
    lock_file = Path(dispatcher.stats.cache_path, f"{function.__module__}.{function.__name__}.lock")

    def take_turns(signature: Any) -> Any:
        from filelock import FileLock

        # Of the workers that start together, one compiles and the others then load its code. numba's own lock comes
        # first, as it does when one kernel calls another, so that two threads cannot wait for each other.
        with global_compiler_lock, FileLock(lock_file):
            return load_or_compile(signature)

    dispatcher.compile = take_turns
    return cast(Function, dispatcher)
