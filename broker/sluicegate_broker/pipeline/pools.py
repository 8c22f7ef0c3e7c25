"""Keeps the answers of one pool of workers to the steps of that pool's accounts."""

import logging
from collections.abc import Sequence

from ..broker import Broker
from ..store import step_queue
from ..store.unit import Unit
from . import usage
from .batches import A, Handler

_log = logging.getLogger("sluicegate.pipeline")


def serves(broker: Broker, pool: str | None, account: str) -> bool:
    """Whether this pool may answer an open step or lease of this account."""
    if broker.layout.pool_of.get(account) == pool:
        return True
    _log.warning("ignored an answer to another pool's step pool=%s", pool)
    return False


async def open_to(broker: Broker, unit: Unit, pool: str | None, ids: Sequence[str]) -> set[str]:
    """Which of these steps and leases are open, and are this pool's to answer."""
    owners = await step_queue.owners(unit, ids)
    return {id_ for id_, account in owners.items() if serves(broker, pool, account)}


def confined(handler: Handler[A], pool: str | None) -> Handler[A]:
    """The handler for what arrives on one pool's topics."""

    async def handle(broker: Broker, unit: Unit, answers: Sequence[A]) -> None:
        if broker.layout.pool_of:
            own = await open_to(broker, unit, pool, [answer.step_id for answer in answers])
            await usage.count_late(broker, unit, (a for a in answers if a.step_id not in own))
            answers = [answer for answer in answers if answer.step_id in own]
        if answers:
            await handler(broker, unit, answers)

    return handle
