"""Finishes erasures in SQLite, whose file holds erased bytes until it has been rewritten.

Each receipt is stored as unfinished, so neither a full disk nor a crash can make it untrue.
"""

from functools import partial

from ..background import repeat
from ..broker import Broker
from ..store.erasure.wiping import uncompacted_erasures
from ..store.tables import erasures

SIGNAL = "compaction"
_TICK_SECONDS = 60


async def compact(broker: Broker) -> bool:
    """Raises StoreUnavailable if there is no room. It leaves nothing to hurry back for."""
    if broker.store.postgres:
        return False
    async with broker.store.transaction() as unit:
        ids = await uncompacted_erasures(unit)
    if ids and await broker.store.compact():
        async with broker.store.transaction() as unit:
            for id_ in ids:
                unit.update(erasures, id_, compacted_at=unit.now)
    return False


async def keep_compacting(broker: Broker) -> None:
    await repeat(broker, SIGNAL, partial(compact, broker), _TICK_SECONDS)
