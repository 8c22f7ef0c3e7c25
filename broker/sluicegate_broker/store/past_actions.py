"""An account's past actions, for a replay under another policy."""

from collections.abc import Sequence

import sqlalchemy as sa

from ..core.access import Session
from . import reads
from .tables import actions, tasks
from .unit import Row, Unit


async def replay_window(
    unit: Unit, session: Session, before: str | None, most: int
) -> tuple[Sequence[Row], dict[str, Row]]:
    """Each action's id and `erased_at`, newest first. Then by id, those that the session opens."""
    query = sa.select(actions.c.id, tasks.c.erased_at).join_from(actions, tasks)
    query = query.where(actions.c.account == session.account)
    if before:
        query = query.where(actions.c.id < before)
    window = await unit.rows(query.order_by(actions.c.id.desc()).limit(most))
    kept = reads.READABLE_ACTIONS.where(
        actions.c.id.in_([row.id for row in window]), tasks.c.erased_at.is_(None)
    )
    opened = {row.id: row for row in await unit.rows(kept, reads.reader(session))}
    return window, opened
