"""What an operator's tools ask."""

from dataclasses import asdict
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from panelsift_api.access import Call, keyed_router
from panelsift_api.problems import documented, problem
from panelsift_store.jobs import VERSION
from panelsift_store.monitoring import Readiness, readiness

router = keyed_router("", "health")
open_router = APIRouter(tags=["health"])


class Health(BaseModel):
    status: Literal["ok"]
    version: str


@open_router.get("/healthz")
async def get_health() -> Health:
    """The process is up."""
    return Health(status="ok", version=VERSION)


@open_router.get("/readyz", response_model=Readiness, responses=documented(503))
def get_readiness(request: Request) -> Response:
    """The database and the broker answer, the disk has room, and a worker is alive. A 503 has the same fields."""
    found, faults = readiness(request.app.state.store)
    if faults:
        return problem(503, " ".join(faults), None, **asdict(found))
    return JSONResponse(asdict(found))


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(_: Call, request: Request) -> Response:
    """For Prometheus. The figures cover the whole service, and name no project."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)
