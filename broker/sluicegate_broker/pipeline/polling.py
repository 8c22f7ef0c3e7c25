"""The loop that orders a poll of each mailbox when it is due, a few at a time."""

import asyncio
from collections import Counter
from collections.abc import Collection

from opentelemetry.trace import INVALID_SPAN

from sluicegate_infra import telemetry

from ..background import repeat
from ..broker import Broker
from ..config.checked import Config
from ..store import controls, mailbox_positions, restores, step_queue
from ..store.damage import working_on
from ..store.tables import mailbox_positions as table
from ..store.unit import Row, Unit
from . import mailbox_renames, polls

# Each can hold one of an executor's slots for as long as its server keeps silent. Each pool has
# this limit to itself, and mailboxes whose last poll failed get only half of it.
MOST_UNDER_WAY = 8


def ids_of(config: Config, account: str | None = None) -> list[str]:
    """Of the configured mailboxes, or of one account's."""
    return [
        mailbox_positions.id_of(each.account, name)
        for name, each in config.mailboxes.items()
        if account in (None, each.account)
    ]


async def _begin(broker: Broker, is_start: bool) -> None:
    """A start or reload may bring the right password, so no mailbox waits out its back-off."""
    async with broker.store.transaction() as unit:
        await unit.lock(polls.SIGNAL)
        await mailbox_renames.add_positions(broker.config, unit, unit.now)
        for row in await mailbox_positions.lock(unit, ids_of(broker.config)):
            # Embedded mode's executor has ended with the last broker.
            if row.due_at is not None and not (row.lease_id and (unit.postgres or not is_start)):
                await mailbox_positions.change(unit, row, lease_id=None, due_at=unit.now)


async def begin_after_restore(config: Config, unit: Unit) -> None:
    """In `Store.alone`, before the restore is in the ledger."""
    await unit.lock(polls.SIGNAL)
    # A mailbox that the backup lacks may have been read ever since.
    await mailbox_renames.add_positions(config, unit, await restores.time_of_backup(unit))
    # Executors pass over an order that they have seen.
    await restores.drop_orders(unit, ids_of(config))
    for row in await mailbox_positions.lock(unit, ids_of(config)):
        await mailbox_positions.change(unit, row, lease_id=None, due_at=unit.now)


def _is_under_way(row: Row) -> bool:
    return row.due_at is None or row.lease_id is not None


def _is_due(row: Row, now: float) -> bool:
    return row.due_at is not None and row.due_at <= now


async def _worth_a_poll(broker: Broker) -> set[str]:
    """It takes no lock."""
    async with broker.store.no_transaction() as unit:
        rows = await mailbox_positions.read(unit, ids_of(broker.config))
        due = [row for row in rows if _is_due(row, unit.now)]
        if not due:
            return set()
        pauses = await controls.pauses_of_every_account(unit)
        due = [row for row in due if not await polls.is_paused(unit, pauses, row.account)]
    worth = set()
    for row in due:
        with working_on(row, table.c.due_at, position=None):
            connector, position = polls.connector_of(broker.config, row), polls.position_of(row)
        if row.lease_id or (
            connector and await asyncio.to_thread(connector.may_have_mail, row.mailbox, position)
        ):
            worth.add(row.id)
    return worth


async def _order(broker: Broker, unit: Unit, worth: Collection[str]) -> None:
    # One replica at a time, so that they keep to one limit.
    await unit.lock(polls.SIGNAL)
    rows, pool_of = await mailbox_positions.lock(unit, ids_of(broker.config)), broker.layout.pool_of
    busy = Counter(pool_of.get(row.account) for row in rows if _is_under_way(row))
    failed = Counter(pool_of.get(r.account) for r in rows if _is_under_way(r) and r.failures)
    due = (row for row in rows if row.id in worth and _is_due(row, unit.now))
    for row in sorted(due, key=lambda row: row.due_at):
        pool, connector = pool_of.get(row.account), polls.connector_of(broker.config, row)
        if row.lease_id and connector:
            await polls.fail(unit, row, connector, "no_outcome")
        elif busy[pool] < MOST_UNDER_WAY and not (
            row.failures and failed[pool] >= MOST_UNDER_WAY / 2
        ):
            busy[pool] += 1
            failed[pool] += bool(row.failures)
            await mailbox_positions.change(unit, row, due_at=None)
            # A poll has no spans, since most find nothing.
            trace = telemetry.traceparent(INVALID_SPAN)
            unit.add_step("order", row.account, row.id, trace, context=step_queue.POLL)


async def keep_polling(broker: Broker) -> None:
    begun_under: Config | None = None

    async def order_due() -> bool:
        nonlocal begun_under
        now = broker.snapshot()
        if now.config.mailboxes and now.config is not begun_under:
            await _begin(now, is_start=begun_under is None)
        begun_under = now.config
        if now.config.mailboxes and (worth := await _worth_a_poll(now)):
            async with broker.store.transaction() as unit:
                await _order(now, unit, worth)
        return False

    await repeat(broker, polls.SIGNAL, order_due)
