"""The tokens that the models have used: for each task, and in totals by the day.

A count only ever adds rows, so that no two transactions wait for one total.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from sluicegate_contracts import TokenCount

from .tables import task_tokens, token_totals
from .unit import Row, Unit

DAY = 86_400
k, t = task_tokens.c, token_totals.c
_IDS: sa.BindParameter[Any] = sa.bindparam("ids", expanding=True)
_OF_TASKS = (
    sa.select(task_tokens)
    .where(k.account == sa.bindparam("owner"), k.task_id.in_(_IDS))
    .order_by(k.id)
)
_TOTALS = sa.select(token_totals).where(
    t.account.in_(_IDS), t.day >= sa.bindparam("first"), t.day <= sa.bindparam("last")
)
_GROUP = ("account", "day", "workflow", "model", "price", "estimated")
_new = token_totals.alias("added").c
_UNMERGED = sa.select(*_new[_GROUP]).where(sa.text("NOT added.merged"))
_TAKE = token_totals.delete().where(sa.tuple_(*t[_GROUP]).in_(_UNMERGED)).returning(token_totals)


def day_of(seconds: float) -> int:
    """Days since the epoch, in UTC."""
    return int(seconds // DAY)


def add(
    unit: Unit, account: str, task_id: str | None, workflow: str, count: TokenCount, price: str
) -> None:
    values = {"account": account, "price": price, **count.model_dump()}
    if task_id:
        unit.insert(task_tokens, **values, task_id=task_id)
    unit.insert(token_totals, **values, day=day_of(unit.now), workflow=workflow, merged=False)


async def of_tasks(unit: Unit, account: str, ids: Sequence[str]) -> Sequence[Row]:
    return await unit.rows(_OF_TASKS, {"owner": account, "ids": ids}) if ids else ()


async def totals(unit: Unit, accounts: Collection[str], first: int, last: int) -> Sequence[Row]:
    """For these days and those between. Several rows may be of one group."""
    values = {"ids": list(accounts), "first": first, "last": last}
    return await unit.rows(_TOTALS, values) if accounts else ()


async def merge(unit: Unit) -> None:
    """Leave one row for each group. No total changes."""
    if not await unit.rows(_UNMERGED.limit(1)):
        return
    await unit.lock("token_totals")
    sums: dict[tuple[Any, ...], Counter[str]] = {}
    for row in await unit.rows(_TAKE):
        group = tuple(getattr(row, name) for name in _GROUP)
        sums.setdefault(group, Counter()).update(input=row.input, output=row.output)
    for group, counted in sums.items():
        unit.insert(token_totals, **dict(zip(_GROUP, group, strict=True)), **counted, merged=True)
