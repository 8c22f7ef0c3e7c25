"""Locks a running task with all that could move it on: its step, and its actions."""

from collections.abc import Sequence

import sqlalchemy as sa

from ..core.access import Session
from . import pending_actions, reads
from .tables import steps
from .unit import Row, Unit

s = steps.c
_STEPS = sa.select(*(column for column in s if column is not s.message)).where(
    s.account == sa.bindparam("owner"), s.subject == sa.bindparam("task")
)


class MovedOn(Exception):
    """The task got a new step meanwhile. Start the transaction again, to lock that one first."""


async def lock(unit: Unit, session: Session, id_: str) -> tuple[Row, Sequence[Row], Sequence[Row]]:
    """The task, its steps and its actions. It needs the pipeline's rights. Raises MovedOn."""
    values = {"owner": session.account, "task": id_}
    locked = await unit.rows(_STEPS.order_by(s.id).with_for_update(), values)
    task = await reads.task(unit, session, id_, lock=True)
    # A read that waited for a step's lock does not see the step that took its place.
    if {row.id for row in await unit.rows(_STEPS, values)} != {row.id for row in locked}:
        raise MovedOn
    return task, locked, await pending_actions.of_tasks(unit, session.account, [id_], lock=True)
