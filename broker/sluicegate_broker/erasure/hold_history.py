"""A released hold is kept, and its subject and reasons can name a person. This takes them out."""

import json
from collections.abc import Sequence

from ..broker import Broker
from ..store.erasure import items
from ..store.erasure.holds import ever_placed
from ..store.erasure.lineage import only
from ..store.tables import holds
from ..store.unit import Row, Unit
from . import pasted
from .names import Names, those_in
from .plans import Plan
from .tombstones import GONE, record_alias


def _named(hold: Row) -> list[str]:
    if hold.kind == "person":
        return pasted.read(json.loads(hold.subject)).searched
    return [hold.subject] if hold.kind == "record" and "/" in hold.subject else []


def _redact(unit: Unit, hold: Row, terms: Sequence[str]) -> None:
    """Word by word, so that the case's number stays."""
    words = Names.of_each_word(terms)
    for column in ("reason", "release_reason"):
        if words.stand_in(text := getattr(hold, column)):
            kept = (GONE if words.stand_in(word) else word for word in text.split())
            unit.update(holds, hold.id, **{column: " ".join(kept)})


def forget_subject(broker: Broker, unit: Unit, hold: Row) -> None:
    if hold.kind == "person":
        unit.update(holds, hold.id, subject="[]", records="[]")
    elif _named(hold):
        unit.update(holds, hold.id, subject=record_alias(broker, hold.account, hold.subject))
    _redact(unit, hold, _named(hold))


async def _telling(unit: Unit, plan: Plan) -> list[str]:
    """What would tell of the items that go. A field of one word, such as a status, tells little."""
    files = await items.document_names(unit, plan.account, only("document", plan.goes))
    terms = [row.name for row in files]
    for row in await items.stored_records(unit, plan.account, only("record", plan.goes)):
        values = [row.key.partition("/")[2], *json.loads(row.record)["fields"].values()]
        terms += [row.key, *(each for each in values if "@" in each or " " in each)]
    return terms


async def forget_erased(broker: Broker, unit: Unit, plan: Plan) -> None:
    """Call it before the plan's rows are wiped."""
    rows = await ever_placed(unit, plan.account)
    if not rows:
        return

    def is_of_the_erased(hold: Row) -> bool:
        covered = (hold.subject, *json.loads(hold.records))
        same_person = any(those_in(plan.searched, term) for term in _named(hold))
        return same_person or any(item in plan.goes for item in covered)

    theirs = {row.id: row for row in rows if row.released_at and is_of_the_erased(row)}
    names = [*plan.searched, *(term for row in theirs.values() for term in _named(row))]
    reasons = {row.id: f"{row.reason}\n{row.release_reason or ''}" for row in rows}
    telling = [*names, *await _telling(unit, plan)]
    telling = await unit.compute(those_in, telling, "\n".join(reasons.values()))
    keeping, identifying = set(plan.held.values()), {*names, *only("record", plan.goes)}
    for row in rows:
        whole = those_in(telling, reasons[row.id])
        if row.id in theirs:
            forget_subject(broker, unit, row)
            _redact(unit, row, [*whole, *plan.searched, *_named(row)])
        elif row.id not in keeping:
            # Its reason may well share a subject or a file's name with somebody else's record.
            _redact(unit, row, [each for each in whole if each in identifying or "@" in each])
