"""What every page does: ask the API as the visitor, and fill in a template."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import httpx
from anyio import to_thread
from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader

from panelsift_api.access import identify
from panelsift_api.bodies import LimitedRequest
from panelsift_api.console import wording
from panelsift_api.cookies import GUARD
from panelsift_store.jobs import VERSION
from panelsift_store.keys import Caller

# With the version in its address, no browser keeps an old script after an upgrade.
STATIC = f"/console/{VERSION}"

_PAGE_ROWS = 25
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class RefusedError(Exception):
    """The API refused what a page asked of it."""

    def __init__(self, problem: dict[str, Any]) -> None:
        self.problem = problem


@dataclass(frozen=True)
class Visit:
    request: Request
    caller: Caller
    api: httpx.AsyncClient

    async def get(self, *path: str, **query: Any) -> Any:
        """The answer to a GET under /v1. Parameters that are empty are left out."""
        return _content(await self.api.get(_address(path), params={name: query[name] for name in query if query[name]}))

    async def get_if_there(self, *path: str, **query: Any) -> Any:
        """None in place of a refusal."""
        with suppress(RefusedError):
            return await self.get(*path, **query)
        return None

    async def post(self, *path: str, **body: Any) -> Any:
        return _content(await self.api.post(_address(path), json=body))

    async def choices(self, collection: str, **query: Any) -> list[dict[str, Any]]:
        """The newest things of a list, to choose one from."""
        return (await self.get(collection, limit=200, brief=collection == "datasets", **query))["items"]

    async def listed(self, collection: str, *filters: str) -> Any:
        """The page of a list that the visitor's address asks for."""
        query = {name: self.request.query_params.get(name) for name in ("search", "cursor", *filters)}
        return await self.get(collection, limit=_PAGE_ROWS, **query)

    async def entered(self) -> dict[str, Any]:
        """What a form holds, when the script asks for its page to be drawn again round it."""
        if self.request.method != "POST":
            return {}
        sent = await LimitedRequest(self.request, self.request.app.state.store.settings, "max_json_bytes").json()
        return sent if isinstance(sent, dict) else {}

    async def show(self, template: str, **values: Any) -> Response:
        return await render(self.request, template, viewer=self.caller, **values)


async def _visit(request: Request) -> AsyncIterator[Visit]:
    if (caller := await identify(request)) is None:
        raise RefusedError({"status": 401})
    headers = {name: request.headers[name] for name in ("Authorization", "Cookie", "Host") if name in request.headers}
    headers |= GUARD | {"X-Request-Id": request.state.log["request_id"]}
    # This transport calls the app in process, and opens no connection.
    transport, as_bytes = httpx.ASGITransport(request.app), httpx.Headers(headers, encoding="latin-1")
    async with httpx.AsyncClient(transport=transport, base_url="http://api", headers=as_bytes, trust_env=False) as api:
        yield Visit(request, caller, api)


Visiting = Annotated[Visit, Depends(_visit)]


async def render(
    request: Request, template: str, *, status: int = 200, viewer: Caller | None = None, **values: Any
) -> Response:
    may_write = viewer is not None and viewer.role == "write"
    values |= {"request": request, "query": request.query_params, "viewer": viewer, "may_write": may_write}
    page = await to_thread.run_sync(lambda: _templates().get_template(template).render(values))
    return HTMLResponse(page.encode(errors="backslashreplace"), status, _HEADERS)


async def show_refusal(request: Request, error: Exception) -> Response:
    """Without a session, every address shows the sign-in page, and so is still there afterwards."""
    assert isinstance(error, RefusedError)
    if error.problem["status"] == 401:
        return await render(request, "sign_in.html")
    caller = await identify(request)
    return await render(request, "refused.html", status=error.problem["status"], problem=error.problem, viewer=caller)


def _address(path: tuple[str, ...]) -> str:
    """An id comes from the visitor's address, and must not lead to another route."""
    for part in path:
        if not re.fullmatch(r"[\w-]+", part):
            raise RefusedError({"status": 404, "title": "Not Found", "detail": f"{part[:200]!r} is not an id."})
    return "/".join(["/v1", *path])


def _content(answer: httpx.Response) -> Any:
    if answer.is_error:
        raise RefusedError(answer.json())
    return answer.json()


@cache
def _templates() -> Environment:
    templates = Environment(loader=PackageLoader("panelsift_api.console"), autoescape=True, lstrip_blocks=True)
    templates.globals.update(static=STATIC, version=VERSION, kinds=wording.KINDS)
    templates.filters.update(words=wording.words, number=wording.number)
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    return templates
