"""The web console. Its pages and its script call the API's own operations, so it has no rules of its own."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from panelsift_api.console.pages import ask, audit, datasets, experiments, models, sign_in
from panelsift_api.console.visit import STATIC, RefusedError, show_refusal


def add_console(app: FastAPI) -> None:
    for module in (sign_in, datasets, audit, ask, experiments, models):
        app.include_router(module.router, include_in_schema=False)
    app.mount(STATIC, StaticFiles(packages=[(__name__, "static")]), name="console_file")
    app.add_exception_handler(RefusedError, show_refusal)

    async def unknown_address(scope: Scope, receive: Receive, send: Send) -> None:
        """A browser gets a page, and a program the API's refusal."""
        if "text/html" in Headers(scope=scope).get("Accept", "") and not scope["path"].startswith("/v1"):
            raise RefusedError({"status": 404, "title": "Not Found", "detail": "There is no page at this address."})
        await app.router.not_found(scope, receive, send)

    app.router.default = unknown_address
