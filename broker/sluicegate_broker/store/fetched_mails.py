"""Fetched mail that waits for its ticket or its task, and what a later mail may join by."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from .reads import ACTIONS
from .tables import actions, documents, fetched_mails, tasks
from .unit import Row, Unit

a, d, m, t = actions.c, documents.c, fetched_mails.c, tasks.c
_DUE = m.due_at <= sa.bindparam("now")
_UNFILED = m.filed_at.is_(None)
_IN_MAILBOX = (m.account == sa.bindparam("owner"), m.mailbox == sa.bindparam("box"))
_NEXT = (
    sa.select(fetched_mails, d.record, d.home, d.state, d.size, d.sha256, d.traceparent)
    .add_columns(d.dealt_with_at)
    .join_from(fetched_mails, documents)
    .where(*_IN_MAILBOX, _DUE)
    # Ids sort by age.
    .order_by(m.document_id)
    .limit(1)
)
_DRAFTING = sa.exists().where(
    t.account == d.account,
    t.home == d.home,
    t.requester == sa.bindparam("user"),
    t.state == "running",
)
_WAITING = (
    sa.select(m.mailbox, _UNFILED, sa.func.count(), sa.func.min(d.created_at))
    .join_from(fetched_mails, documents)
    .where(m.due_at.is_not(None))
    .group_by(m.mailbox, _UNFILED)
)


async def mailboxes_with_work(unit: Unit) -> set[tuple[str, str]]:
    """By account and name."""
    rows = await unit.rows(
        sa.select(m.account, m.mailbox).where(_DUE).distinct(), {"now": unit.now}
    )
    return {(row.account, row.mailbox) for row in rows}


async def mailboxes_with_unfiled(unit: Unit, received_by: float) -> set[tuple[str, str]]:
    query = sa.select(m.account, m.mailbox).where(m.due_at.is_not(None), _UNFILED)
    rows = await unit.rows(query.where(m.received_at <= received_by).distinct())
    return {(row.account, row.mailbox) for row in rows}


async def rename_mailbox(unit: Unit, account: str, former: str, name: str) -> None:
    """Of the mail that waits."""
    its = fetched_mails.update().filter_by(account=account, mailbox=former)
    await unit.execute(its.where(m.due_at.is_not(None)).values(mailbox=name))


async def next_to_file(unit: Unit, account: str, mailbox: str) -> Row | None:
    values = {"owner": account, "box": mailbox, "now": unit.now}
    return next(iter(await unit.rows(_NEXT.where(_UNFILED), values)), None)


async def next_to_answer(unit: Unit, account: str, mailbox: str, user: str) -> Row | None:
    """One that has been parsed, and on whose ticket the user has no task running."""
    query = _NEXT.where(~_UNFILED, d.state != "parsing", ~_DRAFTING)
    values = {"owner": account, "box": mailbox, "now": unit.now, "user": user}
    return next(iter(await unit.rows(query, values)), None)


async def next_filed(unit: Unit, account: str, mailbox: str) -> Row | None:
    """Any that waits for its task."""
    values = {"owner": account, "box": mailbox, "now": unit.now}
    return next(iter(await unit.rows(_NEXT.where(~_UNFILED), values)), None)


async def nth_latest_filing(
    unit: Unit, mail: Row, nth: int, since: float, of_its_sender: bool
) -> float | None:
    """When its mailbox filed the nth last mail, if it has filed that many since then."""
    query = sa.select(m.filed_at).filter_by(account=mail.account, mailbox=mail.mailbox)
    if of_its_sender:
        query = query.filter_by(sender_key=mail.sender_key)
    query = query.where(m.filed_at > since).order_by(m.filed_at.desc())
    return (await unit.execute(query.offset(nth - 1).limit(1))).scalar()


async def put_off_sender(unit: Unit, mail: Row, until: float) -> None:
    """All of that sender's mail, so that it keeps its order and is passed over in one step."""
    theirs = fetched_mails.update().filter_by(
        account=mail.account, mailbox=mail.mailbox, sender_key=mail.sender_key
    )
    await unit.execute(theirs.where(_UNFILED, m.due_at < until).values(due_at=until))


async def update(unit: Unit, mail: Row, **values: Any) -> None:
    await unit.execute(
        fetched_mails.update().filter_by(document_id=mail.document_id).values(values)
    )


async def note_failure(unit: Unit, mail: Row, until: float) -> None:
    """Unless another broker has dealt with it meanwhile."""
    as_it_was = fetched_mails.update().filter_by(document_id=mail.document_id, due_at=mail.due_at)
    await unit.execute(as_it_was.values(attempts=mail.attempts + 1, due_at=until))


async def move_document(unit: Unit, mail: Row, **values: Any) -> None:
    """It gets a new number, since it is outside each grant that was frozen while it waited."""
    last = sa.select(sa.func.max(documents.alias().c.number)).scalar_subquery()
    number = sa.literal_column("DEFAULT") if unit.postgres else last + 1
    moved = documents.update().filter_by(id=mail.document_id)
    await unit.execute(moved.values(number=number, **values))


async def drop_tasks_to_come(unit: Unit, mail: Row, home: str, restored_at: float) -> None:
    """Of the earlier mails in this home. The task of this one reads them too.

    One from before a restore keeps its turn, at which it goes to Needs attention.
    """
    there = sa.select(d.id).filter_by(account=mail.account, home=home)
    earlier = fetched_mails.update().filter_by(account=mail.account, mailbox=mail.mailbox)
    waiting = earlier.where(m.due_at.is_not(None), ~_UNFILED, m.document_id.in_(there))
    await unit.execute(waiting.where(m.received_at > restored_at).values(due_at=None))


async def sent_as(unit: Unit, account: str, message_ids: Sequence[str]) -> dict[str, Row]:
    """By Message-ID, the actions of those that the broker made."""
    rows = await unit.rows(ACTIONS.where(a.account == account, a.message_id.in_(message_ids)))
    return {row.message_id: row for row in rows}


async def opened_as(unit: Unit, account: str, digests: Sequence[str]) -> Sequence[Row]:
    """Up to two records that such mails opened, each with whether a mail has been sent on it."""
    answered = sa.exists().where(
        a.account == account, a.record == d.record, a.message_id.is_not(None)
    )
    query = sa.select(d.record, answered.label("answered")).join_from(fetched_mails, documents)
    return await unit.rows(query.where(m.account == account, m.opened_as.in_(digests)).limit(2))


async def last_written(unit: Unit, account: str, home: str) -> float:
    """The date of the latest message or sent reply in this home, or 0."""
    latest = sa.select(sa.func.max(sa.func.coalesce(d.written_at, d.created_at)))
    in_thread = sa.or_(d.from_customer, d.uploader.is_(None))
    query = latest.where(d.account == account, d.home == home, in_thread)
    return (await unit.execute(query)).scalar() or 0


async def waiting(unit: Unit) -> dict[tuple[str, str], tuple[int, float]]:
    """By mailbox, and `ticket` or `task`: how many wait for that, and since when."""
    return {
        (mailbox, "ticket" if unfiled else "task"): (count, oldest)
        for mailbox, unfiled, count, oldest in await unit.rows(_WAITING)
    }
