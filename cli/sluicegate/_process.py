"""The life of a process: its logs, its traces, its event loop and its signals."""

import asyncio
import gc
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, TypeVar

import uvloop

from sluicegate_infra import logs, telemetry

from ._failure import Stopped

T = TypeVar("T")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


async def _cancelled_by_signal(work: Coroutine[Any, Any, T]) -> T:
    loop = asyncio.get_running_loop()
    task = loop.create_task(work)
    received: list[int] = []

    def stop(number: int) -> None:
        # A repeated SIGTERM leaves the clean-up alone. A person who repeats Ctrl-C wants it cut.
        if not received or number == signal.SIGINT:
            received.append(number)
            task.cancel()

    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, stop, number)
    try:
        return await task
    except asyncio.CancelledError:
        if not received:
            raise
        raise Stopped(received[0]) from None


def run(log_level: int, work: Coroutine[Any, Any, T]) -> T:
    """Run `work` to its end. SIGINT and SIGTERM cancel it, and then raise Stopped."""
    logs.configure(log_level)
    return uvloop.run(_cancelled_by_signal(work))


def run_traced(name: str, log_level: int, work: Coroutine[Any, Any, T]) -> T:
    """As `run`, with spans and metrics exported as the environment says."""
    try:
        with telemetry.tracing(name):
            return run(log_level, work)
    finally:
        # If it never started, Python would warn about that on top of the real error.
        work.close()


def serve_until_stopped(
    name: str, log_level: int, service: AbstractAsyncContextManager[T], ready: Callable[[T], None]
) -> None:
    """Keep a service open until a signal comes. One that is still starting is cancelled."""

    async def serve() -> None:
        async with service as serving:
            # What is loaded by now stays for good, so no later collection need look at it.
            gc.freeze()
            gc.set_threshold(20_000)
            # A request needs the interpreter dozens of times, and each time waits this long for
            # a thread that is working on a long file.
            sys.setswitchinterval(0.000_5)
            ready(serving)
            # Caught here, so that the service is left in the ordinary way.
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
            if task := asyncio.current_task():
                task.uncancel()

    with suppress(Stopped):
        run_traced(name, log_level, serve())
