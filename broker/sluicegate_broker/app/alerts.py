"""GET /v1/alerts"""

from fastapi import APIRouter

from ..entry.web.bodies import validated
from ..pipeline.alerts import AlertKind
from ..store import reads
from .caller import Authenticated, Paging
from .views import AlertView, Page

router = APIRouter()


class AlertQuery(Paging):
    kind: AlertKind | None = None


class AlertPage(Page[AlertView]):
    """`counts` is of all the account's alerts, by kind."""

    counts: dict[str, int]


@router.get("/v1/alerts")
async def list_alerts(call: Authenticated) -> AlertPage:
    call.session.require("auditor", "admin")
    query = validated(AlertQuery, dict(call.request.query_params))
    async with call.transaction() as unit:
        rows, counts = await reads.alerts_page(
            unit, call.session, query.kind, query.before, query.limit
        )
    return AlertPage(
        items=[AlertView.of(row) for row in rows],
        next=rows[-1].id if len(rows) == query.limit else None,
        counts=counts,
    )
