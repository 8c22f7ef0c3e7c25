"""What a restore leaves in doubt, in all accounts, and the pause that holds it."""

import json
from collections.abc import Sequence

import sqlalchemy as sa

from . import controls, reads
from .tables import actions, ledger, pauses, sign_ins, steps, tasks
from .unit import Row, Stage, Unit

a, s, t = actions.c, steps.c, tasks.c
UNFINISHED_STATES = ("in_review", "authorized", "executing")
# Each of these has a deadline, and those are indexed.
_UNFINISHED = sa.select(a.id).where(a.due_at.is_not(None), a.state.in_(UNFINISHED_STATES))
_ACTIONS = reads.ACTIONS.order_by(a.id)
_UNKNOWN = _ACTIONS.where(sa.text("actions.state = 'unknown'"), ~a.lookup)
_WAITING = _ACTIONS.where(a.due_at.is_not(None), a.state == "authorized", ~a.lookup)


async def unfinished_actions(unit: Unit) -> list[str]:
    return [row.id for row in await unit.rows(_UNFINISHED.order_by(a.id))]


async def some_unfinished_actions(unit: Unit, most: int) -> list[str]:
    return [row.id for row in await unit.rows(_UNFINISHED.limit(most))]


async def some_steps(unit: Unit, stages: Sequence[Stage], most: int) -> list[str]:
    query = sa.select(s.id).where(s.stage.in_(stages)).limit(most)
    return [row.id for row in await unit.rows(query)]


async def unknown_actions(unit: Unit) -> Sequence[Row]:
    """But for lookups."""
    return await unit.rows(_UNKNOWN)


async def authorized_actions(unit: Unit) -> Sequence[Row]:
    """But for lookups."""
    return await unit.rows(_WAITING)


async def tasks_that_failed_with(unit: Unit, code: str) -> Sequence[Row]:
    has_code = t.error.startswith(json.dumps({"code": code})[:-1])
    query = sa.select(t.id, t.account, t.record).where(t.state == "failed", has_code)
    return await unit.rows(query.order_by(t.id))


async def time_of_backup(unit: Unit) -> float:
    """Or earlier, if nothing happened for a while before it."""
    latest = sa.select(ledger.c.at).where(ledger.c.at.between(0, unit.now))
    return (await unit.execute(latest.order_by(ledger.c.id.desc()).limit(1))).scalar() or unit.now


async def has_a_step(unit: Unit, subject: str) -> bool:
    return bool(await unit.rows(sa.select(s.id).filter_by(subject=subject)))


async def drop_unsent_leases(unit: Unit) -> None:
    await unit.execute(steps.delete().filter_by(stage="lease"))


async def drop_orders(unit: Unit, subjects: Sequence[str]) -> None:
    await unit.execute(steps.delete().where(s.stage == "order", s.subject.in_(subjects)))


async def drop_console_sessions(unit: Unit) -> None:
    await unit.execute(sign_ins.delete().filter_by(kind="session"))


async def end_pause(unit: Unit) -> None:
    await unit.execute(pauses.delete().filter_by(tool=controls.RESTORED))
