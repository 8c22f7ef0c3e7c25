"""Results of the same lookup: of one tool, with the same arguments, whatever their bytes.

An endpoint that puts the time in its answer never gives the same bytes twice. Nothing tells such
an answer from one that has been mended, so a person must.
"""

import json
from collections.abc import Sequence

from ..broker import Broker
from ..store import lookup_results
from ..store.unit import Row, Unit

_AT_A_TIME = 100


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
    return {
        row.id
        for row in await lookup_results.of_tools(unit, account, {tool for tool, _ in until})
        if (at := until.get(_lookup(row))) and (row.created_at <= at or not _is_cleared(row))
    } - {row.id for row in results}


async def barred_by(broker: Broker, unit: Unit, action: Row) -> str | None:
    """The recalled result of this lookup, unless a later one has been let through."""
    wanted = digest(broker, action.account, action)

    def is_same(result: Row) -> bool:
        return (result.erased_id or digest(broker, action.account, result)) == wanted

    named = [*filter(is_same, await lookup_results.named_by_a_recall(unit, action))]
    if not named:
        return None
    last = max(named, key=lambda row: row.recalled_at)
    after = last.number
    while rows := await lookup_results.since(unit, action, last.recalled_at, after, _AT_A_TIME):
        if any(_is_cleared(row) and is_same(row) for row in rows):
            return None
        after = rows[-1].number
    return str(last.id)
