"""Tells each reader of a task which of the articles that they may open it passed over.

A task stores only their ids. So no name reaches anyone else, or outlives its article's erasure.
"""

import json
from collections.abc import Sequence

import sqlalchemy as sa

from ..core.access import Session
from .tables import documents
from .unit import Row, Unit

d = documents.c
_ARTICLES = sa.select(d.id, d.name, d.audience, d.uploader).where(
    d.account == sa.bindparam("account"),
    d.id.in_(sa.bindparam("ids", expanding=True)),
    d.erased_at.is_(None),
)


async def remarks(unit: Unit, session: Session, opened: Sequence[Row]) -> dict[str, list[str]]:
    """By id, for tasks that this session has already opened."""
    passed: dict[str, list[str]] = {
        task.id: [] if task.erased_at else json.loads(task.passed_over or "[]") for task in opened
    }
    ids = sorted({id_ for each in passed.values() for id_ in each})
    rows = await unit.rows(_ARTICLES, {"account": session.account, "ids": ids}) if ids else ()
    said = {
        row.id: f"The article {row.name} matches, but was left out: its audience is "
        f"{row.audience}, which this task does not admit."
        for row in rows
        if row.audience in session.reads or row.uploader == session.user
    }
    return {task: [said[id_] for id_ in each if id_ in said] for task, each in passed.items()}
