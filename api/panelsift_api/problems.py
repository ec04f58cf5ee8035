"""Every refusal is an RFC 9457 problem. The errors of the science and the store get their HTTP status here."""

import errno
import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from panelsift.base.errors import InputError
from panelsift.base.text import shortened
from panelsift_api.validation import explain
from panelsift_store.errors import ConflictError, DiskFullError, NotFoundError, QueueFullError, TaskFailedError

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

_MEANINGS = {
    400: "The body is not well-formed multipart data",
    401: "The key is missing, unknown or revoked",
    403: "The key may only read",
    404: "There is no such thing in the key's project",
    409: "Its state does not allow this: it has not finished, or something else needs it",
    413: "The request is past a limit on size",
    415: "The body is not of the type that the route takes",
    422: "The request or its data cannot be used",
    429: "The project has too many unfinished jobs; retry after `Retry-After` seconds",
    503: "Something that the service needs is away; retry later",
}
# The `code` of a refusal that has none of its own.
_CODES = {
    400: "malformed_request",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "over_limit",
    415: "wrong_content_type",
    422: InputError.code,
    429: "too_many_requests",
    503: "unavailable",
}
_OUTAGES = (OperationalError, InterfaceError, PoolTimeoutError)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(
        description="The cause and the mend", examples=["There is no column 'diagnosys'. Did you mean 'diagnosis'?"]
    )
    code: str = Field(description="The kind of refusal, for programs", examples=["unknown_name"])
    field: str | None = Field(
        description="The field, upload option or query parameter to change, dotted", examples=["label.column"]
    )


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **members: Any) -> JSONResponse:
    """`members` may give `code` and `field`, and add others."""
    text = shortened(detail).encode(errors="backslashreplace").decode()  # it may quote a lone surrogate from a file
    code = _CODES.get(status, "internal_error")
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=text, code=code, field=None)
    return JSONResponse(body.model_dump() | members, status, headers, media_type=MEDIA_TYPE)


def answer_errors(app: FastAPI) -> None:
    refusals = (HTTPException, RequestValidationError, InputError, NotFoundError, ConflictError, QueueFullError)
    for kind in (*refusals, *_OUTAGES, TaskFailedError, OSError, ClientDisconnect):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> JSONResponse:
    match error:
        case HTTPException(status_code=404 | 405) if error.detail == HTTPStatus(error.status_code).phrase:
            detail = f"There is no route {request.method} {request.url.path[:200]}. They are all listed at /docs."
            return problem(error.status_code, detail, error.headers)
        case HTTPException(__cause__=OSError() as cause):  # FastAPI blames the body for a disk that it filled
            return await _answer(request, cause)
        case HTTPException(__cause__=InputError() as cause):
            return problem(error.status_code, error.detail, code=cause.code, field=cause.field)
        case ClientDisconnect():
            return problem(400, "The connection closed before the whole body had arrived.")
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            return await _answer(request, _explain_request(request, error))
        case InputError():
            return problem(422, str(error), code=error.code, field=error.field)
        case NotFoundError():
            return problem(404, str(error))
        case ConflictError():
            return problem(409, str(error))
        case QueueFullError():
            return problem(429, str(error), {"Retry-After": str(error.retry_after)})
        case TaskFailedError():
            return problem(500, str(error))
        case DiskFullError():
            return problem(503, str(error), {"Retry-After": "2"}, code=error.code)
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return await _answer(request, DiskFullError("The disk of the service's temporary folder (TMPDIR) is full."))
        case OSError():
            raise error
    logger.error("storage is unavailable", exc_info=error, extra={"request_id": request.state.log["request_id"]})
    return problem(503, "The database is away, or cannot write to its disk. Try again shortly.", {"Retry-After": "2"})


def _explain_request(request: Request, error: RequestValidationError) -> InputError:
    """FastAPI begins each location with the part of the request that it lies in."""
    part = error.errors()[0]["loc"][0]
    faults = [{**fault, "loc": fault["loc"][1:]} for fault in error.errors()[:100] if fault["loc"][0] == part]
    if part == "body":
        return explain(faults, request.scope["route"].body_field.field_info.annotation, error.body)
    return explain(faults, None, request.headers if part == "header" else request.query_params)
