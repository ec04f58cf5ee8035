"""What every route that creates or deletes has in common: the audit entry, and the idempotency key."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Protocol

from anyio import to_thread
from fastapi import Depends, Header
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy import Connection

from panelsift_api.access import Call, Context
from panelsift_api.problems import documented
from panelsift_store import idempotency
from panelsift_store.database import Callback
from panelsift_store.errors import ConflictError, DiskFullError
from panelsift_store.store import Store

CREATE_ERRORS = documented(403, 404, 409, 413, 415)
DELETE_ERRORS = documented(403, 404, 409)

Json = dict[str, Any]


@dataclass(frozen=True)
class Creator:
    call: Context
    key: str | None

    async def create(
        self,
        noun: str,
        request: Json,
        make: Callable[[Callback], Awaitable[str]],
        show: Callable[[Context, str], BaseModel],
    ) -> Json:
        """Run `make` unless the key has made something already, and give the first answer.

        `request` is whatever tells this request from another.
        """
        call, record = self.call, self.call.record(f"{noun}.create")
        if self.key is None:
            answer = (await call.look(show, call, await make(record))).model_dump(mode="json")
        else:
            digest = hashlib.sha256(json.dumps([noun, request], sort_keys=True).encode()).hexdigest()
            attempt = idempotency.Attempt(call.store, call.project, self.key, digest)

            def claim_and_record(connection: Connection, resource_id: str) -> None:
                attempt.claim(connection, resource_id)
                record(connection, resource_id)

            def first_answer(made_id: str | None) -> Json:
                if made_id is None:
                    if (made := attempt.earlier()) is None:
                        raise ConflictError("What this request made has been deleted already.")
                    if made.answer:
                        return made.answer
                    made_id = made.resource_id
                return attempt.settle(show(call, made_id).model_dump(mode="json"))

            own_id = None
            if await call.look(attempt.earlier) is None:
                with suppress(idempotency.AlreadyClaimedError):
                    own_id = await make(claim_and_record)
            answer = await to_thread.run_sync(first_answer, own_id, limiter=call.lanes.writing)
        call.log[f"{noun}_id"] = answer["id"]
        return answer


async def _creator(
    call: Call,
    key: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key",
            min_length=1,
            max_length=255,
            description="A replay returns the first answer and creates nothing; another body is refused",
        ),
    ] = None,
) -> Creator:
    return Creator(call, key)


Creating = Annotated[Creator, Depends(_creator)]


def as_sent(body: BaseModel) -> Json:
    return body.model_dump(mode="json", exclude_unset=True)


def located(answer: Json, collection: str, status: int = 201) -> JSONResponse:
    return JSONResponse(answer, status, {"Location": f"{collection}/{answer['id']}"})


class _Delete(Protocol):
    def __call__(self, store: Store, project_id: str, identifier: str, /, *, callback: Callback | None) -> None: ...


def delete(call: Context, noun: str, remove: _Delete, identifier: str) -> None:
    def forget_and_record(connection: Connection, resource_id: str) -> None:
        idempotency.forget(connection, resource_id)
        call.record(f"{noun}.delete")(connection, resource_id)

    write_even_if_full(lambda: remove(call.store, call.project, identifier, callback=forget_and_record))


def write_even_if_full(write: Callable[[], None]) -> None:
    """For the small writes that the disk's reserve is kept for. The first failure releases it."""
    try:
        write()
    except DiskFullError:
        write()
