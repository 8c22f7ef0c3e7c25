"""The ledger's rows about some subjects, with a name for each pseudonym that can be matched."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..broker import Broker
from ..ledger import soundness
from ..store import audit
from ..store.unit import Row, Unit

_BY = re.compile(r"(?:Rejected|Cancelled|Edited|Approved|Settled as done|Settled as not sent) by ")
_MAX_USER_CHARS = 256


@dataclass(frozen=True)
class Entry:
    """With no `actor` the broker did it. With no `person`, the pseudonym matched nobody."""

    # None if the row is damaged.
    at: float | None
    event: str
    subject: str
    actor: str | None
    person: str | None
    detail: dict[str, Any]
    # Its place in the chain, once it is sealed.
    sequence: int | None


def maybe_behind(action: Row) -> Iterator[str]:
    """Who may have acted on an action. A wrong guess matches no pseudonym, and is never shown."""
    yield from json.loads(action.editors)
    yield from (each["user"] for each in json.loads(action.approvers))
    # Whoever rejected, cancelled or settled it is named only here, and an id can hold full stops.
    sentence = json.loads(action.cause)["detail"] if action.cause else ""
    if by := _BY.search(sentence):
        rest = sentence[by.end() :][: _MAX_USER_CHARS + 1]
        yield from (rest[: stop.start()] for stop in re.finditer(r"\.", rest))


async def entries(
    broker: Broker,
    unit: Unit,
    account: str,
    subjects: Collection[str],
    people: Iterable[str | None],
) -> list[Entry]:
    """Oldest first."""
    known = {broker.pseudonym(account, each): each for each in set(people) if each}
    rows = await audit.ledger_rows_about(unit, account, subjects)
    return [
        Entry(
            r.at, r.event, r.subject, r.actor, known.get(r.actor), json.loads(r.detail), r.sequence
        )
        if soundness.is_readable(r)
        else Entry(None, "damaged_row", r.subject, None, None, {"id": r.id}, None)
        for r in sorted(rows, key=lambda row: row.id)
    ]
