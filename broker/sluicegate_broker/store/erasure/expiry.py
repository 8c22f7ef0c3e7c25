"""Finds the items of all accounts that have outlived a date. Times are in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from ...core.access import LIBRARY, LOOKED_UP
from ..tables import actions, documents, exposures, holds, records, sign_ins, tasks
from ..unit import Row, Unit
from .holds import IN_FORCE

a, d, r, t = actions.c, documents.c, records.c, tasks.c
_OPEN_ACTIONS = ("in_review", "authorized", "executing", "unknown")
_HELD_ACCOUNTS = sa.select(holds.c.account).where(holds.c.kind == "account", IN_FORCE)
Condition = sa.ColumnElement[bool]


@dataclass(frozen=True)
class Due:
    """The items that meet some conditions. `since` is indexed, and orders them."""

    item: sa.Column[str]
    since: sa.Column[float]
    conditions: Sequence[Condition]

    async def page(self, unit: Unit, after: Row | None, most: int) -> Sequence[Row]:
        """The time, account and id of each, but for accounts that are held as a whole."""
        account = self.item.table.c.account
        order = (self.since, account, self.item)
        query = sa.select(*order).where(*self.conditions, account.not_in(_HELD_ACCOUNTS))
        if after is not None:
            query = query.where(sa.tuple_(*order) > tuple(after))
        return await unit.rows(query.order_by(*order).limit(most))

    async def among(self, unit: Unit, account: str, items: Sequence[str]) -> list[str]:
        query = sa.select(self.item).where(self.item.table.c.account == account, *self.conditions)
        return [row[0] for row in await unit.rows(query.where(self.item.in_(items)))]


def _task_is_open(retriable_since: float) -> Condition:
    return sa.or_(
        t.state == "running",
        sa.and_(t.state == "failed", t.created_at > retriable_since),
        sa.exists().where(a.task_id == t.id, a.state.in_(_OPEN_ACTIONS)).correlate(tasks),
    )


def _document_is_unused(retriable_since: float) -> list[Condition]:
    shown = sa.exists().where(exposures.c.document_id == d.id, exposures.c.task_id == t.id)
    awaited = sa.exists().where(t.account == d.account, t.home == d.home, t.state == "running")
    in_use = shown.where(_task_is_open(retriable_since))
    return [d.erased_at.is_(None), d.state != "parsing", ~in_use, ~awaited]


def documents_to_delete_by(now: float) -> Due:
    return Due(d.id, d.delete_by, [d.delete_by <= now])


def quiet_records(before: float, retriable_since: float) -> Due:
    """With no push, task or upload since then, and no open task."""
    home = sa.literal("record:") + r.key
    worked_on = sa.or_(t.created_at > before, _task_is_open(retriable_since))
    quiet = [
        ~sa.exists().where(t.account == r.account, t.home == home, worked_on),
        ~sa.exists().where(d.account == r.account, d.home == home, d.created_at > before),
    ]
    return Due(r.key, r.stored_at, [r.erased_at.is_(None), r.stored_at <= before, *quiet])


def closed_tasks(before: float, retriable_since: float) -> Due:
    # Its results go with it, and a redraft's open action may rest on one.
    gave, e = actions.alias("gave").c, exposures.c
    lends = sa.exists().where(
        *(gave.task_id == t.id, gave.message_id.is_(None), e.document_id == gave.result_id),
        *(a.task_id == e.task_id, a.state.in_(_OPEN_ACTIONS)),
    )
    # A running redraft has no action yet, and may not have been shown the result yet either.
    later = tasks.alias("later").c
    will_lend = sa.exists().where(
        *(gave.task_id == t.id, gave.message_id.is_(None), gave.result_id.is_not(None)),
        *(later.account == t.account, later.home == t.home, later.state == "running"),
        *(t.redrafted_by.is_not(None), later.redrafts.is_not(None)),
    )
    closed = [~_task_is_open(retriable_since), ~lends, ~will_lend]
    return Due(t.id, t.created_at, [t.erased_at.is_(None), t.created_at <= before, *closed])


def unused_uploads(before: float, retriable_since: float) -> Due:
    upload = [d.home != LIBRARY, ~d.home.startswith(LOOKED_UP)]
    unused = _document_is_unused(retriable_since)
    return Due(d.id, d.created_at, [d.created_at <= before, *upload, *unused])


def retired_articles(before: float, retriable_since: float) -> Due:
    # A recall retires an article too, and can be lifted.
    retired = [d.home == LIBRARY, d.retired_at <= before, d.recalled_at.is_(None)]
    unused = _document_is_unused(retriable_since)
    return Due(d.id, d.created_at, [d.created_at <= before, *retired, *unused])


async def drop_expired_sign_ins(unit: Unit) -> None:
    await unit.execute(sign_ins.delete().where(sign_ins.c.expires_at < unit.now))
