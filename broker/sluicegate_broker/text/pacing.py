"""Keeps the broker's own share of the text work from holding up its event loop."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

T = TypeVar("T")
_SLICE_SECONDS = 0.01


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """Pauses for as long as the work on the items took, whenever that was more than a moment.

    One turn of the loop would not do, since another's request needs dozens. The work itself must
    await nothing, or others' time would count as its own.
    """
    since = time.thread_time()
    for item in items:
        yield item
        if (used := time.thread_time() - since) > _SLICE_SECONDS:
            await asyncio.sleep(used)
            since = time.thread_time()
