"""Reading actions, and approving, editing, rejecting, cancelling and settling one."""

import hmac
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from sluicegate_contracts._fields import Line, Name, Text

from ..core.approval import EXPIRED, ActionState, Void
from ..core.base import Refusal, Value
from ..pipeline import actions as lifecycle
from ..pipeline import changes
from ..pipeline.text_checks import Checked
from ..store import history, reads
from ..store.shared_transactions import OneAtATime
from ..store.tables import actions
from ..store.unit import Row, Unit, new_id
from ..text.pool import TextFailure
from . import edits
from .caller import Caller
from .inputs import Paging, checked_id
from .review import Review, lock_surroundings
from .views import UNDER_WAY, ActionView, EditPreview, Page
from .waiting import AT_ONCE, Waiting, watching

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Reason = Annotated[Text, Field(max_length=2_000)]


class Approval(Value):
    digest: Digest
    # The codes of the red warnings that the caller has read.
    acknowledge: Annotated[list[Name], Field(max_length=64)] = []


class Edit(Approval):
    arguments: Annotated[dict[Name, JsonValue], Field(min_length=1, max_length=32)]


class Cancellation(Value):
    reason: Reason = ""


class Rejection(Cancellation):
    digest: Digest | None = None


class Settlement(Value):
    outcome: Literal["done", "not_sent"]
    reason: Annotated[Reason, Field(min_length=1)]
    reference: Annotated[Line, Field(max_length=200)] | None = None


class ActionQuery(Paging):
    state: ActionState | None = None


async def _view(caller: Caller, unit: Unit, id_: str) -> ActionView:
    await unit.flush()
    return await _view_of(caller, unit, await reads.action(unit, caller.session, id_))


async def _view_of(caller: Caller, unit: Unit, row: Row) -> ActionView:
    return ActionView.of(row, row, unit.now, await reads.since(unit, caller.session, [row], [row]))


async def _look(caller: Caller, id_: str, unit: Unit, last: bool) -> ActionView | None:
    row = await reads.action(unit, caller.session, id_)
    return await _view_of(caller, unit, row) if last or row.state not in UNDER_WAY else None


async def _open(caller: Caller, unit: Unit, id_: str) -> Review:
    row = await reads.action(unit, caller.session, checked_id(id_, "action"), lock=True)
    return Review(caller.broker, unit, caller.session, row, lifecycle.load(row))


def _check_reviewable(row: Row, digest: str | None, now: float) -> None:
    if row.state == "expired" or (row.state == "in_review" and now >= row.expires_at):
        raise Refusal("conflict", EXPIRED.code, EXPIRED.sentence)
    if row.state == "superseded":
        cause = json.loads(row.cause)
        newer = f" The new version is {row.replaced_by}." if row.replaced_by else ""
        raise Refusal("conflict", cause["code"], cause["detail"] + newer)
    if row.state != "in_review":
        raise Refusal("conflict", "not_in_review", f"The action is {row.state}, not in review.")
    if digest is not None and not hmac.compare_digest(digest, row.digest):
        detail = "The digest is not this action's. Read the action again."
        raise Refusal("conflict", "digest_mismatch", detail)


async def _once(
    caller: Caller, id_: str, asked: Value, act: Callable[[Review], None]
) -> ActionView:
    async with caller.transaction() as unit:
        review = await _open(caller, unit, id_)
        if not await caller.repeat_of(unit, id_, asked.model_dump()):
            act(review)
        return await _view(caller, unit, id_)


async def _check_stands(
    caller: Caller, review: Review, asked: Approval, makes: str
) -> Void | str | None:
    """None if the caller may act on the very version that they saw, and so make `makes`.

    Otherwise it gives the id that an earlier request with this key made, or voids the action.
    """
    unit, row = review.unit, review.row
    if row.state == "in_review" and (why := await review.outdated()):
        return (await changes.void_or_carry_over(caller.broker, unit, [(row, why)]))[row.id]
    if earlier := await caller.repeat_of(unit, makes, asked.model_dump(exclude={"acknowledge"})):
        return earlier
    _check_reviewable(row, asked.digest, unit.now)
    return None


def _refusal(why: Void) -> Refusal:
    """Raise it outside the transaction, so that the action stays void."""
    return Refusal("unavailable" if why == changes.BEHIND else "conflict", why.code, why.sentence)


async def page(caller: Caller, query: ActionQuery) -> Page[ActionView]:
    async with caller.transaction() as unit:
        rows = await reads.page(
            unit, caller.session, actions, query.state, query.before, query.limit
        )
        since = await reads.since(unit, caller.session, rows, rows)
    items = [ActionView.of(row, row, unit.now, since) for row in rows]
    return Page(items=items, next=rows[-1].id if len(rows) == query.limit else None)


async def get(caller: Caller, id_: str, waiting: Waiting = AT_ONCE) -> ActionView:
    with watching(caller, checked_id(id_, "action"), waiting) as watch:
        return await watch.view(partial(_look, caller, id_))


@dataclass(frozen=True)
class _Approving:
    caller: Caller
    id: str
    asked: Approval
    as_first: bool
    waits: bool


async def _approve_all(unit: Unit, group: Sequence[_Approving]) -> list[ActionView | Void | None]:
    """One lock on the budgets serves them all. Each meets them as those before it left them.

    None stands for an action that is now under way, and whose approver waits for its end.
    """
    # By id, which is the order in which actions are locked everywhere.
    ordered = sorted(group, key=lambda each: each.id)
    reviews = await unit.each(
        e.caller.checked(unit, partial(_open, e.caller, id_=e.id)) for e in ordered
    )
    if history.share_a_record([review.row for review in reviews]):
        raise OneAtATime
    pairs = list(zip(ordered, reviews, strict=True))
    found = await unit.each(_check_stands(e.caller, review, e.asked, e.id) for e, review in pairs)
    standing = [pair for pair, why_not in zip(pairs, found, strict=True) if why_not is None]
    surroundings, reserved = await lock_surroundings(unit, [review for _, review in standing])
    for (each, review), around in zip(standing, surroundings, strict=True):
        review.approve(around, reserved, each.asked.acknowledge, each.as_first)
    await unit.flush()
    voided = {e.id: why for e, why in zip(ordered, found, strict=True) if isinstance(why, Void)}
    under_way = {row.id for row, state, _ in unit.moves if state in UNDER_WAY}

    async def answer(each: _Approving) -> ActionView | Void | None:
        if each.id in voided or (each.waits and each.id in under_way):
            return voided.get(each.id)
        return await _look(each.caller, each.id, unit, last=not each.waits)

    return await unit.each(map(answer, group))


async def approve(
    caller: Caller, id_: str, asked: Approval, waiting: Waiting = AT_ONCE, as_first: bool = False
) -> ActionView:
    approving = _Approving(caller, checked_id(id_, "action"), asked, as_first, bool(waiting.wait))
    with watching(caller, id_, waiting) as watch:
        shared = caller.broker.store.shared
        answer = await shared.run(caller.session.account, "approve", _approve_all, approving)
        if isinstance(answer, Void):
            raise _refusal(answer)
        return answer or await watch.view_after_change(partial(_look, caller, id_))


async def _check_text(caller: Caller, id_: str, asked: Edit) -> Checked:
    """It can take seconds, so an account's edits queue for it, and it holds no connection."""
    async with caller.broker.editing[caller.session.account]:
        async with caller.transaction() as unit:
            review = await _open(caller, unit, id_)
            _check_reviewable(review.row, asked.digest, unit.now)
            if why := await review.outdated():
                raise _refusal(why)
            check = await edits.text_check(review, asked.arguments)
        try:
            return await check()
        except TextFailure:
            detail = "The text could not be checked. Make it shorter or plainer, and try again."
            raise Refusal("invalid", "invalid_argument", detail) from None


async def preview(caller: Caller, id_: str, asked: Edit) -> EditPreview:
    checked = await _check_text(caller, id_, asked)
    async with caller.transaction() as unit:
        review = await _open(caller, unit, id_)
        _check_reviewable(review.row, asked.digest, unit.now)
        new = await edits.try_edit(review, checked)
    decision = new.action.decision
    return EditPreview(
        id=id_,
        arguments=decision.arguments,
        sends_at_once=decision.verdict == "allow",
        removed=decision.removed,
        withheld=decision.withheld,
        warnings=new.warnings,
    )


async def edit(caller: Caller, id_: str, asked: Edit) -> ActionView:
    new = new_id("act")
    try:
        checked: Checked | Refusal = await _check_text(caller, id_, asked)
    except Refusal as refusal:
        # A repeat is refused there too, and an outdated action has yet to be voided.
        checked = refusal
    async with caller.transaction() as unit:
        review = await _open(caller, unit, id_)
        why_not = await _check_stands(caller, review, asked, new)
        if why_not is None:
            if isinstance(checked, Refusal):
                raise checked
            await edits.store(review, new, checked, asked.acknowledge)
        if not isinstance(why_not, Void):
            return await _view(caller, unit, why_not or new)
    raise _refusal(why_not)


async def reject(caller: Caller, id_: str, asked: Rejection) -> ActionView:
    def act(review: Review) -> None:
        _check_reviewable(review.row, asked.digest, review.unit.now)
        review.reject(asked.reason)

    return await _once(caller, id_, asked, act)


async def cancel(caller: Caller, id_: str, asked: Cancellation) -> ActionView:
    return await _once(caller, id_, asked, lambda review: review.cancel(asked.reason))


async def settle(caller: Caller, id_: str, asked: Settlement) -> ActionView:
    done = asked.outcome == "done"
    return await _once(caller, id_, asked, lambda r: r.settle(done, asked.reason, asked.reference))
