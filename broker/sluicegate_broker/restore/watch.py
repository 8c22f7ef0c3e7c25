"""Finds out that the database has gone back in time, by what a restore cannot bring back with it.

1. A row's place in PostgreSQL's own storage, which loading a dump changes.
2. A bookmark in Kafka, which names a recent row of the ledger. It outlives any copy of the files.
3. This process's memory of such rows, for a database that is replaced under a running broker.

A broker also notes in the database which rows it has seen. A restore takes that note back with the
row. If the note is there, the row was only damaged, which is no reason to pause every account.
"""

import asyncio
import json
import logging
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from sluicegate_infra.bus import Bus
from sluicegate_infra.settings import SetupError
from sluicegate_infra.tasks import running
from sluicegate_infra.transport import BusUnavailable

from ..background import repeat
from ..broker import Broker
from ..store import controls, lost_commits, restore_notes
from ..store.database import Store, StoreUnavailable
from ..store.lost_commits import Mark, NewConnection
from ..store.unit import Unit
from .quarantine import quarantine, suspect

_log = logging.getLogger("sluicegate.restore")
_TICK_SECONDS = 1
# Kafka forgets a group's offsets some days after its last commit.
_RENEW_SECONDS = 600
_LAST_WORD_SECONDS = 2
# Far more than any two replicas' clocks differ.
_AHEAD_SECONDS = 3_600


def _mark_in(bookmark: str) -> Mark | None:
    with suppress(ValueError):
        match json.loads(bookmark):
            case [str(subject), float(at)]:
                return subject, at
    return None


class Watch:
    """One replica's watch over a PostgreSQL database."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._store: Store | None = None
        self._newest: Mark | None = None
        self._left: Mark | None = None
        self._left_at = 0.0
        self._bookmarked = False
        self._name = restore_notes.SEEN + secrets.token_hex(8)

    async def inspect(self, connection: NewConnection) -> None:
        """A server that has lost commits has also lost its connections, so each new one looks."""
        for mark in {self._newest, self._store and self._store.last_move}:
            if mark:
                await lost_commits.pause_if_lost_on(connection, mark)

    async def _note_as_seen(
        self, broker: Broker, unit: Unit, before: str, newest: Mark | None = None
    ) -> None:
        """Only rows that this very database holds, or was noted to hold."""
        seen = {newest} if newest else set()
        for mark in {self._left, self._newest, broker.store.last_move} - seen:
            if mark and (json.dumps(mark) in before or await lost_commits.is_stored(unit, mark)):
                seen.add(mark)
        if (now := json.dumps(sorted(seen))) != before:
            await lost_commits.replace_note(unit, self._name, now)
            unit.commit_lazily()

    async def _look(self, broker: Broker, bookmark: str = "") -> None:
        async with broker.store.transaction() as unit:
            if mark := _mark_in(bookmark):
                await lost_commits.pause_if_lost(unit, mark)
            found = await lost_commits.look(unit, self._name, unit.now + _AHEAD_SECONDS)
            if not found.cause:
                await self._note_as_seen(broker, unit, found.seen, found.newest)
        self._bookmarked = found.bookmarked
        if found.cause:
            await quarantine(broker, found.cause)
            await self._look(broker)
        elif found.newest:
            self._newest = found.newest

    async def _tick(self, broker: Broker) -> bool:
        await self._look(broker)
        if self._newest != self._left or time.monotonic() - self._left_at > _RENEW_SECONDS:
            # Another replica's bookmark may be the only sign, so it is read before it is replaced.
            await self._look(broker, await self._bus.bookmark())
            await self._leave(broker)
        return False

    async def _leave(self, broker: Broker) -> None:
        if (mark := self._newest) is not None:
            await self._bus.set_bookmark(json.dumps(mark))
            if not self._bookmarked:
                async with broker.store.transaction() as unit:
                    await restore_notes.put(unit, restore_notes.BOOKMARKED)
        self._left, self._left_at = mark, time.monotonic()

    async def _begin(self, broker: Broker) -> None:
        async with broker.store.transaction() as unit:
            await restore_notes.settle_in(unit)
            # Before the bookmark is read, since a replica that starts beside us may be leaving it.
            expected = await restore_notes.get(unit, restore_notes.BOOKMARKED) is not None
        bookmark = await self._bus.bookmark()
        await self._look(broker, bookmark)
        if expected and not bookmark:
            await suspect(broker)
        await self._leave(broker)
        async with broker.store.transaction() as unit:
            if self._left:
                # The bookmark needs no other broker's note now. One that runs writes its own again.
                await restore_notes.drop_all(unit, restore_notes.SEEN)
                await self._note_as_seen(broker, unit, before="")
            if (await controls.pauses_of(unit, ())).restored:
                _log.warning("side effects are paused: run `sluicegate restore status`")

    @asynccontextmanager
    async def keeping(self, broker: Broker) -> AsyncIterator[None]:
        """Enter it before the pipeline starts."""
        self._store = broker.store
        try:
            await self._begin(broker)
        except (BusUnavailable, StoreUnavailable) as error:
            what = "Kafka" if isinstance(error, BusUnavailable) else "the database"
            raise SetupError(
                f"Cannot tell whether the database was restored: {what} did not answer, or "
                "refused. `sluicegate doctor broker` says why."
            ) from None
        try:
            async with running(
                repeat(broker, "restore", lambda: self._tick(broker), _TICK_SECONDS)
            ):
                yield
        finally:
            with suppress(Exception):
                await asyncio.wait_for(self._tick(broker), _LAST_WORD_SECONDS)
