"""Finishes erasures in SQLite, whose file holds erased bytes until it has been rewritten.

Each receipt is stored as unfinished, so neither a full disk nor a crash can make it untrue.
"""

from functools import partial

import sqlalchemy as sa

from ..background import repeat
from ..broker import Broker
from ..store.tables import erasures

SIGNAL = "compaction"
_TICK_SECONDS = 60
_UNFINISHED = erasures.c.compacted_at.is_(None)


async def compact(broker: Broker) -> bool:
    """Raises StoreUnavailable if there is no room. It leaves nothing to hurry back for."""
    async with broker.store.transaction() as unit:
        waiting = sa.select(erasures.c.id).where(_UNFINISHED)
        rows = () if unit.postgres else await unit.rows(waiting)
    if rows and await broker.store.compact():
        async with broker.store.transaction() as unit:
            for row in rows:
                unit.update(erasures, row.id, compacted_at=unit.now)
    return False


async def keep_compacting(broker: Broker) -> None:
    await repeat(broker, SIGNAL, partial(compact, broker), _TICK_SECONDS)
