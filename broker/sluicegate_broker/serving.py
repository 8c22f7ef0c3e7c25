"""Builds the application and serves it on a socket."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import sqlalchemy as sa
import uvicorn
from fastapi import FastAPI
from fastapi.responses import RedirectResponse

from sluicegate_infra.health import Fault, depending_on, watching

from .app import (
    actions,
    alerts,
    audit,
    dead_letters,
    documents,
    erasures,
    ledger,
    library,
    pauses,
    records,
    revocations,
    tasks,
)
from .app.request_limits import Gate
from .broker import Broker
from .core.base import Refusal
from .entry.console import app as console
from .entry.http import problems
from .identity.tokens import Authenticator
from .store import damage

_ROUTES = (
    *(records, documents, library, tasks, actions, alerts, audit, ledger),
    *(erasures, pauses, revocations, dead_letters),
)
_HEADERS = [("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")]


async def _ask_database(broker: Broker) -> None:
    async with broker.store.transaction() as unit:
        await unit.execute(sa.select(1))


def _unwritable(broker: Broker) -> Fault | None:
    """It is not fatal: a restart makes no room, and the fault clears by itself."""
    why = broker.store.writability.fault
    return Fault(f"the database cannot be written: {why}") if why else None


def _application(broker: Broker, authenticator: Authenticator) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False, telemetry=problems.NO_TELEMETRY)
    app.state.gate = Gate(broker, authenticator)
    problems.install(app)
    for module in _ROUTES:
        app.include_router(module.router)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """One account's damage is no reason to take the broker from the others, so it is a 200."""
        async with broker.store.transaction() as unit:
            status = "degraded" if await damage.standing(unit) else "ok"
        if fault := _unwritable(broker):
            raise Refusal("unavailable", "store_unwritable", f"{fault.cause.capitalize()}.")
        return {
            "status": status,
            "retrieval": "hybrid" if broker.store.has_vectors else "full_text",
        }

    @app.get("/")
    @app.get("/console")
    async def to_console() -> RedirectResponse:
        return RedirectResponse("/console/", 303)

    app.mount("/console", console.application(app.state.gate))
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
            depending_on("the database", partial(_ask_database, broker)),
            watching(partial(_unwritable, broker)),
        ):
            yield
    finally:
        server.should_exit = True
        broker.stopping.set()
        broker.store.signals.send_all()
        await serving
