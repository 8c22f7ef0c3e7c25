"""What tools have reserved in the last 24 hours.

On PostgreSQL a trigger keeps totals by the minute, and only the window's oldest minute is read from
the actions themselves. SQLite reads them all.
"""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from ..core.budgets import DAY_SECONDS
from .tables import actions
from .unit import Row, Unit

# Kept past the window, for a replica whose clock is behind.
_SPARE_MINUTES = 60
_GROUP = ("tool", "unreviewed", "currency")
_table = sa.table(
    "day_totals", *map(sa.column, ("account", "minute", *_GROUP, "count", "amount", "merged"))
)
a, t = actions.c, _table.c
_OWNER: sa.BindParameter[str] = sa.bindparam("owner")
_TOOLS: sa.BindParameter[str] = sa.bindparam("tools", expanding=True)

_OF_ACTIONS = (
    sa.select(*a[_GROUP], sa.func.count(), sa.func.sum(a.amount))
    .where(a.account == _OWNER, a.tool.in_(_TOOLS), a.reserved_at > sa.bindparam("since"))
    .group_by(*a[_GROUP])
)
_WITH_TOTALS = sa.union_all(
    _OF_ACTIONS.where(a.reserved_at < sa.bindparam("whole_from")),
    sa.select(*t[_GROUP], sa.func.sum(t["count"]), sa.func.sum(t.amount))
    .where(t.account == _OWNER, t.tool.in_(_TOOLS), t.minute >= sa.bindparam("minute"))
    .group_by(*t[_GROUP]),
)
_TURN = sa.text("SELECT pg_try_advisory_xact_lock(hashtextextended('day_totals', 0))")
_FORGET = _table.delete().where(t.minute < sa.bindparam("oldest"))
# One statement, so that a reader sees the rows either before or after.
_MERGE = sa.text(
    "WITH gone AS (DELETE FROM day_totals WHERE (account, tool, minute) IN"
    " (SELECT account, tool, minute FROM day_totals WHERE NOT merged) RETURNING *)"
    " INSERT INTO day_totals"
    " SELECT account, tool, minute, unreviewed, currency, sum(count), sum(amount), true"
    " FROM gone GROUP BY 1, 2, 3, 4, 5"
)


async def read(unit: Unit, account: str, tools: Collection[str]) -> Sequence[Row]:
    """Rows of tool, unreviewed, currency, count and stored amount. Two may be of one group."""
    if not tools:
        return ()
    since = unit.now - DAY_SECONDS
    values = {"owner": account, "tools": sorted(tools), "since": since}
    if not unit.postgres:
        return await unit.rows(_OF_ACTIONS, values)
    minute = int(since // 60) + 1
    return await unit.rows(_WITH_TOTALS, values | {"minute": minute, "whole_from": minute * 60.0})


async def merge(unit: Unit) -> None:
    """Leave one row for each group and minute. No total changes."""
    if unit.postgres and (await unit.execute(_TURN)).scalar():
        await unit.execute(_FORGET, {"oldest": int(unit.now - DAY_SECONDS) // 60 - _SPARE_MINUTES})
        await unit.execute(_MERGE)
