"""Run the application in Uvicorn."""

import os

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from whyrec.serving.web.app import create_app
from whyrec.serving.web.settings import MAX_HEADER_BYTES, MAX_URL_BYTES, ServerSettings
from whyrec.util.messages import log_to_stderr

_SETTINGS_VARIABLE = "WHYREC_SERVER_SETTINGS"  # workers are spawned, since Polars cannot run after a fork
_WORKER_TIMEOUT_SECONDS = 60  # a worker's first start may compile kernels


class BoundedHttpProtocol(HttpToolsProtocol):
    """Uvicorn's fastest protocol, which by itself would buffer a request's URL and headers without a limit."""

    _pending_byte_count = 0  # received since the last complete header section

    def data_received(self, data: bytes | memoryview) -> None:
        self._pending_byte_count += len(data)
        super().data_received(data)
        if self._pending_byte_count > MAX_URL_BYTES + MAX_HEADER_BYTES:
            self.transport.close()

    def on_headers_complete(self) -> None:
        self._pending_byte_count = 0
        super().on_headers_complete()


def run_server(settings: ServerSettings, port: int, worker_count: int) -> None:
    """Serve on `settings.host` and `port` with `worker_count` processes, until a signal stops them."""
    os.environ[_SETTINGS_VARIABLE] = settings.model_dump_json()
    uvicorn.run(
        f"{__name__}:{create_worker_app.__name__}",
        factory=True,
        host=settings.host,
        port=port,
        workers=worker_count,
        http=BoundedHttpProtocol,
        ws="none",
        access_log=False,  # a URL may hold a user's id, which an erasure could not remove from a log
        proxy_headers=False,
        timeout_worker_healthcheck=_WORKER_TIMEOUT_SECONDS,
    )


def create_worker_app() -> FastAPI:
    """Return the application for the settings that `run_server` has put in the environment."""
    log_to_stderr()
    return create_app(ServerSettings.model_validate_json(os.environ[_SETTINGS_VARIABLE]))
