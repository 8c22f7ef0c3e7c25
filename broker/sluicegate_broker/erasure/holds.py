"""What legal holds cover. It is worked out when needed, so a hold covers later arrivals too."""

import json
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from ..store.erasure import lineage
from ..store.erasure.holds import in_force
from ..store.unit import Row, Unit
from . import pasted
from .finding import Begin, find


class Scope(NamedTuple):
    """The columns of a hold that say what it covers."""

    kind: str
    subject: str
    records: str = "[]"

    @classmethod
    def of(cls, hold: Row) -> "Scope":
        return cls(hold.kind, hold.subject, hold.records)

    @property
    def person(self) -> list[str]:
        return list(json.loads(self.subject)) if self.kind == "person" else []


async def _named_by(
    begin: Begin, account: str, scope: Scope, within: Collection[str] | None
) -> Collection[str]:
    match scope.kind:
        case "person":
            found = await find(begin, account, pasted.read(scope.person), within)
            return [*found, *json.loads(scope.records)]
        case "document":
            async with begin() as unit:
                return [scope.subject, *await lineage.versions(unit, account, scope.subject)]
        case "record":
            return [scope.subject]
    return within or ()


async def by_hold(unit: Unit, account: str, items: Collection[str]) -> dict[str, set[str]]:
    """For each hold in force, oldest first, those of these items that it keeps."""
    placed = await in_force(unit, account)
    leads = await lineage.ancestors(unit, account, items) if placed else {}
    kept = {}
    for hold in placed:
        named = await _named_by(lambda: nullcontext(unit), account, Scope.of(hold), leads)
        held: set[str] = set()
        new = {item for item in named if item in leads}
        while new := new - held:
            held |= new
            new = {item for parent in new for item in leads[parent]}
        # What is kept on a record still needs that record's key and readers.
        held |= {key for key in lineage.only("record", leads) if not held.isdisjoint(leads[key])}
        kept[hold.id] = held.intersection(items)
    return kept


async def covering(unit: Unit, account: str, items: Collection[str]) -> dict[str, str]:
    """Those of these items that must be kept, each with the id of the oldest hold on it."""
    kept = await by_hold(unit, account, items)
    return {item: hold for hold in reversed(kept) for item in kept[hold]}


async def coverage(begin: Begin, account: str, scopes: Sequence[Scope]) -> list[set[str]]:
    """All that each covers now. That of a whole account is not listed, and so is empty."""
    within = None
    if len(people := [scope for scope in scopes if scope.person]) > 1:
        # One reading of the account serves them all.
        anyone = pasted.read(text for scope in people for text in scope.person)
        within = await find(begin, account, anyone)
    covered = []
    for scope in scopes:
        named = await _named_by(begin, account, scope, within if scope.person else None)
        async with begin() as unit:
            reached = await lineage.made_from(unit, account, named)
            covered.append(await lineage.unerased(unit, account, reached))
    return covered
