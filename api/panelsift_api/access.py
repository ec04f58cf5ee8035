"""Who may call a route, and what each route is handed."""

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar, TypeVarTuple

from anyio import CapacityLimiter, Semaphore, to_thread
from fastapi import APIRouter, Depends, HTTPException, Request, Response, params
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from sqlalchemy import Connection

from panelsift.base.errors import InputError, unknown_name
from panelsift_api.bodies import LimitedRequest, refuse_many_faults
from panelsift_api.cookies import session_token
from panelsift_api.problems import documented
from panelsift_api.validation import models_in
from panelsift_store import audit_log
from panelsift_store.keys import Caller, find_caller
from panelsift_store.sessions import find_session
from panelsift_store.store import Store
from panelsift_store.watcher import Watcher

# The `openapi_extra` of a POST that changes nothing.
OPEN_TO_READ_KEYS = {"x-role": "read"}

_BEARER = HTTPBearer(auto_error=False, scheme_name="key", description="From `panelsift keys create`")

Arguments = TypeVarTuple("Arguments")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Lanes:
    """Slow work has threads of its own, so that it cannot keep a status request or a prediction waiting for one."""

    # Keys and statuses. Fewer threads would queue on round trips to PostgreSQL; more only fight over the interpreter.
    looking: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(12))
    # Tasks on small data. A second thread would be no faster, and would take the interpreter from status requests.
    computing: Semaphore = field(default_factory=lambda: Semaphore(1, fast_acquire=True))
    # Requests whose JSON bodies are large enough to matter to the process's memory.
    parsing: Semaphore = field(default_factory=lambda: Semaphore(1))
    # Submissions. They take turns at their project's lock, and more would only hold connections while they wait.
    writing: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(3))
    reading: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(2))
    # Large files on their way into the database.
    storing: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(2))
    drawing: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(1))


@dataclass(frozen=True)
class Context:
    store: Store
    watcher: Watcher
    lanes: Lanes
    caller: Caller
    # Fields of this request's log line.
    log: dict[str, Any]
    is_disconnected: Callable[[], Awaitable[bool]]

    @property
    def project(self) -> str:
        return self.caller.project_id

    async def look(self, read: Callable[[*Arguments], Value], *arguments: *Arguments) -> Value:
        """Run something brief that blocks, such as a query."""
        return await to_thread.run_sync(read, *arguments, limiter=self.lanes.looking)

    def record(self, action: str) -> Callable[[Connection, str], None]:
        """A callback that makes an entry in the audit log."""
        return lambda connection, thing: audit_log.record(connection, self.project, self.caller.key_id, action, thing)


async def identify(request: Request) -> Caller | None:
    """Whose key the request carries, or else whose session of the console."""
    state = request.app.state
    if offered := await _BEARER(request):
        return await to_thread.run_sync(find_caller, state.store, offered.credentials, limiter=state.lanes.looking)
    if token := session_token(request):
        return await to_thread.run_sync(find_session, state.store, token, limiter=state.lanes.looking)
    return None


class KeyedRoute(APIRoute):
    """Checks the key before the body is read, which a dependency cannot: FastAPI parses the body first."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def check_and_handle(request: Request) -> Response:
            await self._admit(request)
            self._check_query(request)
            async with AsyncExitStack() as held:
                return await handle(await self._with_checked_body(request, held))

        return check_and_handle

    async def _admit(self, request: Request) -> None:
        caller, state = await identify(request), request.app.state
        if caller is None:
            offered = await _BEARER(request)
            cause = "The key is unknown or has been revoked" if offered else "Send `Authorization: Bearer KEY`"
            raise HTTPException(401, f"{cause}. `panelsift keys create` makes a key.", {"WWW-Authenticate": "Bearer"})
        request.state.log.update(project=caller.project_id, key_id=caller.key_id)
        reads = request.method in ("GET", "HEAD") or self.openapi_extra == OPEN_TO_READ_KEYS
        if caller.role != "write" and not reads:
            raise HTTPException(403, "This key may only read. Use a write key to create, change or delete.")
        request.state.context = Context(
            state.store, state.watcher, state.lanes, caller, request.state.log, request.is_disconnected
        )

    def _check_query(self, request: Request) -> None:
        """A mistyped filter would otherwise list everything, and a mistyped `dry_run` would start a job."""
        known: list[str] = []
        for parameter in self.dependant.query_params:
            models = models_in(parameter.field_info.annotation)
            known += models[0].model_fields if models else [parameter.alias]
        for name in request.query_params:
            if name not in known:
                raise unknown_name("query parameter", name[:200], known)

    async def _with_checked_body(self, request: Request, held: AsyncExitStack) -> Request:
        if self.body_field is None:
            return request
        is_form = isinstance(self.body_field.field_info, params.Form)
        expected = "multipart/form-data" if is_form else "application/json"
        if request.headers.get("Content-Type", "").partition(";")[0].strip().lower() != expected:
            raise HTTPException(415, f"Send the body with `Content-Type: {expected}`.")
        settings = request.app.state.store.settings
        limited = LimitedRequest(request, settings, "max_upload_bytes" if is_form else "max_json_bytes")
        if is_form:
            return limited
        await limited.spool()
        if limited.is_large:
            await held.enter_async_context(request.app.state.lanes.parsing)
        if not isinstance(await limited.json(), dict):
            raise InputError("The body must be a JSON object, in braces.")
        if limited.is_large:
            await to_thread.run_sync(refuse_many_faults, await limited.json(), self.body_field.field_info)
        return limited


async def _context(request: Request, _documents_the_scheme: Annotated[object, Depends(_BEARER)]) -> Context:
    return request.state.context


Call = Annotated[Context, Depends(_context)]


def keyed_router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=KeyedRoute, responses=documented(401, 422, 503))
