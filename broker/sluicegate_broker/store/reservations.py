"""What each tool has used of its budgets. An action's own row is its reservation."""

import json
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal

import sqlalchemy as sa

from ..core.budgets import DAY_SECONDS, Reserved, Scope
from ..core.grant import Grant
from .tables import actions
from .unit import Unit

_SCALE = 4
a = actions.c
_SCOPES: dict[Scope, sa.ColumnElement[bool]] = {
    "task": a.task_id == sa.bindparam("task"),
    "record": a.record == sa.bindparam("key"),
    "day": a.reserved_at > sa.bindparam("since"),
}
_RESERVED = sa.union_all(
    *(
        sa.select(
            a.tool,
            sa.literal_column(f"'{per}'"),
            a.unreviewed,
            a.currency,
            sa.func.count(),
            sa.func.sum(a.amount),
        )
        .where(a.account == sa.bindparam("owner"), a.reserved_at.is_not(None), within)
        .where(a.id != sa.bindparam("without"))
        .where(a.tool.in_(sa.bindparam(f"{per}_tools", expanding=True)))
        .group_by(a.tool, a.unreviewed, a.currency)
        for per, within in _SCOPES.items()
    )
)


def stored(amount: Decimal) -> int:
    return int(amount.scaleb(_SCALE))


def _counted(grant: Grant) -> list[str]:
    return [name for name, tool in grant.tools.items() if tool.spec.budgets or tool.spec.amount]


async def lock(unit: Unit, grants: Iterable[Grant], only: str | None = None) -> None:
    """Whoever authorizes an action holds this from reading the budgets until the commit."""
    tools = ((g.session.account, t) for g in grants for t in _counted(g) if only in (None, t))
    names = {json.dumps(["budget", *each]) for each in tools}
    for name in sorted(names):
        await unit.lock(name)


async def read(
    unit: Unit, task_id: str, grant: Grant, without: str = ""
) -> dict[str, list[Reserved]]:
    """By tool, with what this transaction has itself reserved.

    `without` is an action that is already reserved. It had its share of its own day, so then no
    day is counted.
    """
    found: dict[str, list[Reserved]] = defaultdict(list)
    if not (tools := _counted(grant)):
        return found
    await unit.flush()
    daily = [t for t in tools if any(b.per == "day" for b in grant.tools[t].spec.budgets)]
    values = {
        "owner": grant.session.account,
        "without": without,
        "task": task_id,
        "key": grant.record.key if grant.record else "",
        "since": unit.now - DAY_SECONDS,
        "task_tools": tools,
        "record_tools": tools,
        "day_tools": [] if without else daily,
    }
    for tool, per, unreviewed, currency, count, sum_ in await unit.rows(_RESERVED, values):
        found[tool].append(
            Reserved(per, unreviewed, currency, count, Decimal(sum_).scaleb(-_SCALE))
        )
    return found
