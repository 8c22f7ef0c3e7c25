"""/recall/{id}: what a recall would touch, the step itself, and what it came too late for."""

from fastapi import APIRouter, Response

from ...app import recalls
from ...app.inputs import validated
from ...audit import dossier
from ...store.reach import RAN, state_of
from .visit import Visitor

router = APIRouter(prefix="/recall")
_MOST_LISTED = 50


@router.get("/{id_}")
async def preview(visit: Visitor, id_: str) -> Response:
    query = validated(recalls.ExposedQuery, visit.query)
    async with visit.caller.transaction() as unit:
        reach = await recalls.reach_for(visit.caller, unit, id_, "admin", "auditor")
        view = await recalls.RecallView.of(visit.caller, unit, reach)
        rows = await reach.actions(unit, query.states, query.before, query.limit)
        filed = [row.result_id for row in rows if row.result_id]
        listed = (view.documents, view.repeats, view.made)
        wanted = [id_, *(each for ids in listed for each in ids[:_MOST_LISTED])]
        dossiers = await dossier.of_each(visit.caller, unit, wanted)
        known_filed = await recalls.known_to(visit.caller, unit, filed)
    return visit.page(
        "audit/recall.html",
        known=dossiers[id_],
        dossiers=dossiers,
        filed=known_filed,
        view=view,
        total=len(reach.taken),
        ran=sum(view.actions.get(state, 0) for state in RAN),
        actions=[(row, state_of(row, unit.now)) for row in rows],
        query=query,
        next=rows[-1].id if len(rows) == query.limit else None,
    )


@router.post("/{id_}")
async def recall(visit: Visitor, id_: str) -> Response:
    await recalls.carry_out(visit.caller, id_)
    return visit.go(f"/recall/{id_}")


@router.post("/{id_}/lift")
async def lift(visit: Visitor, id_: str) -> Response:
    await recalls.lift(visit.caller, id_)
    return visit.go(f"/recall/{id_}")
