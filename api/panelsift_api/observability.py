"""One log line and one set of metrics for each request. Neither holds a key, a query or a body."""

import logging
import re
import time
import uuid

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from panelsift_api.problems import problem

logger = logging.getLogger(__name__)

_HARMLESS_ID = re.compile(r"[\w-]{1,64}", re.ASCII)


class Observer:
    """Routes add to the log line through `request.state.log`."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._requests = Counter(
            "panelsift_http_requests", "Requests answered", ["operation", "status"], registry=registry
        )
        self._seconds = Histogram(
            "panelsift_http_request_seconds", "Time to answer, long polls included", ["operation"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        offered = Headers(scope=scope).get("X-Request-Id", "")
        request_id = offered if _HARMLESS_ID.fullmatch(offered) else uuid.uuid4().hex
        fields = {"request_id": request_id, "method": scope["method"], "status": None}
        scope.setdefault("state", {})["log"] = fields

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                fields["status"] = message["status"]
                MutableHeaders(scope=message).update({"X-Request-Id": request_id, "X-Content-Type-Options": "nosniff"})
            await send(message)

        started = time.perf_counter()
        try:
            await self._app(scope, receive, send_with_headers)
        except Exception:
            logger.exception("request failed", extra={"request_id": request_id})
            if fields["status"] is not None:
                raise  # the server then drops the connection, so that half a download is not taken for a whole one
            detail = f"The service met a fault of its own. Its log has more, under request id {request_id}."
            await problem(500, detail)(scope, receive, send_with_headers)
        finally:
            seconds = time.perf_counter() - started
            operation = getattr(scope.get("route"), "name", "unknown")
            self._requests.labels(operation, fields["status"]).inc()
            self._seconds.labels(operation).observe(seconds)
            ids = {name: value[:64] for name, value in scope.get("path_params", {}).items() if name.endswith("_id")}
            logger.info("request", extra={**ids, **fields, "operation": operation, "seconds": round(seconds, 4)})
