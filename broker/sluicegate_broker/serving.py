"""Serves the API and the console on one socket."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import RedirectResponse

from sluicegate_infra.health import depending_on, watching

from .app import health
from .app.request_limits import RequestLimits
from .broker import Broker
from .entry.console import app as console
from .entry.http import api
from .identity.tokens import Authenticator

_HEADERS = [("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")]


async def _to_console(_: Request) -> RedirectResponse:
    return RedirectResponse("/console/", 303)


def _application(broker: Broker, authenticator: Authenticator) -> Starlette:
    limits = RequestLimits(broker)
    app = api.application(limits, authenticator)
    for path in ("/", "/console"):
        app.add_route(path, _to_console)
    app.mount("/console", console.application(limits, authenticator))
    return app


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.listening = asyncio.Event()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are for the process to handle, since it has more than this to stop."""
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            await super().startup(sockets)
        finally:
            self.listening.set()


@asynccontextmanager
async def serve_http(
    broker: Broker, authenticator: Authenticator, listener: socket.socket
) -> AsyncIterator[None]:
    """Answer requests until the context is left."""
    config = uvicorn.Config(
        _application(broker, authenticator),
        # An access log would hold record ids, which can be addresses.
        access_log=False,
        log_config=None,
        lifespan="off",
        ws="none",
        server_header=False,
        proxy_headers=False,
        headers=_HEADERS,
        timeout_graceful_shutdown=10,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await server.listening.wait()
        with (
            depending_on("the database", partial(health.ask_database, broker)),
            watching(partial(health.unwritable, broker)),
        ):
            yield
    finally:
        server.should_exit = True
        broker.stopping.set()
        broker.store.signals.send_all()
        await serving
