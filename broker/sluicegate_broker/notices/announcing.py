"""The loop that gathers notices, and lets them out a few at a time."""

from functools import cache, partial

import sqlalchemy as sa

from sluicegate_contracts._topics import Share

from ..background import repeat
from ..broker import Broker
from ..config.folder import Config
from ..store.damage import working_on
from ..store.pipeline_queries import within
from ..store.tables import notices
from ..store.unit import Unit
from . import delivery
from .gathering import gather

# Each can hold one of an executor's slots for as long as its target keeps silent.
MOST_UNDER_WAY = 4

n = notices.c
_UNDER_WAY = sa.or_(n.due_at.is_(None), n.lease_id.is_not(None))


@cache
def _next(share: Share) -> sa.Executable:
    """Each pool has its own limit, so that one whose executors are away holds up no other."""
    ours = within(share, n.account)
    busy_targets = sa.select(n.target).where(_UNDER_WAY, *ours).correlate(None)
    busy = sa.select(sa.func.count()).select_from(busy_targets.subquery()).scalar_subquery()
    # One at a time for each target, so that a broken one leaves room for the others.
    may_go = sa.and_(n.target.not_in(busy_targets), busy < MOST_UNDER_WAY)
    return (
        sa.select(notices)
        .where(n.due_at <= sa.bindparam("now"), sa.or_(n.lease_id.is_not(None), may_go), *ours)
        .order_by(n.due_at, n.id)
        .limit(1)
        .with_for_update(of=notices, skip_locked=True)
    )


async def _move_one(config: Config, unit: Unit, share: Share) -> bool:
    rows = await unit.rows(_next(share), {"now": unit.now})
    for notice in rows:
        # With a lease, it would keep its target from every other account.
        with working_on(notice, n.due_at, lease_id=None):
            if notice.lease_id:
                await delivery.give_up(unit, notice, "no_outcome")
            else:
                await delivery.order(config, unit, notice)
    return bool(rows)


async def take_turn(broker: Broker) -> bool:
    """Say whether there was anything to do."""
    async with broker.store.transaction() as unit:
        # Replicas take turns, so that they fill the same notice and keep to one limit.
        await unit.lock("notices")
        gathered = bool(broker.config.notices) and await gather(broker.config, unit)
        await unit.flush()
        shares = map(broker.layout.share, broker.layout.pools)
        return any([await _move_one(broker.config, unit, share) for share in shares]) or gathered


async def keep_announcing(broker: Broker) -> None:
    """With no target, all that is left to do is to drop the notices of former ones."""
    await repeat(broker, "notices", partial(take_turn, broker), 1 if broker.config.notices else 300)
