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
    def watch(self, *names: str) -> Iterator[Callable[[float], Awaitable[None]]]:
        """Gives a function that waits for the next signal. One sent between waits is kept."""
        event = asyncio.Event()

        async def changed(seconds: float) -> None:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await event.wait()
            event.clear()

        for name in names:
            self._watchers[name].add(event)
        try:
            yield changed
        finally:
            for name in names:
                self._watchers[name].discard(event)
                if not self._watchers[name]:
                    del self._watchers[name]


def ended(task_id: str) -> str:
    """For a task that has ended with an action under way. Any other change signals its id."""
    return f"{task_id}.ended"
