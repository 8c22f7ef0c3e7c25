"""How much waits in all accounts, and since when."""

from typing import Any

import sqlalchemy as sa

from .tables import actions, ledger, steps
from .unit import Row, Unit

_STEPS = sa.select(
    steps.c.stage,
    sa.func.count().label("open"),
    sa.func.count(steps.c.sent_at).label("sent"),
    sa.func.min(steps.c.created_at).label("oldest"),
).group_by(steps.c.stage)
# Literals, so that the partial indexes serve them and settled actions are never read.
_OPEN = {
    state: sa.select(sa.func.count(), sa.func.min(actions.c.created_at)).where(
        actions.c.state == sa.literal_column(f"'{state}'")
    )
    for state in ("in_review", "unknown")
}
_UNSEALED = sa.select(sa.func.count(), sa.func.min(ledger.c.at)).where(ledger.c.sequence.is_(None))


async def steps_by_stage(unit: Unit) -> dict[str, list[Any]]:
    """How many are open, how many of those are sent, and the time of the oldest."""
    return {stage: rest for stage, *rest in await unit.rows(_STEPS)}


async def actions_by_state(unit: Unit) -> dict[str, Row]:
    """Those that wait for a person: how many, and the time of the oldest."""
    return {state: (await unit.rows(query))[0] for state, query in _OPEN.items()}


async def unsealed_rows(unit: Unit) -> Row:
    """How many, and the time of the oldest."""
    return (await unit.rows(_UNSEALED))[0]
