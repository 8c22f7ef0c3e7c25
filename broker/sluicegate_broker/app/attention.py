"""Needs attention: what came to nothing, until someone redrafts it, dismisses it or replies."""

import json
from datetime import datetime

from ..core.access import Session
from ..core.base import Refusal, Value
from ..core.explanations import tool_in_words
from ..store import attention, customer_mail
from ..store.unit import Row
from .caller import Caller
from .inputs import Paging, checked_id
from .views import Page, moment

_SENTENCES = {
    "superseded": "The action {tool} was voided, and not sent.",
    "expired": "The action {tool} expired, and was not sent.",
    "frozen": "The action {tool} was stopped, and not sent.",
    "failed": "The action {tool} failed.",
    "denied": "The action {tool} was denied.",
    "rejected": "The mail has no answer, since its reply was rejected.",
    "not_continued": "The mail has no answer, since its task stopped at the action {tool}.",
    "task_failed": "The task failed.",
    "task_cancelled": "The task was stopped before its end.",
    "task_blocked": "The draft was withheld.",
    "unanswered": "No answer was found for the customer.",
    "not_proposed": "The task ended without proposing its payment or its next step.",
    "maybe_unanswered": (
        "This mail may have had no answer. Read the thread, and then reply by hand or dismiss it."
    ),
    "unreadable": "A mail could not be read, so nobody has answered it.",
    "bounce": "A mail server reports that a mail of ours has not been delivered.",
    "automatic_mail": "A mail seems to be automatic, from a list or our own, so it got no draft.",
    "before_restore": (
        "A mail arrived before the database was restored, and may already have been answered. "
        "It got no draft. Look in your sent mail before you reply."
    ),
}
_OTHER_MAIL = "A mail started no task, so nobody has answered it."


class AttentionView(Value):
    """It is about a task, one of a task's actions, or a document."""

    id: str
    code: str
    text: str
    record: str | None
    task: str | None
    action: str | None
    document: str | None
    may_dismiss: bool
    created_at: datetime


def _why(row: Row) -> str:
    if row.code == "denied":
        return str(json.loads(row.decision)["explanation"])
    cause = row.cause if row.action_id else row.error
    return json.loads(cause)["detail"] if cause and row.code != "expired" else ""


def _dismissers(row: Row, session: Session) -> tuple[str, ...]:
    """The roles of which this person needs one. Money that was not paid is a reviewer's matter."""
    if row.currency or (row.code == "denied" and row.awaits != attention.ANY_REPLY):
        return ("reviewer", "admin")
    return tuple(session.roles) if row.requester == session.user else ("agent", "reviewer", "admin")


def _view(caller: Caller, row: Row) -> AttentionView:
    session = caller.session
    has_role = not session.roles.isdisjoint(_dismissers(row, session))
    sentence = _SENTENCES.get(row.code, _OTHER_MAIL).format(tool=tool_in_words(row.tool or ""))
    return AttentionView(
        id=row.id,
        code=row.code,
        text=f"{sentence} {_why(row)}".strip(),
        record=row.record,
        task=row.task_id,
        action=row.action_id,
        document=row.document_id,
        may_dismiss=has_role and not caller.broker.config.is_source(session),
        created_at=moment(row.created_at),
    )


async def page(caller: Caller, query: Paging) -> Page[AttentionView]:
    async with caller.transaction() as unit:
        rows = await attention.page(unit, caller.session, query.before, query.limit)
    items = [_view(caller, row) for row in rows]
    return Page(items=items, next=rows[-1].id if len(rows) == query.limit else None)


async def on_record(caller: Caller, key: str) -> list[AttentionView]:
    async with caller.transaction() as unit:
        rows = await attention.on_records(unit, caller.session, [key])
    return [_view(caller, row) for row in rows]


async def count(caller: Caller) -> int:
    """It stops at `lists.MOST_COUNTED`."""
    async with caller.transaction() as unit:
        return await attention.count(unit, caller.session)


async def dismiss(caller: Caller, id_: str) -> AttentionView:
    """To do so again changes nothing."""
    session = caller.session
    async with caller.transaction() as unit:
        row = await attention.item(unit, session, checked_id(id_, "item"))
        if caller.broker.config.is_source(session):
            raise Refusal("forbidden", "source_cannot_review", "A source's user never reviews.")
        session.require(*_dismissers(row, session))
        if await attention.close(unit, id_):
            if row.awaits == attention.ANY_REPLY:
                await customer_mail.mark_dismissed(unit, row)
            subject = row.action_id or row.task_id or row.document_id
            unit.record(
                session.account, "attention.dismissed", subject, caller.actor, code=row.code
            )
    return _view(caller, row)
