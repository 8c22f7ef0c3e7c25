"""Results of the same lookup: of one tool, with the same arguments, whatever their bytes.

An endpoint that puts the time in its answer never gives the same bytes twice. Nothing tells such
an answer from one that has been mended, so a person must.
"""

import json
from collections.abc import Sequence

import sqlalchemy as sa

from ..broker import Broker
from ..core.access import LOOKED_UP
from ..store.tables import actions, documents
from ..store.unit import Row, Unit

a, d = actions.c, documents.c
_AT_A_TIME = 100
_EVER = (
    sa.select(*d["id", "number", "created_at", "recalled_at", "recalled_as", "erased_id"])
    .add_columns(a.tool, a.decision)
    .join_from(documents, actions, a.result_id == d.id)
    .where(d.home.startswith(LOOKED_UP))
)
RESULTS = _EVER.where(d.erased_at.is_(None))
# A recalled document that was named, or has the bytes of one that was. Spelled as its index is.
NAMED = sa.text("documents.recalled_at IS NOT NULL AND documents.recalled_as IS NULL")


def _lookup(row: Row) -> tuple[str, str]:
    return row.tool, json.dumps(json.loads(row.decision)["arguments"], sort_keys=True)


def digest(broker: Broker, account: str, row: Row) -> str:
    """Tells the same lookup again. An erasure stores it, since that takes the arguments."""
    return broker.pseudonym(account, json.dumps(["lookup", *_lookup(row)]))


def _is_cleared(result: Row) -> bool:
    """That its task was exposed to some other poison says nothing of the lookup."""
    return result.recalled_at is None or result.recalled_as == "made"


async def of(unit: Unit, account: str, results: Sequence[Row]) -> set[str]:
    """The other results of these results' lookups, but for those in use since their recall."""
    until: dict[tuple[str, str], float] = {}
    for row in results:
        lookup, at = _lookup(row), unit.now if _is_cleared(row) else row.recalled_at
        until[lookup] = max(at, until.get(lookup, 0))
    if not until:
        return set()
    others = RESULTS.where(d.account == account, a.tool.in_({tool for tool, _ in until}))
    return {
        row.id
        for row in await unit.rows(others)
        if (at := until.get(_lookup(row))) and (row.created_at <= at or not _is_cleared(row))
    } - {row.id for row in results}


async def barred_by(broker: Broker, unit: Unit, action: Row) -> str | None:
    """The recalled result of this lookup, unless a later one has been let through."""
    own = _EVER.where(d.account == action.account, a.tool == action.tool)
    wanted = digest(broker, action.account, action)

    def is_same(result: Row) -> bool:
        return (result.erased_id or digest(broker, action.account, result)) == wanted

    named = [*filter(is_same, await unit.rows(own.where(NAMED)))]
    if not named:
        return None
    last = max(named, key=lambda row: row.recalled_at)
    later = own.where(d.created_at > last.recalled_at).order_by(d.number).limit(_AT_A_TIME)
    after = last.number
    while rows := await unit.rows(later.where(d.number > after)):
        if any(_is_cleared(row) and is_same(row) for row in rows):
            return None
        after = rows[-1].number
    return str(last.id)
