"""Wakes whoever waits on a stage, document, task or action when a change to it commits."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress


class Signals:
    """A signal is only a hint to look again, so every wait also has a timeout."""

    def __init__(self) -> None:
        self._watchers: dict[str, set[asyncio.Event]] = defaultdict(set)

    def send(self, names: Iterable[str]) -> None:
        for name in names:
            for event in self._watchers.get(name, ()):
                event.set()

    def send_all(self) -> None:
        self.send(self._watchers)

    @contextmanager
    def watch(self, name: str) -> Iterator[Callable[[float], Awaitable[None]]]:
        """Gives a function that waits for the next signal. One sent between waits is kept."""
        event = asyncio.Event()

        async def changed(seconds: float) -> None:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await event.wait()
            event.clear()

        self._watchers[name].add(event)
        try:
            yield changed
        finally:
            self._watchers[name].discard(event)
            if not self._watchers[name]:
                del self._watchers[name]


def settled(task_id: str) -> str:
    """The signal that a task may have ended with none of its actions still under way."""
    return f"{task_id}.settled"
