"""Tells whether PostgreSQL still holds the ledger rows that a broker has seen in it."""

import json
from dataclasses import dataclass
from typing import TypeAlias

import asyncpg
import sqlalchemy as sa

from . import controls, restore_notes
from .tables import deployment, ledger
from .unit import Unit

NewConnection: TypeAlias = asyncpg.Connection
# A ledger row's subject and time. Its id would not do: a restored database gives that out again.
Mark = tuple[str, float]

_MARKS = sa.select(ledger.c.subject, ledger.c.at)
# Not a damaged one, which Kafka might refuse, or whose time no quarantine would ever cover.
_NEWEST = (
    _MARKS.where(ledger.c.at.between(0, sa.bindparam("latest")))
    .where(sa.func.octet_length(ledger.c.subject) <= 256)
    .order_by(ledger.c.id.desc())
    .limit(1)
)
# One statement, so that the pause is there by the time that anyone can see the loss.
_NOTE_IF_LOST = f"""
    WITH lost AS (
        SELECT WHERE NOT EXISTS (SELECT FROM ledger WHERE subject = $1 AND at = $2)
        AND NOT EXISTS (
            SELECT FROM deployment
            WHERE starts_with(name, '{restore_notes.SEEN}') AND strpos(value, $3) > 0
        )
        AND $2 > coalesce(
            (SELECT value::float8 FROM deployment WHERE name = '{restore_notes.COVERED}'), 0
        )
    ), noted AS (
        INSERT INTO deployment SELECT '{restore_notes.LOST}', '' FROM lost ON CONFLICT DO NOTHING
    )
    INSERT INTO pauses (account, tool, created_at)
    SELECT '{controls.ALL}', '{controls.RESTORED}', extract(epoch FROM now()) FROM lost
    ON CONFLICT DO NOTHING
"""  # noqa: S608
_NOTE_BY_NAME = sa.text(
    _NOTE_IF_LOST.replace("$1", ":subject").replace("$2", ":at").replace("$3", ":mark")
)
_newest = _NEWEST.cte("newest")
_NOTE = sa.select(deployment.c.value).where(deployment.c.name == sa.bindparam("name"))
# One statement, since each replica asks every second.
_SIGHTING = sa.select(
    restore_notes.SIGN_OF_RESTORE.label("cause"),
    sa.select(_newest.c.subject).label("subject"),
    sa.select(_newest.c.at).label("at"),
    _NOTE.label("seen"),
    sa.exists().where(deployment.c.name == restore_notes.BOOKMARKED).label("bookmarked"),
)
_REPLACE_NOTE = sa.text(
    "INSERT INTO deployment VALUES (:name, :value)"
    " ON CONFLICT (name) DO UPDATE SET value = excluded.value"
)


@dataclass(frozen=True)
class Sighting:
    """What one look at the database shows."""

    # A sign of a restore that no quarantine has followed yet.
    cause: restore_notes.Cause | None
    newest: Mark | None
    # The broker's own note of the rows that it has seen.
    seen: str
    # Whether the database says that Kafka should have a bookmark.
    bookmarked: bool


async def look(unit: Unit, name: str, latest: float) -> Sighting:
    """`name` is that of the broker's note. Rows after the time `latest` are left out."""
    (row,) = await unit.rows(_SIGHTING, {"name": name, "latest": latest})
    newest = None if row.at is None else (row.subject, row.at)
    return Sighting(row.cause, newest, row.seen or "", row.bookmarked)


async def is_stored(unit: Unit, mark: Mark) -> bool:
    return bool(await unit.rows(_MARKS.filter_by(subject=mark[0], at=mark[1])))


async def replace_note(unit: Unit, name: str, seen: str) -> None:
    await unit.execute(_REPLACE_NOTE, {"name": name, "value": seen})


async def pause_if_lost(unit: Unit, mark: Mark) -> None:
    await unit.execute(_NOTE_BY_NAME, {"subject": mark[0], "at": mark[1], "mark": json.dumps(mark)})


async def pause_if_lost_on(connection: NewConnection, mark: Mark) -> None:
    """The same, before the connection's first transaction."""
    await connection.execute(_NOTE_IF_LOST, *mark, json.dumps(mark))
