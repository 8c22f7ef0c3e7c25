"""GET /v1/actions, and one action's /approve, /preview, /edit, /reject, /cancel and /settle."""

import hmac
import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import Field, JsonValue

from sluicegate_contracts._fields import Line, Name, Text

from ..core.approval import EXPIRED, ActionState
from ..core.base import Refusal, Value, not_found
from ..entry.web.bodies import json_object, validated
from ..pipeline import actions as lifecycle
from ..store import reads
from ..store.tables import actions
from ..store.unit import Row, Unit, new_id
from .caller import Authenticated, Call, Paging, checked_id
from .review import Review
from .views import ActionView, EditPreview, Page

router = APIRouter()
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Reason = Annotated[Text, Field(max_length=2_000)]


class _Approval(Value):
    digest: Digest
    # The codes of the red warnings that the caller has read.
    acknowledge: Annotated[list[Name], Field(max_length=64)] = []


class _Edit(_Approval):
    arguments: Annotated[dict[Name, JsonValue], Field(min_length=1, max_length=32)]


class _Cancellation(Value):
    reason: Reason = ""


class _Rejection(_Cancellation):
    digest: Digest | None = None


class _Settlement(Value):
    outcome: Literal["done", "not_sent"]
    reason: Annotated[Reason, Field(min_length=1)]
    reference: Annotated[Line, Field(max_length=200)] | None = None


class _ActionQuery(Paging):
    state: ActionState | None = None


async def _view(call: Call, unit: Unit, id_: str) -> ActionView:
    await unit.flush()
    return await _view_of(call, unit, await reads.action(unit, call.session, id_))


async def _view_of(call: Call, unit: Unit, row: Row) -> ActionView:
    return ActionView.of(row, row, unit.now, await reads.since(unit, call.session, [row], [row]))


async def _open(call: Call, unit: Unit, id_: str) -> Review:
    row = await reads.action(unit, call.session, checked_id(id_, "action"), lock=True)
    return Review(call.broker, unit, call.session, row, lifecycle.load(row))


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


async def _once(call: Call, id_: str, asked: Value, act: Callable[[Review], None]) -> ActionView:
    async with call.transaction() as unit:
        review = await _open(call, unit, id_)
        if not await call.repeat_of(unit, id_, asked.model_dump()):
            act(review)
        return await _view(call, unit, id_)


async def _if_it_stands(
    call: Call, id_: str, asked: _Approval, makes: str, act: Callable[[Review], Awaitable[None]]
) -> ActionView:
    """Act on the very version that the caller saw. `makes` is the id of the action to return."""
    async with call.transaction() as unit:
        review = await _open(call, unit, id_)
        why = await review.outdated() if review.row.state == "in_review" else None
        if why is None:
            content = asked.model_dump(exclude={"acknowledge"})
            if earlier := await call.repeat_of(unit, makes, content):
                return await _view(call, unit, earlier)
            _check_reviewable(review.row, asked.digest, unit.now)
            await act(review)
            return await _view(call, unit, makes)
        lifecycle.void(unit, review.row, why)
    # Raised outside the transaction, so that the action stays void.
    raise Refusal("conflict", why.code, why.sentence)


@router.get("/v1/actions")
async def list_actions(call: Authenticated) -> Page[ActionView]:
    query = validated(_ActionQuery, dict(call.request.query_params))
    async with call.transaction() as unit:
        rows = await reads.page(unit, call.session, actions, query.state, query.before, query.limit)
        since = await reads.since(unit, call.session, rows)
    items = [ActionView.of(row, row, unit.now, since) for row in rows]
    return Page(items=items, next=rows[-1].id if len(rows) == query.limit else None)


@router.get("/v1/actions/{id_}")
async def get_action(call: Authenticated, id_: str) -> ActionView:
    return await call.settled(
        checked_id(id_, "action"),
        lambda unit: reads.action(unit, call.session, id_),
        lambda row: row.state in ("authorized", "executing"),
        partial(_view_of, call),
    )


async def approve(call: Call, id_: str, body: object, as_first: bool = False) -> ActionView:
    asked = validated(_Approval, body)
    act = partial(Review.approve, acknowledged=asked.acknowledge, as_first=as_first)
    return await _if_it_stands(call, id_, asked, id_, act)


async def preview(call: Call, id_: str, body: object) -> EditPreview:
    asked = validated(_Edit, body)
    async with (
        call.request.app.state.gate.editing[call.session.account],
        call.transaction() as unit,
    ):
        review = await _open(call, unit, id_)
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


async def _edit(call: Call, id_: str, body: object) -> ActionView:
    asked, new = validated(_Edit, body), new_id("act")
    act = partial(Review.edit, new_id=new, changes=asked.arguments, acknowledged=asked.acknowledge)
    # Filtering can take seconds, so an account's edits queue here, and hold no connection.
    async with call.request.app.state.gate.editing[call.session.account]:
        return await _if_it_stands(call, id_, asked, new, act)


async def _reject(call: Call, id_: str, body: object) -> ActionView:
    asked = validated(_Rejection, body)

    def act(review: Review) -> None:
        _check_reviewable(review.row, asked.digest, review.unit.now)
        review.reject(asked.reason)

    return await _once(call, id_, asked, act)


async def _cancel(call: Call, id_: str, body: object) -> ActionView:
    asked = validated(_Cancellation, body)
    return await _once(call, id_, asked, lambda review: review.cancel(asked.reason))


async def _settle(call: Call, id_: str, body: object) -> ActionView:
    asked = validated(_Settlement, body)
    done = asked.outcome == "done"
    return await _once(call, id_, asked, lambda r: r.settle(done, asked.reason, asked.reference))


# The console does these too, so that both have one set of checks.
VERBS: dict[str, Callable[[Call, str, object], Awaitable[ActionView]]] = {
    "approve": approve,
    "edit": _edit,
    "reject": _reject,
    "cancel": _cancel,
    "settle": _settle,
}


@router.post("/v1/actions/{id_}/preview")
async def preview_edit(call: Authenticated, id_: str) -> EditPreview:
    return await preview(call, id_, await json_object(call.request))


@router.post("/v1/actions/{id_}/{verb}")
async def act_on(call: Authenticated, id_: str, verb: str) -> ActionView:
    if verb not in VERBS:
        raise not_found("route")
    return await VERBS[verb](call, id_, await json_object(call.request))
