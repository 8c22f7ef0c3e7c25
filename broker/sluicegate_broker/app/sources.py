"""As whom each configured source acts, and whether a broker has ever begun to read it."""

import json

from ..broker import Broker
from ..store import restore_notes
from .caller import Caller


def callers(broker: Broker) -> dict[str, Caller]:
    """By name. Each session is from the configuration, and no message has a say in it."""
    return {name: Caller(broker, each.session) for name, each in broker.config.sources.items()}


def _note(caller: Caller, name: str) -> str:
    return restore_notes.BEGUN + json.dumps([name, caller.broker.config.sources[name].topic])


async def has_begun(caller: Caller, name: str) -> bool:
    async with caller.broker.store.transaction() as unit:
        return await restore_notes.get(unit, _note(caller, name)) is not None


async def note_begun(caller: Caller, name: str) -> None:
    async with caller.broker.store.transaction() as unit:
        await restore_notes.put(unit, _note(caller, name))
