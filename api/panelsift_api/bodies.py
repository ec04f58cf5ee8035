"""Checks a request's size and shape before anything costly looks at it."""

from functools import cache
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any

from anyio import to_thread
from fastapi import HTTPException, Request
from pydantic import Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import from_json
from starlette.types import Message

from panelsift.base.errors import InputError, LimitError
from panelsift_api.validation import explain
from panelsift_store.settings import Settings

# A larger JSON body waits on disk for its turn, and is parsed outside the event loop.
_LARGE_BYTES = 64 * 2**10
# In any JSON body. A protein group's accessions can run to thousands of letters.
_LONGEST_TEXT = 10_000
# Listing faults takes far longer than finding them, so no more than this many entries of a list are looked at.
_MOST_LISTED = 100


class LimitedRequest(Request):
    """Stops reading at the limit. Starlette's own limiter answers in plain text, without naming the limit."""

    def __init__(self, request: Request, settings: Settings, limit_setting: str) -> None:
        super().__init__(request.scope, self._receive_within_limit)
        self._source = request.receive
        self._settings = settings
        self._limit_setting = limit_setting
        self._received = 0
        self._spooled: IO[bytes] | None = None

    @property
    def is_large(self) -> bool:
        return self._received > _LARGE_BYTES

    async def spool(self) -> None:
        """Receive the whole body, so that a slow sender holds up no one."""
        self._spooled = SpooledTemporaryFile(_LARGE_BYTES)  # noqa: SIM115
        async for piece in self.stream():
            self._spooled.write(piece)

    async def body(self) -> bytes:
        if self._spooled is not None and not self._spooled.closed:
            with self._spooled as file:
                file.seek(0)
                self._body = file.read()
        return await super().body()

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
            arguments = await self.body(), "The body", self._settings
            self._json = await to_thread.run_sync(parse_json, *arguments) if self.is_large else parse_json(*arguments)
        return self._json


def parse_json(text: bytes, what: str, settings: Settings) -> Any:
    """Refuses what a database cannot hold or a response cannot echo: NaN, NUL and lone surrogates."""
    # Parsed and validated, a tiny value takes hundreds of times its size in memory, so bytes alone bound nothing.
    n_containers = text.count(b"[") + text.count(b"{")  # nested in one another, they need no commas
    if text.count(b",") > settings.max_json_values or n_containers > max(settings.max_json_values, 10_000):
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
    depth, level = 0, [value]
    while level:
        if any(isinstance(item, str) and len(item) > _LONGEST_TEXT for item in level):
            raise LimitError(f"{what} holds a name or a text of more than {_LONGEST_TEXT:,} characters. Shorten it.")
        containers = [item for item in level if isinstance(item, dict | list)]
        if containers and (depth := depth + 1) > settings.max_json_depth:
            raise InputError(f"{what} is nested more than {settings.max_json_depth} deep (PANELSIFT_MAX_JSON_DEPTH).")
        level = [inner for item in containers for inner in item]
        level += [inner for item in containers if isinstance(item, dict) for inner in item.values()]
    return value


def refuse_many_faults(sent: Any, body: FieldInfo) -> None:
    """FastAPI would list every fault of a body, at a cost of seconds for each hundred thousand."""
    start = _start_of(sent)
    _, early = _faults(start, body)
    sure = [fault for fault in early if fault["type"] != "missing"]  # a missing field may only have been cut off
    n_faults = len(sure) if len(sure) > _MOST_LISTED / 2 else _faults(sent, body)[0]
    if n_faults > _MOST_LISTED / 2:
        if early:
            raise explain(sure or early, body.annotation, start)
        raise InputError(f"The body has {n_faults:,} faults. Send a small part of it, to have them named.")


def _faults(sent: Any, body: FieldInfo) -> tuple[int, list[Any]]:
    """Their number, and the faults themselves unless they are too many."""
    try:
        _adapter(body).validate_python(sent)
    except ValidationError as error:
        return error.error_count(), error.errors() if error.error_count() <= _MOST_LISTED**2 else []
    return 0, []


@cache
def _adapter(body: FieldInfo) -> TypeAdapter[Any]:
    whole: Any = Annotated[body.annotation, Field(discriminator=body.discriminator), *body.metadata]
    return TypeAdapter(whole)


def _start_of(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _start_of(inner) for name, inner in islice(value.items(), _MOST_LISTED)}
    return [_start_of(inner) for inner in value[:_MOST_LISTED]] if isinstance(value, list) else value
