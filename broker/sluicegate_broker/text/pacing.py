"""Keeps the broker's own share of the text work from holding up its event loop."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

T = TypeVar("T")
_BURST_SECONDS = 0.02


class Pace:
    """Gives all of one account's text work together at most half of the loop's time.

    To give up one turn of the loop would not do, since another's request needs dozens.
    """

    def __init__(self) -> None:
        self._resume_at = 0.0

    async def each(self, items: Iterable[T]) -> AsyncIterator[T]:
        """The work on an item must not await."""
        for item in items:
            while (rest := self._resume_at - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(rest)
            # Not the clock's time, in which other processes may have had the core.
            began, used = time.monotonic(), time.thread_time()
            yield item
            used = time.thread_time() - used
            self._resume_at = max(self._resume_at, began - _BURST_SECONDS) + 2 * used
