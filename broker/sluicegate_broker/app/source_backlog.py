"""Tells every broker that a source is behind, from when it has to wait until it has caught up."""

import time
from contextlib import suppress
from dataclasses import dataclass

from ..config.sources import Source
from ..store import source_waits
from ..store.database import StoreUnavailable
from .caller import Caller

# It outlasts a restart, and lapses if the broker that waited is gone for good.
_AT_WORK_SECONDS = 600
_BETWEEN_BATCHES_SECONDS = 5


@dataclass
class Backlog:
    """One for each consumer. Its messages are those that were sent before its last wait ended."""

    _waited_at: float = 0
    _is_noted: bool = False

    async def _note(self, caller: Caller, source: Source, seconds: float) -> None:
        # Not as the source's user, who may be revoked. With no database, nothing is leased.
        with suppress(StoreUnavailable):
            async with caller.broker.store.transaction() as unit:
                await source_waits.note(unit, (source.account, source.topic), seconds)

    async def waits(self, caller: Caller, source: Source) -> None:
        self._waited_at, self._is_noted = time.time(), True
        await self._note(caller, source, _AT_WORK_SECONDS)

    async def goes_on(self, caller: Caller, source: Source, sent_at: float) -> None:
        """Before messages are taken, of which the oldest was sent at that time."""
        if self._is_noted or 0 < sent_at <= self._waited_at:
            self._is_noted = True
            await self._note(caller, source, _AT_WORK_SECONDS)

    async def rests(self, caller: Caller, source: Source) -> None:
        """After a batch. More of the backlog would come at once."""
        if self._is_noted:
            self._is_noted = False
            await self._note(caller, source, _BETWEEN_BATCHES_SECONDS)
