"""/audit: search, charts, alerts, and the lineage of an action, a task or a document."""

from collections import defaultdict
from typing import Annotated, Literal, get_args

import sqlalchemy as sa
from fastapi import APIRouter, Depends, Response
from pydantic import Field

from ...app import holds
from ...app.alerts import AlertQuery
from ...app.inputs import Paging, checked_id, validated
from ...app.views import AlertView
from ...audit import charts, dossier, figures, lineage, search, timeline
from ...core.access import Identifier
from ...core.base import Value, not_found
from ...ledger.reading import status
from ...pipeline.alerts import AlertKind
from ...store import reach, reads
from ...store.tables import alerts
from .visit import Visit, Visitor

router = APIRouter(prefix="/audit")
_ALERT_KINDS = get_args(AlertKind)
_LATEST = 10


async def _auditor(visit: Visitor) -> Visit:
    visit.session.require("auditor", "admin")
    return visit


Auditor = Annotated[Visit, Depends(_auditor)]


class _Period(Value):
    days: Literal["7", "30", "90"] = "30"


class _Search(Value):
    q: Annotated[str, Field(max_length=1_000)] = ""


class _Guess(Value):
    person: Identifier | None = None


class _DocumentQuery(Paging, _Guess):
    pass


@router.get("")
async def overview(visit: Auditor) -> Response:
    days = int(validated(_Period, visit.query).days)
    async with visit.caller.transaction() as unit:
        counted = await figures.of_last(unit, visit.session.account, days)
        chain = await status(unit, visit.session.account)
        latest = await reach.latest_actions(unit, visit.session.account, _LATEST)
    return visit.page(
        "audit/overview.html",
        days=days,
        decisions=charts.columns(counted.start, counted.decisions, ("allow", "review", "deny")),
        denials=charts.bars(counted.denials.most_common()),
        alerts=charts.columns(counted.start, counted.alerts, _ALERT_KINDS),
        reviews=charts.bars(counted.reviews.items()),
        latest=[(row, reach.state_of(row, unit.now)) for row in latest],
        chain=chain,
    )


@router.get("/search")
async def find(visit: Auditor) -> Response:
    text = validated(_Search, visit.query).q
    if not text.strip():
        return visit.go("/audit")
    async with visit.caller.transaction() as unit:
        hits = await search.find(unit, visit.session.account, text)
    if len(hits) == 1:
        return visit.go(f"/audit/{hits[0].kind}/{hits[0].id}")
    more = len(hits) > search.MOST
    return visit.page("audit/search.html", text=text, hits=hits[: search.MOST], more=more)


@router.get("/alerts")
async def list_alerts(visit: Auditor) -> Response:
    query = validated(AlertQuery, visit.query)
    async with visit.caller.transaction() as unit:
        rows, counts = await reads.alerts_page(
            unit, visit.session, query.kind, query.before, query.limit
        )
        items = [AlertView.of(row) for row in rows]
        named = await dossier.of_each(visit.caller, unit, {d for a in items for d in a.documents})
    return visit.page(
        "audit/alerts.html",
        items=items,
        dossiers=named,
        query=query,
        counts={kind: counts.get(kind, 0) for kind in _ALERT_KINDS},
        next=rows[-1].id if len(rows) == query.limit else None,
    )


@router.get("/alerts/{id_}")
async def show_alert(visit: Auditor, id_: str) -> Response:
    own = sa.select(alerts).filter_by(account=visit.session.account, id=checked_id(id_, "alert"))
    async with visit.caller.transaction() as unit:
        if not (rows := await unit.rows(own)):
            raise not_found("alert")
        alert = AlertView.of(rows[0])
        named = await dossier.of_each(visit.caller, unit, alert.documents)
    return visit.page("audit/alert.html", alert=alert, dossiers=named)


async def _lineage(visit: Visit, id_: str, what: Literal["action", "task"]) -> Response:
    guess = validated(_Guess, visit.query).person
    async with visit.caller.transaction() as unit:
        line = await lineage.trace(visit.caller, unit, checked_id(id_, what), what, guess)
    trace_url = visit.caller.broker.config.console.trace_link(line.trace_id)
    held = await holds.on_item(visit.caller, id_)
    return visit.page("audit/lineage.html", line=line, trace_url=trace_url, guess=guess, holds=held)


@router.get("/actions/{id_}")
async def action_lineage(visit: Auditor, id_: str) -> Response:
    return await _lineage(visit, id_, "action")


@router.get("/tasks/{id_}")
async def task_lineage(visit: Auditor, id_: str) -> Response:
    return await _lineage(visit, id_, "task")


@router.get("/documents/{id_}")
async def document_lineage(visit: Auditor, id_: str) -> Response:
    query, caller, account = (
        validated(_DocumentQuery, visit.query),
        visit.caller,
        visit.session.account,
    )
    async with caller.transaction() as unit:
        known = await dossier.of(caller, unit, checked_id(id_, "document"))
        tasks = await reach.tasks_shown(unit, account, id_, query.before, query.limit)
        by_task = defaultdict(list)
        for row in await reach.actions_of(unit, account, [task.id for task in tasks]):
            by_task[row.task_id].append((row, reach.state_of(row, unit.now)))
        copies = await dossier.some_copies(unit, known.document)
        people = (known.document.uploader, visit.session.user, query.person)
        entries = await timeline.entries(caller.broker, unit, account, [id_], people)
    return visit.page(
        "audit/document.html",
        known=known,
        holds=await holds.on_item(caller, id_),
        tasks=tasks,
        actions=by_task,
        copies=copies[: dossier.MOST_COPIES],
        more_copies=len(copies) > dossier.MOST_COPIES,
        entries=entries,
        query=query,
        next=tasks[-1].id if len(tasks) == query.limit else None,
    )
