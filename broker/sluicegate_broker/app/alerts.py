"""Listing an account's alerts."""

from ..pipeline.alerts import AlertKind
from ..store import reads
from .caller import Caller, for_roles
from .inputs import Paging
from .views import AlertView, Page


class AlertQuery(Paging):
    kind: AlertKind | None = None


class AlertPage(Page[AlertView]):
    """`counts` is of all the account's alerts, by kind."""

    counts: dict[str, int]


@for_roles("auditor", "admin")
async def page(caller: Caller, query: AlertQuery) -> AlertPage:
    async with caller.transaction() as unit:
        rows, counts = await reads.alerts_page(
            unit, caller.session, query.kind, query.before, query.limit
        )
    return AlertPage(
        items=[AlertView.of(row) for row in rows],
        next=rows[-1].id if len(rows) == query.limit else None,
        counts=counts,
    )
