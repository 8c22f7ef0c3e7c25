"""Reading actions, and approving, editing, rejecting, cancelling and settling one."""

import hmac
import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from sluicegate_contracts._fields import Line, Name, Text

from ..core.approval import EXPIRED, ActionState
from ..core.base import Refusal, Value
from ..pipeline import actions as lifecycle
from ..store import reads
from ..store.tables import actions
from ..store.unit import Row, Unit, new_id
from .caller import Caller
from .inputs import Paging, checked_id
from .review import Review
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


async def _if_it_stands(
    caller: Caller, id_: str, asked: Approval, makes: str, act: Callable[[Review], Awaitable[None]]
) -> ActionView:
    """Act on the very version that the caller saw. `makes` is the id of the action to return."""
    async with caller.transaction() as unit:
        review = await _open(caller, unit, id_)
        why = await review.outdated() if review.row.state == "in_review" else None
        if why is None:
            content = asked.model_dump(exclude={"acknowledge"})
            if earlier := await caller.repeat_of(unit, makes, content):
                return await _view(caller, unit, earlier)
            _check_reviewable(review.row, asked.digest, unit.now)
            await act(review)
            return await _view(caller, unit, makes)
        lifecycle.void(unit, review.row, why)
    # Raised outside the transaction, so that the action stays void.
    raise Refusal("conflict", why.code, why.sentence)


async def page(caller: Caller, query: ActionQuery) -> Page[ActionView]:
    async with caller.transaction() as unit:
        rows = await reads.page(
            unit, caller.session, actions, query.state, query.before, query.limit
        )
        since = await reads.since(unit, caller.session, rows)
    items = [ActionView.of(row, row, unit.now, since) for row in rows]
    return Page(items=items, next=rows[-1].id if len(rows) == query.limit else None)


async def get(caller: Caller, id_: str, waiting: Waiting = AT_ONCE) -> ActionView:
    with watching(caller, checked_id(id_, "action"), waiting) as watch:
        return await watch.view(partial(_look, caller, id_))


async def approve(
    caller: Caller, id_: str, asked: Approval, waiting: Waiting = AT_ONCE, as_first: bool = False
) -> ActionView:
    act = partial(Review.approve, acknowledged=asked.acknowledge, as_first=as_first)
    with watching(caller, checked_id(id_, "action"), waiting) as watch:
        view = await _if_it_stands(caller, id_, asked, id_, act)
        if not waiting.wait or view.state not in UNDER_WAY:
            return view
        return await watch.view_after_change(partial(_look, caller, id_))


async def preview(caller: Caller, id_: str, asked: Edit) -> EditPreview:
    async with caller.broker.editing[caller.session.account], caller.transaction() as unit:
        review = await _open(caller, unit, id_)
        _check_reviewable(review.row, asked.digest, unit.now)
        if why := await review.outdated():
            raise Refusal("conflict", why.code, why.sentence)
        new = await review.try_edit(asked.arguments)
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
    act = partial(Review.edit, new_id=new, changes=asked.arguments, acknowledged=asked.acknowledge)
    # Filtering can take seconds, so an account's edits queue here, and hold no connection.
    async with caller.broker.editing[caller.session.account]:
        return await _if_it_stands(caller, id_, asked, new, act)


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
