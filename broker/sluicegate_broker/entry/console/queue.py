"""The review queue."""

from dataclasses import dataclass

from fastapi import APIRouter, Response

from ...app import actions, pasted_ids, review_queue
from ...app.review_queue import Filters, QueuePaging
from ...app.views import ActionView
from ...core.base import Refusal
from . import values
from .visit import Visit, Visitor

router = APIRouter()


@dataclass(frozen=True)
class Item:
    view: ActionView
    requester: str
    amount: str | None
    counted_by: dict[str, str]
    subject: str | None
    customer: str | None
    recipients: list[str]
    mine: bool
    asked_at: float


def filters_of(visit: Visit) -> Filters:
    return visit.asked(Filters)


async def just_decided(visit: Visit) -> ActionView | None:
    """The action that the reviewer has come from, as it is now."""
    if (id_ := visit.query.get("from")) is None:
        return None
    try:
        return await actions.get(visit.caller, id_)
    except Refusal:
        return None


@router.get("/review")
async def queue(visit: Visitor) -> Response:
    filters = filters_of(visit)
    if filters.record:
        record = await pasted_ids.record(visit.caller, filters.record)
        filters = filters.model_copy(update={"record": record})
    paging = visit.asked(QueuePaging)
    page = await review_queue.page(visit.caller, filters, paging)
    return visit.page(
        "review/queue.html",
        items=[
            Item(
                each.view,
                each.action.grant.session.user,
                values.amount(each.action),
                values.counted_by(each.action),
                values.subject(each.action),
                each.action.grant.customer,
                values.recipients(each.action),
                each.mine,
                each.asked_at,
            )
            for each in page.items
        ],
        filters=filters,
        tools=review_queue.tools(visit.caller),
        counts=["99+" if n is None else n for n in (page.in_review, page.unknown)],
        paged=paging.after is not None,
        more=page.more,
        decided=await just_decided(visit),
        now=page.now,
    )
