"""The steps for a chat model that are under way, and whose tokens are thus not yet counted."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from .tables import abandoned_steps, steps
from .unit import Row, Stage, Unit

STAGES: tuple[Stage, ...] = ("extract", "draft")
b, s = abandoned_steps.c, steps.c
_ACCOUNTS: sa.BindParameter[Any] = sa.bindparam("accounts", expanding=True)
_STAGES: sa.BindParameter[Any] = sa.bindparam("stages", expanding=True)
_UNDER_WAY = sa.union_all(
    sa.select(s.account, s.size).where(
        s.account.in_(_ACCOUNTS),
        s.stage.in_(_STAGES),
        sa.or_(s.sent_at.is_not(None), s.stage == sa.bindparam("first")),
    ),
    sa.select(b.account, b.size).where(
        b.account.in_(_ACCOUNTS), b.stage.in_(_STAGES), b.due_at > sa.bindparam("now")
    ),
).subquery()
_BY_ACCOUNT = sa.select(
    _UNDER_WAY.c.account,
    sa.func.count().label("steps"),
    sa.cast(sa.func.sum(_UNDER_WAY.c.size), sa.BigInteger).label("size"),
).group_by(_UNDER_WAY.c.account)


async def ahead_of(unit: Unit, stage: Stage, accounts: Collection[str]) -> Sequence[Row]:
    """By account. A draft that waits is ahead of any extraction, so that what has begun can end."""
    first = "draft" if stage == "extract" else ""
    values = {"accounts": list(accounts), "stages": STAGES, "first": first, "now": unit.now}
    return await unit.rows(_BY_ACCOUNT, values) if accounts else ()
