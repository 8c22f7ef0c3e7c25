"""Keeps the answers of one pool of workers to the steps of that pool's accounts."""

import logging
from collections.abc import Sequence

from ..broker import Broker
from ..store import pipeline_queries
from ..store.unit import Unit
from .batches import A, Handler

_log = logging.getLogger("sluicegate.flow")


def lane(stage: str, pool: str | None) -> str:
    """Progress is kept by lane, so that one pool's answers do not make another's steps late."""
    return f"{stage} {pool}" if pool else stage


async def open_to(broker: Broker, unit: Unit, pool: str | None, ids: Sequence[str]) -> set[str]:
    """Which of these steps and leases are open, and are this pool's to answer."""
    owners = await pipeline_queries.owners(unit, ids)
    own = {id_ for id_, account in owners.items() if broker.layout.pool_of.get(account) == pool}
    if foreign := len(owners) - len(own):
        _log.warning("ignored answers to another pool's steps pool=%s count=%d", pool, foreign)
    return own


def confined(handler: Handler[A], pool: str | None) -> Handler[A]:
    """The handler for what arrives on one pool's topics."""

    async def handle(broker: Broker, unit: Unit, answers: Sequence[A]) -> None:
        if broker.layout.pool_of:
            own = await open_to(broker, unit, pool, [answer.step_id for answer in answers])
            answers = [answer for answer in answers if answer.step_id in own]
        if answers:
            await handler(broker, unit, answers)
        if pool:
            unit.answered_through = {
                lane(stage, pool): sent_at for stage, sent_at in unit.answered_through.items()
            }

    return handle
