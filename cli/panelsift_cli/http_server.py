"""uvicorn, set up for this service."""

import socket

import uvicorn

from panelsift_api.app import create_app
from panelsift_store.settings import Settings


class HttpServer(uvicorn.Server):
    def __init__(self, settings: Settings) -> None:
        self._app = create_app(settings)
        config = uvicorn.Config(
            self._app,
            log_config=None,
            access_log=False,  # the app logs each request itself
            server_header=False,
            ws="none",
            timeout_keep_alive=75,  # longer than a proxy's, so that it never sends on a connection that we are closing
            timeout_graceful_shutdown=5,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.state.watcher.release_all()
        await super().shutdown(sockets)
