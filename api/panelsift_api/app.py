"""Puts the HTTP service together."""

import json
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from prometheus_client import CollectorRegistry

from panelsift_api import reports
from panelsift_api.access import Lanes
from panelsift_api.console import add_console
from panelsift_api.observability import Observer
from panelsift_api.problems import Problem, answer_errors
from panelsift_api.routes import audit_log, datasets, experiments, gene_sets, health, models, results, webhooks
from panelsift_store.jobs import VERSION
from panelsift_store.keys import DEFAULT_PROJECT, add_project
from panelsift_store.monitoring import JobMetrics
from panelsift_store.settings import Settings
from panelsift_store.store import Store
from panelsift_store.watcher import Watcher

_DESCRIPTION = """
Finds biomarker panels in proteomics data, and estimates how they will do on unseen samples. For research use.

Upload a **dataset**, submit an **experiment** on it, wait with `?wait=60`, and read its **result**.
Then lock a **model**, and score new samples with it.
"""


def create_app(settings: Settings) -> FastAPI:
    """The database must have been migrated by the time the app starts."""
    # Only small data are loaded here, and the process's memory must stay low.
    store = Store(settings.model_copy(update={"cache_bytes": settings.cache_bytes // 4}))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # A request takes the interpreter's lock dozens of times. At the default of 5 ms a turn,
        # a thread that is drawing a report would make each of those a wait.
        sys.setswitchinterval(0.001)
        with store.database.write() as connection:
            add_project(connection, DEFAULT_PROJECT)
        yield
        store.close()

    app = FastAPIOffline(
        title="panelsift",
        version=VERSION,
        description=_DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},  # or the page would call an outside service
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # `Observer` does these, and sees no body
    )
    app.state.store, app.state.watcher, app.state.lanes = store, Watcher(store), Lanes()
    app.state.metrics = CollectorRegistry()
    app.state.metrics.register(JobMetrics(store))
    app.add_middleware(Observer, registry=app.state.metrics)
    answer_errors(app)
    for module in (datasets, experiments, results, reports, models, gene_sets, webhooks, audit_log, health):
        app.include_router(module.router)
    app.include_router(reports.model_router)
    app.include_router(health.open_router)
    add_console(app)
    _finish_openapi(app)
    return app


def _finish_openapi(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        schemas = document["components"]["schemas"]
        schemas.setdefault("Problem", Problem.model_json_schema())  # FastAPI collects only from application/json
        for field in (field for schema in schemas.values() for field in schema.get("properties", {}).values()):
            # A client generator drops every schema in which a default is an object.
            if isinstance(field.get("default"), dict):
                default = f"Default: `{json.dumps(field.pop('default'))}`"
                field["description"] = f"{field.get('description', '')}\n\n{default}".strip()
        return document

    app.openapi = openapi  # type: ignore[method-assign]
