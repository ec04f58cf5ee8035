"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and keep the machine code on disk.

    The cache does not notice an edit in another file, so a kernel keeps its helpers beside it.
    """
    compiler = numba.njit(
        cache=True,
        nogil=True,  # the lease's heartbeat runs on another thread
        error_model="numpy",
        fastmath={"contract", "reassoc", "nsz", "arcp"},  # lets loops vectorise, while NaN and infinity keep their meaning
    )
    return cast(Function, compiler(function))
