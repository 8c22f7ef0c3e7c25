"""Stops all that a restored database would otherwise do a second time."""

import logging
from collections.abc import Callable
from typing import Any

from ..broker import Broker
from ..config.checked import Config
from ..core.workflow import Tool
from ..pipeline import actions as lifecycle
from ..pipeline import polling, retries, turns
from ..store import controls, ledger, pipeline_queries, restore_notes, restores, step_queue
from ..store.damage import BAD_DATA
from ..store.tables import actions, pauses
from ..store.unit import Row, Stage, Unit

_log = logging.getLogger("sluicegate.restore")
CODE = "restored"
_MARGIN_SECONDS = 5
_TASK_STAGES: tuple[Stage, ...] = ("retrieve", "query", "extract", "draft")
_ACTION = "The database was restored. It may have been sent since the backup."
_TASK = "The database was restored. It may have finished and acted since the backup."


async def _hold(unit: Unit) -> None:
    await unit.lock(controls.LOCK)
    await unit.insert_if_new(
        pauses, account=controls.ALL, tool=controls.RESTORED, created_at=unit.now
    )


def _tool_of(row: Row) -> Tool | None:
    """One action that cannot be read must not keep every account from its quarantine."""
    try:
        return lifecycle.load(row).tool
    except BAD_DATA:
        return None


def _as_if_sent(config: Config, unit: Unit, row: Row) -> dict[str, Any]:
    """The columns of an action that may have had attempts which the database has forgotten."""
    tool = _tool_of(row)
    connector = config.connectors.get(tool.connector) if tool else None
    # An executor may hold a lease that was granted just before the restore.
    sending = config.delivery.lease_seconds + (connector.spec.timeout_seconds if connector else 0)
    columns: dict[str, Any] = {
        "quiet_at": max(row.quiet_at or 0, unit.now + sending + _MARGIN_SECONDS),
        # The earliest that it can have been sent, from which an endpoint's memory of it runs.
        "doubted_at": row.doubted_at or row.leased_at or row.created_at,
    }
    if connector and (message_id := connector.message_id(row.id)):
        columns["message_id"] = message_id
    return columns


def _doubt(config: Config, unit: Unit, row: Row) -> None:
    if row.lookup:
        lifecycle.move(unit, row, "failed", CODE, "The database was restored.", lease_id=None)
        return
    columns, tool = _as_if_sent(config, unit, row), _tool_of(row)
    due_at = columns["quiet_at"] if tool and tool.request and tool.request.status else None
    # No lease: an old report that this attempt failed says nothing of those that followed it.
    lifecycle.move(unit, row, "unknown", CODE, _ACTION, due_at=due_at, lease_id=None, **columns)


async def suspect(broker: Broker) -> None:
    """Pause side effects. Each unfinished action keeps its state, and cannot end as not sent."""
    async with broker.store.alone(controls.ALL) as unit:
        await _hold(unit)
        ids = await restores.unfinished_actions(unit)
        for at in range(0, len(ids), pipeline_queries.BATCH):
            for row in (
                await pipeline_queries.lock_actions(unit, ids[at : at + pipeline_queries.BATCH])
            ).values():
                if row.lookup or row.state not in restores.UNFINISHED_STATES:
                    continue
                unit.update(actions, row.id, **_as_if_sent(broker.config, unit, row))
                # An attempt that is under way may leave a real doubt, which must never be lifted.
                if row.doubted_at is None and row.state != "executing":
                    await restore_notes.put(unit, restore_notes.SUSPECT + row.id)
            await unit.flush()


async def clear_suspects(unit: Unit, sentence: str, actor: Callable[[str], str]) -> None:
    """There was no restore, and the pause has let none of them be sent. `actor` is by account."""
    ids = await restore_notes.drop_all(unit, restore_notes.SUSPECT)
    for at in range(0, len(ids), pipeline_queries.BATCH):
        for row in (
            await pipeline_queries.lock_actions(unit, ids[at : at + pipeline_queries.BATCH])
        ).values():
            if row.state == "done":
                continue
            message_id = row.message_id if row.attempts else None
            unit.update(actions, row.id, doubted_at=None, message_id=message_id)
            if row.state == "unknown":
                lifecycle.move(unit, row, "failed", "settled", sentence, actor(row.account))
        await unit.flush()


async def quarantine(broker: Broker, cause: restore_notes.Cause) -> None:
    """All of it or none. Of replicas that saw the same sign, one does it."""
    async with broker.store.alone(controls.ALL) as unit:
        if cause != "declared" and await restore_notes.sign_of_restore(unit) is None:
            return
        await _hold(unit)
        await restore_notes.begin(unit, cause)
        await polling.begin_after_restore(broker.config, unit)
        for account in await ledger.all_accounts(unit):
            after = await ledger.last_signed_sequence(unit, account)
            unit.record(account, "restore.noticed", "database", cause=cause, after=after)
        await restores.drop_unsent_leases(unit)
        # Some of them have signed out since.
        await restores.drop_console_sessions(unit)
        # A task that ran again would make new actions, under keys that no endpoint has seen.
        while ids := await restores.some_steps(unit, _TASK_STAGES, pipeline_queries.BATCH):
            locked = await step_queue.lock_steps(unit, _TASK_STAGES, ids)
            for step in locked.values():
                await retries.give_up(unit, step, CODE, _TASK)
            await unit.flush()
        await turns.end_all_awaiting(unit, CODE, _TASK)
        while ids := await restores.some_unfinished_actions(unit, pipeline_queries.BATCH):
            # Executors pass over an order that they have seen, so it would keep its place for long.
            await restores.drop_orders(unit, ids)
            for row in (await pipeline_queries.lock_actions(unit, ids)).values():
                if row.state in restores.UNFINISHED_STATES:
                    _doubt(broker.config, unit, row)
            await unit.flush()
    if cause != "declared":
        _log.warning("the database was restored cause=%s: run `sluicegate restore status`", cause)
