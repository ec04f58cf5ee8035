"""Refusals that come from what is stored, rather than from the input."""


class NotFoundError(LookupError):
    """No such thing exists in the caller's project."""

    def __init__(self, what: str, identifier: str) -> None:
        super().__init__(f"There is no {what} {identifier!r} in this project.")


class ConflictError(Exception):
    """The thing exists, but its state does not allow the request."""

    code = "conflict"


class DiskFullError(OSError):
    code = "disk_full"

    def __init__(self, message: str | None = None) -> None:
        super().__init__(
            message
            or "The database's disk is full, so nothing was stored. "
            "Delete datasets or experiments that are no longer needed, or give the service a larger disk."
        )


class TaskFailedError(Exception):
    """A worker could not compute what a request waited for, through no fault of the request."""


class QueueFullError(Exception):
    """The project has as many unfinished jobs as it may."""

    def __init__(self, limit: int, retry_after: int) -> None:
        super().__init__(
            f"This project already has {limit} unfinished jobs, which is the limit (PANELSIFT_MAX_QUEUED_JOBS). "
            "Wait for one to finish, or cancel one."
        )
        self.retry_after = retry_after
