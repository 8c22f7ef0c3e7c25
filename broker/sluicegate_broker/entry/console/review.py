"""One action's screen."""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fastapi import APIRouter, Response

from ...app import holds
from ...app.inputs import checked_id
from ...app.review import Review
from ...app.views import ActionView
from ...app.warnings import ReviewWarning
from ...connectors import Envelope
from ...core.base import Refusal
from ...pipeline.actions import load
from ...store import passed_over, reads, reservations
from ...store.unit import Unit
from ..web import errors
from . import queue, values
from .shown_documents import sources_of
from .visit import Visit, Visitor

router = APIRouter()


async def open_action(visit: Visit, unit: Unit, id_: str) -> tuple[Review, ActionView, int]:
    """Also gives the number of the customer's latest message."""
    row = await reads.action(unit, visit.session, checked_id(id_, "action"))
    since = await reads.since(unit, visit.session, [row])
    review = Review(visit.caller.broker, unit, visit.session, row, load(row))
    return review, ActionView.of(row, row, unit.now, since), since.latest_message.get(row.home, 0)


class _Offer(NamedTuple):
    # For each verb that the action's state has, why this person may not use it, if so.
    bars: dict[str, str | None]
    # Whether they may approve, and a second reviewer would have to follow.
    as_first: bool = False


async def _offer(review: Review, state: str) -> _Offer:
    def bar(check: Callable[[], object]) -> str | None:
        try:
            check()
        except Refusal as refusal:
            return refusal.detail
        return None

    if state == "authorized":
        return _Offer({"cancel": bar(review.check_canceller)})
    if state == "unknown":
        return _Offer({"settle": bar(review.check_settler)})
    if state != "in_review":
        return _Offer({})
    changing = bar(review.check_author_or_reviewer)
    if why := await review.outdated():
        return _Offer({"approve": why.sentence, "edit": why.sentence, "reject": changing})
    bars = {"approve": None, "edit": changing, "reject": changing}
    reserved = await reservations.read(review.unit, review.row.task_id, review.action.grant)
    try:
        approved = review.with_approval(reserved[review.row.tool])
    except Refusal as refusal:
        return _Offer(bars | {"approve": refusal.detail})
    return _Offer(bars, as_first=not approved.may_run(review.broker.config.policy))


def tick_for(shown: Sequence[ReviewWarning], latest_message: int) -> str:
    """What the ticked box sends, so that it does not cover a warning or message that came later."""
    read = [(each.code, each.actions or each.text) for each in shown]
    return hashlib.sha256(repr((read, latest_message)).encode()).hexdigest() if read else ""


async def screen(
    visit: Visit,
    id_: str,
    doing: str | None,
    refusal: Refusal | None = None,
    before_saving: Sequence[ReviewWarning] = (),
) -> Response:
    config = visit.caller.broker.config
    async with visit.caller.transaction() as unit:
        review, view, latest_message = await open_action(visit, unit, id_)
        task = await reads.task(unit, visit.session, view.task)
        bars, as_first = await _offer(review, view.state)
        sources = await sources_of(unit, visit.session, task)
        left_out = await passed_over.notices(unit, visit.session, [task])
        following = await queue.next_after(visit, unit, id_) if bars else None
        decided = await queue.just_decided(visit, unit)
    action, row = review.action, review.row
    whole = action.decision.verdict != "deny" and row.erased_at is None
    lines = values.lines(action, view) if whole else []
    red = [each for each in view.warnings if each.level == "red"]
    may = {verb for verb, why in bars.items() if why is None}
    if not any(line.control for line in lines):
        may.discard("edit")
    return visit.page(
        "review/action.html",
        errors.explained(refusal)[0] if refusal else 409 if before_saving else 200,
        action=view,
        task=task,
        holds=await holds.on_item(visit.caller, id_),
        grant=action.grant,
        notices=json.loads(task.notices) + left_out[task.id],
        lines=lines,
        amount=values.amount(action) if whole else None,
        envelope=values.envelope(config, row, action) if whole else Envelope(),
        before_saving=before_saving,
        tick=tick_for(before_saving or red, latest_message),
        as_first=as_first,
        sources=sources,
        bars=bars,
        may=may,
        doing=doing,
        refusal=refusal,
        typed=dict(visit.fields),
        following=following,
        decided=decided,
        filters=queue.filters_of(visit),
        trace_url=config.console.trace_link(task.trace_id),
    )


@router.get("/actions/{id_}")
async def show(visit: Visitor, id_: str) -> Response:
    return await screen(visit, id_, visit.query.get("do"))
