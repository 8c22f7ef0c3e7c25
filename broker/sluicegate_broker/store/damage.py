"""A stored row that a background loop cannot use: it is set aside, and somebody is told.

The loops serve all accounts at once, so a row that made one fail would stop them all. Damage stands
for as long as a loop keeps finding it, and so ends by itself once the row has been mended.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from .controls import ALL
from .tables import alerts
from .unit import Row, Unit, new_id

_log = logging.getLogger("sluicegate.damage")
KIND = "damaged_row"
RETRY_SECONDS = 30
# Long enough for a loop to have come round again, and for metrics to have been exported.
STANDING_SECONDS = 120
# What wrong data raises. An outage of the database or of the bus is none of these.
BAD_DATA = (
    *(ValueError, TypeError, LookupError, AttributeError),
    *(ArithmeticError, AssertionError, RecursionError),
)

Cause = Literal[
    "unreadable", "edited", "bad_checkpoint", "unsigned", "cut_off", "no_event", "unprocessable"
]
_SENTENCES: dict[Cause, str] = {
    "unreadable": "It is not a row that a broker wrote. The account's sealing waits.",
    "edited": "It is not the row that was sealed. The account's sealing waits.",
    "bad_checkpoint": "It is not a checkpoint that a broker signed, and is not used or published.",
    "unsigned": "It is marked as sealed, and no checkpoint covers it. The account's sealing waits.",
    "cut_off": "Sealed rows up to this one are gone. The chain goes on, and shows the gap.",
    "no_event": "No event can be made of it, so none was sent.",
    "unprocessable": "It cannot be worked on, and is set aside.",
}


@dataclass(frozen=True)
class Damage:
    """`place` is a table and a key, such as `ledger id=42`. A damaged `account` can be anything."""

    account: object
    place: str
    cause: Cause


def _standing(now: float) -> sa.ColumnElement[bool]:
    return alerts.c.seen_at > now - STANDING_SECONDS


async def unmended(unit: Unit) -> Sequence[Row]:
    """The alerts of all accounts whose damage a broker has lately found."""
    query = sa.select(alerts.c.id, alerts.c.account, alerts.c.detail).where(_standing(unit.now))
    return sorted(await unit.rows(query), key=lambda row: row.id)


async def report(unit: Unit, damage: Damage) -> None:
    """One alert, however often the damage is found while it stands."""
    account = damage.account if isinstance(damage.account, str) else ALL
    detail = f"{damage.place} ({damage.cause}): {_SENTENCES[damage.cause]}"
    same = sa.select(alerts.c.id, alerts.c.seen_at).filter_by(account=account, detail=detail)
    found = await unit.rows(same.where(_standing(unit.now)))
    if found and unit.now - found[0].seen_at < RETRY_SECONDS:
        return
    id_ = found[0].id if found else new_id("alrt")
    _log.error("a row is damaged, see docs/operating.md alert=%s %s", id_, detail)
    if found:
        unit.update(alerts, id_, seen_at=unit.now)
        return
    about = {"documents": "[]", "detectors": "[]", "detail": detail, "seen_at": unit.now}
    unit.insert(alerts, id=id_, account=account, kind=KIND, created_at=unit.now, **about)
    unit.record(
        account,
        "alert.raised",
        id_,
        kind=KIND,
        task=None,
        action=None,
        documents=[],
        place=damage.place,
        code=damage.cause,
    )


class BadRow(Exception):
    """Ends a transaction that may hold half of the row's work. `set_aside` then needs another."""

    def __init__(self, due: sa.Column[float], row: Row, also: dict[str, Any]) -> None:
        self._due, self._row, self._also = due, row, also
        # A step's id entitles to answer it, so it is never shown.
        key = "subject" if due.table.name == "steps" else "id"
        place = f"{due.table.name} {key}={getattr(row, key)!s:.40}"
        self.damage = Damage(row.account, place, "unprocessable")

    async def set_aside(self, unit: Unit) -> None:
        """Nothing of it is lost. It is tried again, in case it has been mended."""
        table, later = self._due.table, {self._due.name: unit.now + RETRY_SECONDS}
        await unit.execute(
            sa.update(table).where(table.c.id == self._row.id).values(later | self._also)
        )
        await report(unit, self.damage)


@contextmanager
def working_on(row: Row, due: sa.Column[float], **also: Any) -> Iterator[None]:
    """`due` is the column by which the loop picked the row. `also` is set if it is set aside."""
    try:
        # SQLite lets any column hold bytes, which would fail only later, among other rows.
        if bytes in map(type, row):
            raise TypeError
        yield
    except BAD_DATA as error:
        raise BadRow(due, row, also) from error
