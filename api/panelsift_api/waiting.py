"""`?wait=SECONDS`, on a dataset or an experiment."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Query

from panelsift_api.access import Context

View = TypeVar("View")

Wait = Annotated[
    float, Query(ge=0, le=60, allow_inf_nan=False, description="Answer once it has finished, or after so many seconds")
]


async def look_and_wait(
    call: Context, job_id: str, seconds: float, show: Callable[[Context, str], View], is_going: Callable[[View], bool]
) -> View:
    """Looks first, so that the time taken tells nothing about another project's job."""
    view = await call.look(show, call, job_id)
    if not seconds or not is_going(view):
        return view
    await call.watcher.wait(job_id, seconds)
    return await call.look(show, call, job_id)
