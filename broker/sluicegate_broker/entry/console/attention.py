"""The Needs attention page."""

from fastapi import APIRouter, Response

from ...app import attention, attention_details, mailbox_states, usage_totals
from ...app.inputs import Paging
from .visit import Visitor

router = APIRouter(prefix="/attention")
_PAGE = 15


@router.get("")
async def show(visit: Visitor) -> Response:
    paging = Paging(before=visit.asked(Paging).before, limit=_PAGE)
    items, following = await attention_details.page(visit.caller, paging)
    states = await mailbox_states.states(visit.caller)
    return visit.page(
        "attention.html",
        mailboxes=states,
        capped=await usage_totals.why_no_task(visit.caller),
        items=items,
        before=paging.before,
        next=following,
    )


@router.post("/{id_}/dismiss")
async def dismiss(visit: Visitor, id_: str) -> Response:
    await attention.dismiss(visit.caller, id_)
    return visit.go("/attention", before=visit.query.get("before"))
