"""What the client raises."""

from panelsift_client.types import Dataset, Experiment


class ClientError(Exception):
    """The base of every error of the client."""


class ApiError(ClientError):
    """The service refused a request. `detail` names the cause and the mend, `code` its kind, `field` what to change."""

    def __init__(self, status: int, detail: str, code: str | None = None, field: str | None = None) -> None:
        super().__init__(status, detail, code, field)
        self.code, self.field = code, field
        self.status = status
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.detail} (HTTP {self.status})"


class UnreachableError(ClientError):
    """No answer came, after every retry."""


class JobFailedError(ClientError):
    """An experiment, or a dataset that a worker was reading, ended without success."""

    def __init__(self, what: str, job: Dataset | Experiment) -> None:
        ending = "was cancelled." if job["status"] == "cancelled" else f"failed: {job['error']}"
        super().__init__(f"{what} {job['id']} {ending}")
        self.job = job
