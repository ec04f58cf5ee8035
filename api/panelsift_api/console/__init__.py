"""The web console. Its pages and its script call the API's own operations, so it has no rules of its own."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from panelsift_api.console.pages import ask, audit, datasets, experiments, models, sign_in
from panelsift_api.console.visit import STATIC, RefusedError, show_refusal


def add_console(app: FastAPI) -> None:
    for module in (sign_in, datasets, audit, ask, experiments, models):
        app.include_router(module.router, include_in_schema=False)
    app.mount(STATIC, StaticFiles(packages=[(__name__, "static")]), name="console_file")
    app.add_exception_handler(RefusedError, show_refusal)
