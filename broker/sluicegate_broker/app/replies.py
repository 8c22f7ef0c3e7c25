"""A reply by hand: a task in which no model runs, and whose one action passes a draft's checks."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from pydantic import Field, JsonValue, StrictInt, StrictStr

from sluicegate_contracts import Thread
from sluicegate_contracts._fields import Id, Name, Text

from ..broker import Broker
from ..core.access import Session
from ..core.base import Refusal, Value, not_found
from ..core.decide import Proposal
from ..core.exposure import Excerpt, Exposure
from ..core.grant import Grant
from ..pipeline import excluded_documents, proposals
from ..pipeline.admission import documents_of
from ..pipeline.briefing import Briefing, Shown
from ..pipeline.screening import StoredState, check_edit, screen_edit
from ..pipeline.text_checks import Checked
from ..pipeline.unanswered import mail_to_continue, unanswered
from ..store import customer_mail, library, pipeline_queries, reservations, tables
from ..store.history import Histories
from ..store.search import Search, Shelf
from ..store.unit import Row, Unit, new_id
from ..text.placeholders import new_canary
from ..text.pool import TextFailure
from . import tasks
from .caller import Caller
from .views import TaskView

_INSTRUCTION = "A reply written by hand."
_SHELVES: tuple[Shelf, ...] = ("library", "approved", "unverified")
_ALIKE_PASSAGES = 24


class Reply(Value):
    workflow: Name
    record: StrictStr | StrictInt
    text: Annotated[Text, Field(max_length=32_000)]
    # The tool's other arguments, such as a subject that the record does not give.
    arguments: Annotated[dict[Name, JsonValue], Field(max_length=32)] = {}
    # The customer's latest message that the writer has read. A later one makes the reply stale.
    last_read: Id | None = None


@dataclass(frozen=True)
class _Written:
    shown: Shown
    # The rows of the mails that it answers.
    answered: Sequence[Row]
    check: Callable[[], Awaitable[Checked]]


async def text_check(
    broker: Broker,
    unit: Unit,
    writer: Session,
    shown: Shown,
    proposal: Proposal,
    editors: frozenset[str],
) -> Callable[[], Awaitable[Checked]]:
    """People paste. So the text is held against the passages most like it that its writer reads.

    One that must never be reproduced can block it. One that the workflow admits can vouch for an
    address. Neither joins the exposure, since nothing of it is shown to anyone.
    """
    grant = shown.grant
    wide = {"audiences": writer.reads, "origins": frozenset({"approved", "unverified"})}
    search = Search(unit, grant.model_copy(update=wide))
    texts = [each for each in json.loads(proposal)["arguments"].values() if isinstance(each, str)]
    texts = [line for text in texts for line in text.splitlines()]
    ids = [
        id_ for shelf in _SHELVES for id_ in await search.by_words(shelf, texts, _ALIKE_PASSAGES)
    ]
    known = {each.id for each in shown.exposure.documents}
    rows = [
        row
        for row in await search.passages(ids)
        if row.id not in known
        and (row.never_reproduce or excluded_documents.reason(grant, row) is None)
    ]
    alike = documents_of(rows)
    canaries = {each.id: new_canary() for each in alike if each.labels.never_reproduce}
    held_against = replace(
        shown,
        exposure=shown.exposure.model_copy(update={"documents": shown.exposure.documents + alike}),
        briefing=shown.briefing.model_copy(
            update={"document_canaries": shown.briefing.document_canaries | canaries}
        ),
        passages=[
            *shown.passages,
            *(Excerpt(document_id=row.id, location=row.location, text=row.text) for row in rows),
        ],
    )
    return partial(check_edit, broker, shown, proposal, (), editors, held_against)


async def _grant(caller: Caller, unit: Unit, workflow: str, record: str | int) -> Grant:
    request = tasks.TaskRequest(workflow=workflow, record=record, instruction="")
    grant = await tasks.grant_for(caller, unit, request)
    name = next((name for name, tool in grant.tools.items() if tool.spec.reply), None)
    if name is None:
        detail = f"The workflow {workflow} has no tool with a `reply`."
        if any(each.reply for each in caller.broker.config.workflows[workflow].tools.values()):
            detail = "This record lacks what a reply needs, such as the customer's address."
        raise Refusal("invalid", "no_reply_tool", detail)
    # No model sees a field.
    own = {"tools": {name: grant.tools[name]}, "names_tools": True, "fields": (), "by_hand": True}
    return grant.model_copy(update=own)


async def why_not(caller: Caller, workflow: str, record: str) -> str | None:
    """So that a page does not invite a reply that would be refused whatever it said."""
    try:
        async with caller.transaction() as unit:
            await _grant(caller, unit, workflow, record)
    except Refusal as refusal:
        return refusal.detail
    return None


def _exposure(answered: Sequence[Row]) -> Exposure:
    """No model reads the mail, so what might have fooled one is no cause for a warning."""
    quiet: dict[str, object] = {"warnings": (), "hidden": {}, "suspected": ()}
    mail = mail_to_continue(answered)
    thread = Thread.model_validate_json(mail.thread) if mail else None
    documents = tuple(each.model_copy(update=quiet) for each in documents_of(answered))
    return Exposure(documents=documents, thread=thread)


async def _read(caller: Caller, unit: Unit, asked: Reply) -> _Written:
    grant = await _grant(caller, unit, asked.workflow, asked.record)
    messages = await customer_mail.messages(unit, grant)
    if asked.last_read:
        read = next((at for at, row in enumerate(messages) if row.id == asked.last_read), None)
        if read is None:
            raise not_found("message on this record")
        if unread := [row.number for row in messages[:read]]:
            grant = grant.model_copy(update={"last_document": min(unread) - 1})
    granted = [r for r in messages if excluded_documents.reason(grant, r) in (None, "unreadable")]
    ids_of_mail = {row.id for row in (*unanswered(granted), mail_to_continue(granted)) if row}
    answered = [row for row in reversed(granted) if row.id in ids_of_mail]
    ids = [id_ for row in answered for id_ in await customer_mail.opening(unit, row)]
    passages = [
        Excerpt(document_id=row.document_id, location=row.location, text=row.text)
        for _, row in sorted((await pipeline_queries.load_passages(unit, ids)).items())
    ]
    briefing = Briefing(
        canary=new_canary(),
        instruction="",
        fields=(),
        document_canaries={row.id: new_canary() for row in answered if row.never_reproduce},
        kept={},
        passages=tuple(ids),
    )
    shown = Shown(_INSTRUCTION, grant, _exposure(answered), briefing, passages)
    ((name, tool),) = grant.tools.items()
    arguments = {**asked.arguments, str(tool.spec.reply): asked.text}
    for key in asked.arguments.keys() & tool.bound.keys():
        detail = f"The argument {key} is fixed by trusted state, and cannot be given."
        raise Refusal("invalid", "bound_argument", detail)
    proposal = Proposal(json.dumps({"name": name, "arguments": arguments}))
    writer = caller.session
    check = await text_check(caller.broker, unit, writer, shown, proposal, frozenset({writer.user}))
    return _Written(shown, answered, check)


async def _store(caller: Caller, unit: Unit, id_: str, written: _Written, checked: Checked) -> None:
    shown, account = written.shown, caller.session.account
    if await library.withdrawn_since(unit, written.answered):
        detail = (
            "The mail that it answers has just been recalled or erased. Look at the record again."
        )
        raise Refusal("conflict", "outdated_source", detail)
    columns = {
        "instruction": _INSTRUCTION,
        "state": "completed",
        "exposure": shown.exposure.model_dump_json(),
        "briefing": shown.briefing.model_dump_json(),
    }
    task = tasks.insert_task(
        caller, unit, id_, shown.grant, columns, caller.traceparent, by_hand=True
    )
    # It is always held, and reserves nothing, so the budgets need no lock.
    versions, reserved, histories = await unit.together(
        pipeline_queries.record_versions(unit, [task]),
        reservations.read(unit, id_, shown.grant),
        Histories.around(unit, [task]),
    )
    stored = StoredState(versions.get((account, task.record)), reserved, histories.of(task))
    action, marks = screen_edit(caller.broker.config, checked, stored)
    if action.decision.verdict == "deny":
        raise Refusal("invalid", action.decision.reasons[0], action.decision.explanation)
    for each in shown.exposure.documents:
        exposed = {"task_id": id_, "document_id": each.id, "audience": each.labels.audience}
        unit.insert(tables.exposures, account=account, **exposed)
    unit.update(tables.tasks, id_, text=action.decision.arguments[str(action.tool.reply)])
    proposals.add_held(
        caller.broker, unit, task, action, marks, proposals.Place(0, 0, stored.history)
    )
    unit.record(account, "task.completed", id_, caller.actor, proposals=1)


async def _check(caller: Caller, asked: Reply) -> tuple[_Written, Checked]:
    """It can take seconds, so it queues with the account's edits, and holds no connection."""
    if not asked.text.strip():
        raise Refusal("invalid", "invalid_request", "text: must not be empty")
    async with caller.broker.editing[caller.session.account]:
        async with caller.transaction() as unit:
            written = await _read(caller, unit, asked)
        try:
            return written, await written.check()
        except TextFailure:
            detail = "The text could not be checked. Make it shorter or plainer, and try again."
            raise Refusal("invalid", "invalid_argument", detail) from None


async def write(caller: Caller, asked: Reply) -> TaskView:
    """The task has one action, which waits for its writer or a reviewer to approve it."""
    id_ = new_id("task")
    try:
        ready: tuple[_Written, Checked] | Refusal = await _check(caller, asked)
    except Refusal as refusal:
        # A repeat gets its first answer, whatever has changed since.
        ready = refusal
    async with caller.transaction() as unit:
        if earlier := await caller.repeat_of(unit, id_, asked.model_dump()):
            return await tasks.view(caller, unit, earlier)
        if isinstance(ready, Refusal):
            raise ready
        await _store(caller, unit, id_, *ready)
        await unit.flush()
        return await tasks.view(caller, unit, id_)
