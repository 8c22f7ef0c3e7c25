"""What needs attention: an item is written with the change that calls for it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from ..core.approval import Action
from ..core.grant import Grant, thawed
from ..core.holds import rests_on_mail
from ..store import attention, tables
from ..store.attention import ANY_REPLY
from ..store.damage import BAD_DATA
from ..store.history import Histories
from ..store.unit import Row, Unit, new_id


def _add(unit: Unit, account: str, code: str, awaits: str | None, **about: str) -> None:
    item = {"id": new_id("att"), "account": account, "code": code, "awaits": awaits}
    unit.insert(tables.attention, **item, **about, created_at=unit.now)


def _replies(grant: Grant) -> set[str]:
    return {name for name, tool in grant.tools.items() if tool.spec.reply}


def _deed(action: Action) -> str | None:
    """What this action does that another on its record would do just as well."""
    if action.decision.verdict != "deny" and action.is_reply:
        return ANY_REPLY
    return action.decision.name if action.tool.once_per_record else None


def of_document(unit: Unit, account: str, record: str | None, document_id: str, code: str) -> None:
    """For a mail that nobody will otherwise answer. The item goes by the document's record."""
    _add(unit, account, code, ANY_REPLY if record else None, document_id=document_id)


def of_task(unit: Unit, task: Row, code: str) -> None:
    awaits = None
    # A task fails also because its row is damaged.
    with suppress(*BAD_DATA):
        awaits = ANY_REPLY if _replies(thawed(task.frozen_grant)) else None
    _add(unit, task.account, code, awaits, task_id=task.id)


def answers_fetched_mail(action: Action) -> bool:
    """No other system knows that such a mail waits for its answer."""
    return _deed(action) == ANY_REPLY and rests_on_mail(action.grant, action.exposure)


async def _of_rejected_reply(unit: Unit, row: Row, grant: Grant) -> None:
    """To reject a draft that another reply has overtaken is only tidying up."""
    history, replies = (await Histories.around(unit, [row])).of(row), _replies(grant)
    sent = (each for each in history if each.state == "done" and each.tool in replies)
    if not any(each.last_document >= grant.last_document for each in sent):
        _add(unit, row.account, "rejected", ANY_REPLY, task_id=row.task_id, action_id=row.id)


def of_action(unit: Unit, row: Row, state: str, load: Callable[[Row], Action]) -> None:
    if state == "rejected":
        with suppress(*BAD_DATA):
            if answers_fetched_mail(action := load(row)):
                unit.before_flush.append(partial(_of_rejected_reply, unit, row, action.grant))
        return
    awaits = None
    with suppress(*BAD_DATA):
        awaits = _deed(load(row))
    _add(unit, row.account, state, awaits, task_id=row.task_id, action_id=row.id)


def of_draft(unit: Unit, task: Row, grant: Grant, actions: Sequence[Action]) -> None:
    """For a task that has completed: a payout that was denied, or no answer for its customer."""
    standing = {each.decision.name for each in actions if each.decision.verdict != "deny"}
    effects = {name for name, tool in grant.tools.items() if not tool.spec.lookup}
    denied = {each.decision.name: each for each in reversed(actions)}
    payouts = [denied[n] for n in sorted((effects & {*denied}) - standing) if denied[n].tool.amount]
    for each in payouts:
        _add(unit, task.account, "denied", _deed(each), task_id=task.id, action_id=each.id)
    owed = _replies(grant) or (set() if payouts else effects)
    if grant.customer and owed and owed.isdisjoint(standing):
        attempt = next((denied[name] for name in sorted(owed & {*denied})), None)
        about = {"action_id": attempt.id} if attempt else {}
        awaits = ANY_REPLY if _replies(grant) else None
        code = "denied" if attempt else "unanswered"
        _add(unit, task.account, code, awaits, task_id=task.id, **about)


def close_for_done(unit: Unit, row: Row, action: Action) -> None:
    """A late success deals with its own failure, and a reply with the mail before it."""
    if row.state == "failed":
        unit.before_flush.append(partial(attention.close_of_action, unit, row))
    if row.record and (deed := _deed(action)):
        unit.before_flush.append(partial(attention.close_awaiting, unit, row, [deed]))
