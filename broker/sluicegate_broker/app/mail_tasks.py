"""Starts the one task that answers a filed mail, in place of the drafts that it makes stale."""

from ..config.mailboxes import Mailbox
from ..core.approval import FOLLOWED_UP
from ..core.base import Refusal
from ..pipeline import actions, attention
from ..store import fetched_mails, pending_actions, restore_notes
from ..store.unit import Row, Unit
from . import tasks
from .caller import Caller
from .mail_filing import ATTEMPTS
from .messages import task_id


async def _supersede_drafts(caller: Caller, unit: Unit, mail: Row) -> None:
    """What a person has put work into stays, with the red warning `stale`.

    So does all but a reply, since the new task may not propose it again.
    """
    # Any other name is this mailbox's, or one that a mailbox had before it was renamed.
    not_ours = {None, *caller.broker.config.mailboxes} - {mail.mailbox}
    for row in await pending_actions.lock_untouched(unit, mail.account, mail.record):
        action = actions.load(row)
        if action.is_reply and action.grant.session.mailbox not in not_ours:
            actions.void(unit, row, FOLLOWED_UP)


async def _start(caller: Caller, unit: Unit, mailbox: Mailbox, mail: Row) -> str | None:
    """Gives the code of why there is no task."""
    if mail.dealt_with_at is not None:
        # Someone has answered while it waited, as at the daily cap.
        return "dealt_with"
    if mail.state != "ready":
        return "unreadable"
    if mail.received_at <= await restore_notes.restored_at(unit):
        # The database has forgotten whether it was answered.
        return "before_restore"
    if mail.attempts >= ATTEMPTS:
        return "task_not_started"
    asked = tasks.TaskRequest(
        workflow=mailbox.workflow, instruction=mailbox.instruction, record=mail.record
    )
    id_ = task_id(mail.key, int(mail.received_at * 1e6), unit.now)
    try:
        await tasks.add_task(caller, unit, id_, asked, mail.traceparent, mail=mail.document_id)
    except Refusal as refusal:
        if refusal.kind == "too_many":
            raise
        # Such as a record that has since been closed to the mailbox's user.
        return "task_not_started"
    await _supersede_drafts(caller, unit, mail)
    return None


async def _without_a_task(unit: Unit, mail: Row, code: str, actor: str | None) -> None:
    if mail.dealt_with_at is None:
        unit.record(mail.account, "mail.unanswered", mail.document_id, actor, code=code)
        attention.of_document(unit, mail.account, mail.record, mail.document_id, code)
        await unit.flush()
    await attention.of_mail_left_behind(unit, mail.account, [mail.home])


async def answer(caller: Caller, unit: Unit, mailbox: Mailbox, mail: Row) -> None:
    await fetched_mails.update(unit, mail, due_at=None)
    if code := await _start(caller, unit, mailbox, mail):
        await _without_a_task(unit, mail, code, caller.actor)


async def give_up_one(unit: Unit, account: str, former_mailbox: str) -> bool:
    """Of the mail on tickets whose mailbox is gone. Says whether there was any."""
    if mail := await fetched_mails.next_filed(unit, account, former_mailbox):
        await fetched_mails.update(unit, mail, due_at=None)
        is_old = mail.received_at <= await restore_notes.restored_at(unit)
        await _without_a_task(unit, mail, "before_restore" if is_old else "task_not_started", None)
    return mail is not None
