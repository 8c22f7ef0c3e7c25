"""The loop that gathers notices, and lets them out a few at a time."""

from sluicegate_contracts._topics import Share

from ..background import repeat
from ..broker import Broker
from ..config.checked import Config
from ..store import configurations, notices, tables
from ..store.damage import working_on
from ..store.unit import Unit
from . import delivery
from .gathering import gather

# Each can hold one of an executor's slots for as long as its target keeps silent. Each pool
# has this limit to itself, so that one whose executors are away holds up no other.
MOST_UNDER_WAY = 4


async def _move_one(config: Config, unit: Unit, share: Share) -> bool:
    if (notice := await notices.lock_next(unit, share, MOST_UNDER_WAY)) is None:
        return False
    # With a lease, it would keep its target from every other account.
    with working_on(notice, tables.notices.c.due_at, lease_id=None):
        if notice.lease_id:
            await delivery.give_up(unit, notice, "no_outcome")
        else:
            await delivery.order(config, unit, notice)
    return True


async def announce(broker: Broker) -> bool:
    """Gather what is due, and let out a notice for each pool. Say whether there was any."""
    async with broker.store.transaction() as unit:
        action_is_due, notice_is_due = await notices.what_is_due(unit)
        gathers = action_is_due and bool(broker.config.notices)
        # It would use up an action's news on the targets that it knows.
        if gathers and await configurations.is_behind(unit, broker.config.folder_revision):
            gathers = False
        if not (gathers or notice_is_due):
            return False
        # One replica at a time, so that they fill the same notice and keep to one limit.
        await unit.lock("notices")
        gathered = gathers and await gather(broker.config, unit)
        await unit.flush()
        shares = map(broker.layout.share, broker.layout.pools)
        return any([await _move_one(broker.config, unit, share) for share in shares]) or gathered


async def keep_announcing(broker: Broker) -> None:
    """With no target, all that is left to do is to drop the notices of former ones."""
    await repeat(
        broker,
        "notices",
        lambda: announce(broker.snapshot()),
        lambda: 1 if broker.config.notices else 300,
    )
