"""Sends the events of what the sealer has queued. The pipeline does nothing for this."""

from collections.abc import Sequence

from sluicegate_contracts._wire import Frame
from sluicegate_infra.bus import Bus

from ..background import repeat
from ..broker import Broker
from ..ledger import soundness
from ..ledger.sealing import EVENTS_QUEUED
from ..store import ledger
from ..store.damage import BAD_DATA, Damage, report
from ..store.database import Store
from ..store.unit import Row, Unit
from .making import BEGINNINGS, TOLD, frame_of

# For what another replica sealed and did not live to send.
_TICK_SECONDS = 10
_ROWS = 1_000
_LINK_CHARS = 64


def _frames(rows: Sequence[Row], firsts: Sequence[Row]) -> tuple[list[Frame], list[Row]]:
    """Also gives the rows of which no event can be made. They must not hold up the rest."""
    beginnings = {row.subject: detail for row in firsts if (detail := soundness.detail_of(row))}
    frames, damaged = [], []
    for row in rows:
        try:
            if not (soundness.is_readable(row) and len(row.link) == _LINK_CHARS):
                raise ValueError
            frames.append(frame_of(row, beginnings))
        except BAD_DATA:
            damaged.append(row)
    return frames, damaged


async def _frames_in(unit: Unit, range_: Row) -> list[Frame]:
    rows = await ledger.in_range(unit, range_, TOLD)
    tasks = ((soundness.detail_of(row) or {}).get("task") for row in rows)
    named = (*(row.subject for row in rows), *tasks)
    ids = {id_ for id_ in named if isinstance(id_, str) and id_.isprintable()}
    firsts = await ledger.details(unit, range_.account, ids, BEGINNINGS) if ids else ()
    frames, damaged = _frames(rows, firsts)
    for row in damaged:
        await report(unit, Damage(row.account, f"ledger id={row.id}", "no_event"))
    return frames


async def publish(store: Store, bus: Bus) -> bool:
    """No transaction waits on the bus. So replicas may both send an event, each in order."""
    frames: list[Frame] = []
    ids = []
    async with store.transaction() as unit:
        queued = await ledger.queued_ranges(unit)
        for range_ in queued:
            if len(frames) < _ROWS:
                frames += await _frames_in(unit, range_)
                ids.append(range_.id)
    if frames:
        await bus.publish_events(frames)
    if ids:
        async with store.transaction() as unit:
            await unit.lock("events")
            await ledger.drop_ranges(unit, ids)
    return len(queued) > 1


async def keep_publishing(broker: Broker, bus: Bus) -> None:
    async def publish_some() -> bool:
        return bool(broker.config.event_accounts) and await publish(broker.store, bus)

    await repeat(broker, EVENTS_QUEUED, publish_some, _TICK_SECONDS)
