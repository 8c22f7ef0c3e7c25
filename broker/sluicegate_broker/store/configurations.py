"""Which replica runs which configuration, and which one waiting actions are to follow."""

import json

from ..core.base import Value
from .tables import deployment
from .unit import Unit

# The API's role may read this row, and no other.
_NEWEST = "configuration"
_RELOAD = "reload"
_REPLICA = "replica "
_EVENT_ACCOUNTS = "event_accounts"
# Nobody has run a configuration for so long: its rollout was taken back.
_GONE_SECONDS = 60


class Reload(Value):
    """The last one that was asked of every replica."""

    id: str
    revision: str
    asked_at: float


class ReplicaNote(Value):
    """What a replica last said of itself."""

    id: str
    host: str
    revision: str
    answered: str
    fault: str | None
    seen_at: float


async def _get(unit: Unit, name: str) -> str | None:
    rows = await unit.rows(deployment.select().filter_by(name=name))
    return str(rows[0].value) if rows else None


async def put(unit: Unit, name: str, value: str) -> None:
    if not await unit.insert_if_new(deployment, name=name, value=value):
        await unit.execute(deployment.update().filter_by(name=name).values(value=value))


async def lock(unit: Unit) -> None:
    await unit.lock(_NEWEST)


async def newest(unit: Unit) -> str | None:
    """The revision that waiting actions follow, if a replica still runs it."""
    if (stored := await _get(unit, _NEWEST)) is None:
        return None
    found = json.loads(stored)
    return str(found["digest"]) if abs(unit.now - found["seen_at"]) < _GONE_SECONDS else None


async def is_behind(unit: Unit, revision: str) -> bool:
    return await newest(unit) not in (None, revision)


async def is_newest(unit: Unit, revision: str, since: float) -> bool:
    """Whether no running replica has taken on another revision later. Ask often.

    So the answer for a revision changes only when a replica starts, reloads or ends.
    """
    await lock(unit)
    if stored := await _get(unit, _NEWEST):
        other = json.loads(stored)
        if other["digest"] == revision:
            since = max(since, other["started_at"])
        elif other["started_at"] >= since and abs(unit.now - other["seen_at"]) < _GONE_SECONDS:
            return False
    own = {"digest": revision, "started_at": since, "seen_at": unit.now}
    await put(unit, _NEWEST, json.dumps(own))
    return True


async def note_event_accounts(unit: Unit, accounts: frozenset[str]) -> None:
    await put(unit, _EVENT_ACCOUNTS, json.dumps(sorted(accounts)))


async def event_accounts(unit: Unit) -> frozenset[str]:
    """Of the newest configuration, for a replica that seals their rows and has yet to follow."""
    return frozenset(json.loads(await _get(unit, _EVENT_ACCOUNTS) or "[]"))


async def ask_for(unit: Unit, reload: Reload) -> None:
    await put(unit, _RELOAD, reload.model_dump_json())


async def last_reload(unit: Unit) -> Reload | None:
    stored = await _get(unit, _RELOAD)
    return Reload.model_validate_json(stored) if stored else None


async def note_replica(unit: Unit, note: ReplicaNote) -> None:
    await put(unit, _REPLICA + note.id, note.model_dump_json())


async def drop_replica(unit: Unit, id_: str) -> None:
    await unit.execute(deployment.delete().filter_by(name=_REPLICA + id_))


async def _notes(unit: Unit) -> list[ReplicaNote]:
    rows = await unit.rows(deployment.select().where(deployment.c.name.startswith(_REPLICA)))
    return [ReplicaNote.model_validate_json(row.value) for row in rows]


async def replicas(unit: Unit) -> list[ReplicaNote]:
    running = (each for each in await _notes(unit) if unit.now - each.seen_at < _GONE_SECONDS)
    return sorted(running, key=lambda each: (each.host, each.id))


async def drop_killed_replicas(unit: Unit) -> None:
    """For a start. SQLite has one broker at a time."""
    for each in await _notes(unit):
        if not unit.postgres or unit.now - each.seen_at >= _GONE_SECONDS:
            await drop_replica(unit, each.id)
