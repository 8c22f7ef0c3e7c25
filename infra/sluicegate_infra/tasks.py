"""Background work that ends with its owner, and the back-off that retries share."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")
_log = logging.getLogger("sluicegate.tasks")
_LONGEST_REST_SECONDS = 0.08
_SHORT = 2_048


def back_off(failures: int, first: float, most: float) -> float:
    """Seconds to wait after the n-th failure in a row, counted from 1."""
    return min(most, first * 2.0 ** min(failures - 1, 30))


async def in_thread_if_long(length: int, work: Callable[..., T], *arguments: object) -> T:
    """For work that grows with a text's length. On a short one, the trip would cost more."""
    return work(*arguments) if length <= _SHORT else await asyncio.to_thread(work, *arguments)


async def let_a_batch_gather(began: float, size: int, full: int) -> None:
    """After a batch, rest for three times as long, since a larger one costs less for each item.

    `began` is a monotonic time. There is no rest after a lone item, or after a full batch.
    """
    if 1 < size < full:
        await asyncio.sleep(min(3 * (time.monotonic() - began), _LONGEST_REST_SECONDS))


def _exit_if_crashed(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()):
        # A process that looks alive without one of its loops would stall work unseen. Nothing
        # is lost by leaving at once: the broker's database recovers any killed process.
        _log.critical("a background loop crashed", exc_info=error)
        os._exit(70)


@asynccontextmanager
async def running(*loops: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run endless loops until the context is left."""
    tasks = [asyncio.create_task(loop) for loop in loops]
    for task in tasks:
        task.add_done_callback(_exit_if_crashed)
    try:
        yield
    finally:
        pending = set(tasks)
        for task in tasks:
            task.remove_done_callback(_exit_if_crashed)
        while pending:
            # Repeated, because a library can swallow a cancellation while it cleans up.
            for task in pending:
                task.cancel()
            _, pending = await asyncio.wait(pending, timeout=1)


@asynccontextmanager
async def left_together(
    contexts: Iterable[AbstractAsyncContextManager[None]],
) -> AsyncIterator[None]:
    """Enter contexts side by side, and leave them so, since each can take seconds."""
    entered = []

    async def enter(context: AbstractAsyncContextManager[None]) -> None:
        await context.__aenter__()
        entered.append(context)

    try:
        try:
            async with asyncio.TaskGroup() as group:
                for context in contexts:
                    group.create_task(enter(context))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        yield
    finally:
        await asyncio.gather(*(context.__aexit__(None, None, None) for context in entered))


class Jobs:
    """Short tasks that run side by side. On leaving, they get `grace` seconds to finish."""

    def __init__(self, grace: float) -> None:
        self._grace = grace
        self._until: float | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, job: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(job)
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            _log.error("a job failed", exc_info=error)

    def begin_grace(self) -> None:
        """Count it from now, for an owner that has more to stop before it leaves."""
        self._until = time.monotonic() + self._grace

    async def __aenter__(self) -> "Jobs":
        return self

    async def finish(self) -> None:
        """Wait within the grace for the jobs, and for those that they start."""
        until = self._until or time.monotonic() + self._grace
        while self._tasks and (left := until - time.monotonic()) > 0:
            await asyncio.wait(self._tasks, timeout=left)

    async def __aexit__(self, *_: object) -> None:
        await self.finish()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
