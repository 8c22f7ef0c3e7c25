"""An account's alerts, and the documents that they point to."""

from collections.abc import Sequence
from typing import get_args

from ..audit import dossier
from ..core.base import not_found
from ..pipeline.alerts import AlertKind
from ..store import audit, reads
from .caller import Caller, for_roles
from .inputs import Paging, checked_id
from .views import AlertView, Page

KINDS: tuple[str, ...] = get_args(AlertKind)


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


@for_roles("auditor", "admin")
async def get(caller: Caller, id_: str) -> AlertView:
    async with caller.transaction() as unit:
        row = await audit.alert(unit, caller.session.account, checked_id(id_, "alert"))
    if row is None:
        raise not_found("alert")
    return AlertView.of(row)


@for_roles("auditor", "admin")
async def documents_of(caller: Caller, alerts: Sequence[AlertView]) -> dict[str, dossier.Dossier]:
    ids = {id_ for each in alerts for id_ in each.documents}
    async with caller.transaction() as unit:
        return await dossier.of_each(unit, caller.session, ids)
