"""The customer's messages on a record, and which of them nobody has dealt with."""

from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from ..core.grant import Grant
from .attention import ANY_REPLY
from .erasure.lineage import among, own
from .reads import MAIL_WAITS, NOT_WITHDRAWN
from .tables import actions, attention, documents, fetched_mails, passages, tasks
from .threads import WRITTEN_AT
from .unit import Row, Unit

a, d, i, p, t = actions.c, documents.c, attention.c, passages.c, tasks.c
_MOST_PASSAGES = 24
_MESSAGES = (
    sa.select(*(each for each in d if each is not d.written_at), WRITTEN_AT.label("written_at"))
    .where(d.account == sa.bindparam("owner"), d.home == sa.bindparam("home"))
    .where(d.from_customer, d.erased_at.is_(None), NOT_WITHDRAWN)
    .order_by(WRITTEN_AT.desc(), d.number.desc())
)
_STARTED_AT = sa.select(t.created_at).where(t.id == sa.bindparam("id"))
_OPEN = i.closed_at.is_(None)
_STANDS = a.state.in_(("in_review", "authorized", "executing", "unknown", "done"))
_IN_HAND = sa.exists().where(
    t.account == d.account,
    t.home == d.home,
    t.last_document >= d.number,
    sa.or_(
        t.state == "running",
        sa.exists().where(a.task_id == t.id, ~a.lookup, _STANDS),
        sa.exists().where(i.task_id == t.id, i.awaits == ANY_REPLY, _OPEN),
    ),
)
_other = documents.alias("other").c
_TASK_TO_COME = sa.exists().where(
    _other.account == d.account,
    _other.home == d.home,
    fetched_mails.c.document_id == _other.id,
    fetched_mails.c.due_at.is_not(None),
)
_LEFT_BEHIND = sa.select(d.id, d.account, d.record, d.state).where(
    own(d.home),
    MAIL_WAITS,
    ~sa.exists().where(i.document_id == d.id, _OPEN),
    ~_IN_HAND,
    ~_TASK_TO_COME,
)


async def messages(unit: Unit, grant: Grant) -> Sequence[Row]:
    """The customer's messages on the grant's record, admitted or not. Latest first."""
    return await unit.rows(_MESSAGES, {"owner": grant.session.account, "home": grant.home})


async def task_started_at(unit: Unit, action: Row) -> float:
    return float((await unit.rows(_STARTED_AT, {"id": action.task_id}))[0].created_at)


async def left_behind(unit: Unit, account: str, homes: Iterable[str]) -> list[Row]:
    """The waiting mail in these homes for which there is no task, action or item of attention."""
    return await among(unit, account, _LEFT_BEHIND.order_by(d.number), homes)


async def homes_attended_by(
    unit: Unit, account: str, task_ids: Iterable[str], document_ids: Iterable[str]
) -> set[str]:
    """Where other mail may count on one of these: on a task's item, or on a mail's task to come."""
    listed = sa.select(t.home).where(own(t.id), i.task_id == t.id, i.awaits == ANY_REPLY, _OPEN)
    due = sa.select(d.home).join_from(documents, fetched_mails)
    due = due.where(own(d.id), fetched_mails.c.due_at.is_not(None))
    rows = await among(unit, account, listed, task_ids)
    return {row.home for row in (*rows, *await among(unit, account, due, document_ids))}


async def mark_dismissed(unit: Unit, item: Row) -> None:
    """The item's own mail, or all that its task was to answer."""
    of_task = (d.home == item.home) & (d.number <= (item.last_document or 0))
    which = d.id == item.document_id if item.document_id else of_task
    waiting = documents.update().where(d.account == item.account, which, MAIL_WAITS)
    await unit.execute(waiting.values(dealt_with_at=unit.now))


async def opening(unit: Unit, document: Row) -> list[int]:
    """The ids of its first visible passages."""
    query = sa.select(p.id).filter_by(document_id=document.id, hidden=None)
    query = query.where(p.position < document.passages).order_by(p.position)
    return [row.id for row in await unit.rows(query.limit(_MOST_PASSAGES))]
