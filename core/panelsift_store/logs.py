"""Logs as one JSON object a line, on standard error."""

import json
import logging
import traceback
from datetime import UTC, datetime

from panelsift_store.settings import Settings

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message", "data"}


def describe(error: BaseException) -> dict[str, str]:
    """An exception's text may quote a measurement, so it is logged only where it is about the machinery."""
    from sqlalchemy.exc import OperationalError

    cause = (
        error.orig if isinstance(error, OperationalError) else error.strerror if isinstance(error, OSError) else None
    )
    return {"error": type(error).__name__} | ({"cause": str(cause)} if cause else {})


class JsonFormatter(logging.Formatter):
    """Whatever is passed as `extra` becomes a field."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS},
        }
        if record.exc_info and (error := record.exc_info[1]):
            entry |= describe(error) | {"traceback": "".join(traceback.format_tb(error.__traceback__))}
        return json.dumps(entry, default=str)


def configure_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    # Libraries stay at "warning": below it they log addresses, which may hold credentials.
    logging.basicConfig(
        level=max(logging.WARNING, logging.getLevelNamesMapping()[settings.log_level.upper()]),
        handlers=[handler],
        force=True,
    )
    for package in ("panelsift", "panelsift_api", "panelsift_cli", "panelsift_store", "panelsift_worker"):
        logging.getLogger(package).setLevel(settings.log_level.upper())
    logging.captureWarnings(True)
