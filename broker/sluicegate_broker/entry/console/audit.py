"""/audit: search, charts, alerts, and the lineage of an action, a task or a document."""

from typing import Literal

from fastapi import APIRouter, Response

from ...app import alerts, audit, holds, lineage, usage_totals
from ...app.views import moment
from . import charts
from .formats import audit_page
from .visit import Visit, Visitor

router = APIRouter(prefix="/audit")


@router.get("")
async def overview(visit: Visitor) -> Response:
    audit.overview.check(visit.caller)
    period = visit.asked(audit.Period)
    found = await audit.overview(visit.caller, period)
    counted = found.figures
    since = usage_totals.UsageQuery(since=moment(counted.start).date())
    return visit.page(
        "audit/overview.html",
        days=int(period.days),
        decisions=charts.columns(counted.start, counted.decisions, ("allow", "review", "deny")),
        denials=charts.bars(counted.denials.most_common()),
        alerts=charts.columns(counted.start, counted.alerts, alerts.KINDS),
        reviews=charts.bars(counted.reviews.items()),
        latest=found.latest,
        chain=found.chain,
        used=await usage_totals.totals(visit.caller, since),
    )


@router.get("/search")
async def find(visit: Visitor) -> Response:
    audit.find.check(visit.caller)
    asked = visit.asked(audit.Search)
    if not asked.q.strip():
        return visit.go("/audit")
    found = await audit.find(visit.caller, asked)
    if len(found.hits) == 1:
        return visit.go(audit_page(found.hits[0].id))
    return visit.page("audit/search.html", text=asked.q, hits=found.hits, more=found.more)


@router.get("/alerts")
async def list_alerts(visit: Visitor) -> Response:
    alerts.page.check(visit.caller)
    query = visit.asked(alerts.AlertQuery)
    page = await alerts.page(visit.caller, query)
    return visit.page(
        "audit/alerts.html",
        items=page.items,
        dossiers=await alerts.documents_of(visit.caller, page.items),
        query=query,
        counts={kind: page.counts.get(kind, 0) for kind in alerts.KINDS},
        next=page.next,
    )


@router.get("/alerts/{id_}")
async def show_alert(visit: Visitor, id_: str) -> Response:
    alert = await alerts.get(visit.caller, id_)
    named = await alerts.documents_of(visit.caller, [alert])
    return visit.page("audit/alert.html", alert=alert, dossiers=named)


async def _lineage(visit: Visit, id_: str, what: Literal["action", "task"]) -> Response:
    lineage.trace.check(visit.caller)
    guess = visit.asked(lineage.Guess)
    line = await lineage.trace(visit.caller, id_, what, guess)
    return visit.page(
        "audit/lineage.html",
        line=line,
        trace_url=visit.caller.broker.config.console.trace_link(line.trace_id),
        guess=guess.person,
        holds=await holds.on_item(visit.caller, id_),
    )


@router.get("/actions/{id_}")
async def action_lineage(visit: Visitor, id_: str) -> Response:
    return await _lineage(visit, id_, "action")


@router.get("/tasks/{id_}")
async def task_lineage(visit: Visitor, id_: str) -> Response:
    return await _lineage(visit, id_, "task")


@router.get("/documents/{id_}")
async def document_lineage(visit: Visitor, id_: str) -> Response:
    audit.trail.check(visit.caller)
    query = visit.asked(audit.TrailQuery)
    trail = await audit.trail(visit.caller, id_, query)
    return visit.page("audit/document.html", query=query, **vars(trail))
