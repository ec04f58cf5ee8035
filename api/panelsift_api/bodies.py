"""Checks a request's size and shape before anything costly looks at it."""

from typing import Any

from fastapi import HTTPException, Request
from pydantic_core import from_json
from starlette.types import Message

from panelsift.base.errors import InputError
from panelsift_store.settings import Settings


class LimitedRequest(Request):
    """Stops reading at the limit. Starlette's own limiter answers in plain text, without naming the limit."""

    def __init__(self, request: Request, settings: Settings, limit_setting: str) -> None:
        super().__init__(request.scope, self._receive_within_limit)
        self._source = request.receive
        self._settings = settings
        self._limit_setting = limit_setting
        self._received = 0

    async def _receive_within_limit(self) -> Message:
        self._check_size(int(self.headers.get("Content-Length", 0)))
        message = await self._source()
        self._received += len(message.get("body", b""))
        self._check_size(self._received)
        return message

    def _check_size(self, size: int) -> None:
        limit = getattr(self._settings, self._limit_setting)
        if size > limit:
            raise HTTPException(
                413,
                f"The request is larger than the limit of {limit:,} bytes. "
                f"Send less at a time, or raise PANELSIFT_{self._limit_setting.upper()}.",
            )

    async def json(self) -> Any:
        if not hasattr(self, "_json"):
            self._json = parse_json(await self.body(), "The body", self._settings)
        return self._json


def parse_json(text: bytes, what: str, settings: Settings) -> Any:
    """Refuses what a database cannot hold or a response cannot echo: NaN, NUL and lone surrogates."""
    # Parsed and validated, a tiny value takes hundreds of times its size in memory, so bytes alone bound nothing.
    if text.count(b",") > settings.max_json_values:
        raise HTTPException(
            413,
            f"{what} holds more than {settings.max_json_values:,} values. "
            "Upload large tables as datasets, or raise PANELSIFT_MAX_JSON_VALUES.",
        )
    try:
        value = from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise InputError(f"{what} is not valid JSON: {error}.") from error
    if rb"\u0000" in text.replace(rb"\\", b""):  # an escaped backslash starts no escape
        raise InputError(f"{what} holds a NUL character (\\u0000). Remove it.")
    if _depth(value) > settings.max_json_depth:
        raise InputError(f"{what} is nested more than {settings.max_json_depth} deep (PANELSIFT_MAX_JSON_DEPTH).")
    return value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)]
    return depth
