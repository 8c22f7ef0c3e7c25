"""The loop that all of the broker's background work runs in."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from sluicegate_infra.tasks import back_off

from .broker import Broker
from .store.damage import BadRow, Damage

_log = logging.getLogger("sluicegate.pipeline")


async def _past_bad_rows(broker: Broker, do_some: Callable[[], Awaitable[bool]]) -> bool:
    set_aside: set[Damage] = set()
    while True:
        try:
            return await do_some()
        except BadRow as bad:
            if bad.damage in set_aside:
                raise
            set_aside.add(bad.damage)
            async with broker.store.transaction() as unit:
                await bad.set_aside(unit)


async def repeat(
    broker: Broker,
    signal: str,
    do_some: Callable[[], Awaitable[bool]],
    tick_seconds: float | Callable[[], float] = 0.5,
    wait_first: bool = False,
) -> None:
    """Call `do_some` until it says that it is done, then wait for a commit that brings more."""
    failures = 0
    tick = tick_seconds if callable(tick_seconds) else lambda: tick_seconds
    if task := asyncio.current_task():
        task.set_name(f"repeat {signal}")
    with broker.store.signals.watch(signal) as changed:
        if wait_first:
            await changed(tick())
        while True:
            try:
                busy = await _past_bad_rows(broker, do_some)
            except Exception:
                failures += 1
                _log.warning("the %s loop failed, and will try again", signal, exc_info=True)
                await asyncio.sleep(back_off(failures, 0.1, 5))
            else:
                failures = 0
                if not busy:
                    await changed(tick())
