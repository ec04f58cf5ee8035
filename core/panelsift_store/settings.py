"""Every setting of the service, read from `PANELSIFT_*` variables."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


class Settings(BaseSettings):
    # Addresses hold passwords, so no error repeats its input.
    model_config = SettingsConfigDict(env_prefix="PANELSIFT_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Field(default_factory=lambda: user_data_path("panelsift"))
    database_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False)
    api_key: SecretStr | None = None

    webhook_hosts: Annotated[list[str], NoDecode] = Field(default_factory=list)
    webhook_retry_seconds: float = Field(5, gt=0)

    lease_seconds: float = Field(15, ge=1)
    max_attempts: int = Field(5, ge=1)
    max_queued_jobs: int = Field(1000, ge=1)
    max_job_cpu_seconds: float = Field(7 * 24 * 3600, gt=0)
    # A worker that is given none shares its machine's memory out among its slots.
    slot_memory_bytes: int | None = Field(None, ge=1)
    max_upload_bytes: int = Field(8 * 2**30, ge=1)
    max_json_bytes: int = Field(16 * 2**20, ge=1)
    max_json_values: int = Field(500_000, ge=1)
    max_json_depth: int = Field(32, ge=8, le=200)
    worker_nice: int = Field(5, ge=0, le=19)
    cache_bytes: int = Field(128 * 2**20, ge=0)

    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("webhook_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, hosts: str | list[str]) -> list[str]:
        listed = hosts.split(",") if isinstance(hosts, str) else hosts
        return [host.strip().lower() for host in listed if host.strip()]

    @field_validator("database_url")
    @classmethod
    def _name_driver(cls, url: str | None) -> str | None:
        if url is None or url.startswith("sqlite:///"):
            return url
        scheme, _, rest = url.partition("://")
        if scheme not in ("postgres", "postgresql", "postgresql+psycopg"):
            raise ValueError("PANELSIFT_DATABASE_URL must start with postgresql:// or sqlite:///")
        return f"postgresql+psycopg://{rest}"

    @field_validator("broker_url")
    @classmethod
    def _check_broker(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("redis://", "rediss://")):
            raise ValueError("PANELSIFT_BROKER_URL must start with redis:// or rediss://")
        return url

    def data_file(self, name: str) -> Path:
        """A path in the data folder, which is made on first use and private to its owner."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data_dir.absolute() / name


def private_sqlite_file(path: Path) -> Path:
    """Make it, or an earlier one, readable by its owner alone, whatever its folder allows. Its logs take its mode."""
    with suppress(FileExistsError):  # never opened if it exists, since closing it would drop this process's locks
        path.touch(0o600, exist_ok=False)
    for file in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
        with suppress(FileNotFoundError, PermissionError):  # another user's file is that user's to share
            if file.stat().st_mode & 0o077:
                file.chmod(0o600)
    return path
