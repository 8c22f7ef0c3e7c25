"""As whom each configured source acts, and whether a broker has ever begun to read it."""

import json
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from ..broker import Broker
from ..config.checked import Config
from ..store import restore_notes
from .caller import Caller


def _note(name: str, topic: str) -> str:
    return restore_notes.BEGUN + json.dumps([name, topic])


@dataclass(frozen=True)
class Sources:
    broker: Broker

    async def caller(self, name: str, topic: str) -> Caller:
        """Waits until the configuration in force has this source on this topic.

        The session is from that configuration, and no message has a say in it.
        """
        while True:
            now = self.broker.snapshot()
            if (source := now.config.sources.get(name)) and source.topic == topic:
                return Caller(now, source.session)
            await now.until_outdated()

    def at_each_reload(self, around: Callable[[Config], AbstractAsyncContextManager[None]]) -> None:
        self.broker.replica.preparations.append(around)

    async def has_begun(self, name: str, topic: str) -> bool:
        async with self.broker.store.transaction() as unit:
            return await restore_notes.get(unit, _note(name, topic)) is not None

    async def note_begun(self, name: str, topic: str) -> None:
        async with self.broker.store.transaction() as unit:
            await restore_notes.put(unit, _note(name, topic))
