"""The stored legal holds."""

from collections.abc import Sequence

import sqlalchemy as sa

from ..tables import documents, holds, records, tasks
from ..unit import Row, Unit
from .lineage import Kind

IN_FORCE = holds.c.released_at.is_(None)
_EVERYTHING: dict[Kind, sa.Table] = {"record": records, "document": documents, "task": tasks}


async def in_force(unit: Unit, account: str) -> Sequence[Row]:
    """Oldest first."""
    query = sa.select(holds).filter_by(account=account).where(IN_FORCE)
    return await unit.rows(query.order_by(holds.c.id))


async def ever_placed(unit: Unit, account: str) -> Sequence[Row]:
    return await unit.rows(sa.select(holds).filter_by(account=account))


async def in_force_on_people(unit: Unit) -> Sequence[Row]:
    """Of all accounts."""
    return await unit.rows(sa.select(holds).filter_by(kind="person").where(IN_FORCE))


async def set_records(unit: Unit, hold: Row, pinned: str) -> None:
    """Unless the hold has been released, or its records have changed, since it was read."""
    same = holds.update().filter_by(id=hold.id, records=hold.records).where(IN_FORCE)
    await unit.execute(same.values(records=pinned))


async def count_everything(unit: Unit, account: str) -> dict[Kind, int]:
    """What a hold on the whole account covers."""
    counts = {}
    for kind, table in _EVERYTHING.items():
        row = table.c
        query = sa.select(sa.func.count()).where(row.account == account, row.erased_at.is_(None))
        counts[kind] = (await unit.execute(query)).scalar_one()
    return counts
