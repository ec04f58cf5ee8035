"""Refusals that come from what is stored, rather than from the input."""


class NotFoundError(LookupError):
    """No such thing exists in the caller's project."""

    def __init__(self, what: str, identifier: str) -> None:
        super().__init__(f"There is no {what} {identifier!r} in this project.")


class ConflictError(Exception):
    """The thing exists, but its state does not allow the request."""


class QueueFullError(Exception):
    """The project has as many unfinished jobs as it may."""

    def __init__(self, limit: int, retry_after: int) -> None:
        super().__init__(
            f"This project already has {limit} unfinished jobs, which is the limit (PANELSIFT_MAX_QUEUED_JOBS). "
            "Wait for one to finish, or cancel one."
        )
        self.retry_after = retry_after
