"""Reads the tasks that await a continuing action."""

from collections.abc import Sequence

import sqlalchemy as sa

from .tables import actions, documents, tasks
from .unit import Row, Unit

a, d, t = actions.c, documents.c, tasks.c
_AWAITED = sa.and_(a.task_id == t.id, a.position == t.awaits)


async def lock_task_awaiting(unit: Unit, action: Row) -> Row | None:
    """The task of this locked action, if its next turn depends on it."""
    query = sa.select(tasks).filter_by(
        id=action.task_id, awaits=action.position, state="completed", redrafted_by=None
    )
    return next(iter(await unit.rows(query.with_for_update(key_share=True))), None)


async def lock_awaited_action(unit: Unit, account: str, task_id: str) -> None:
    """Its outcome locks it and then its task, so whoever wants both must go in that order."""
    query = sa.select(a.id).join_from(actions, tasks, _AWAITED)
    query = query.where(t.account == account, t.id == task_id)
    await unit.execute(query.order_by(a.id).with_for_update(of=actions))


async def retired_among(unit: Unit, account: str, ids: Sequence[str]) -> Sequence[Row]:
    """A recall, an erasure and a withdrawal each retire a document."""
    query = sa.select(d.home, d.recalled_at, d.erased_at)
    return await unit.rows(
        query.where(d.account == account, d.id.in_(ids), d.retired_at.is_not(None))
    )


async def tasks_that_could_go_on(unit: Unit) -> Sequence[Row]:
    """Of all accounts, each with the state of its action as `action_state`."""
    query = sa.select(t.id, t.account, t.frozen_grant, t.traceparent, a.state.label("action_state"))
    return await unit.rows(
        query.join_from(tasks, actions, _AWAITED)
        .where(t.state == "completed", t.redrafted_by.is_(None), t.erased_at.is_(None))
        .where(a.replaced_by.is_(None))
        .where(a.state.in_(("in_review", "authorized", "executing", "unknown", "failed")))
    )
