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


async def by_id(unit: Unit, account: str, id_: str) -> Row | None:
    rows = await unit.rows(sa.select(holds).filter_by(account=account, id=id_))
    return rows[0] if rows else None


async def in_force_with(unit: Unit, account: str, **columns: str) -> str | None:
    """The id of a hold that has these values."""
    query = sa.select(holds.c.id).filter_by(account=account, **columns).where(IN_FORCE)
    return (await unit.execute(query)).scalar()


async def page(
    unit: Unit,
    account: str,
    released: bool,
    among: Sequence[str] | None,
    before: str | None,
    most: int,
) -> Sequence[Row]:
    """Newest first."""
    query = sa.select(holds).filter_by(account=account).where(~IN_FORCE if released else IN_FORCE)
    if among is not None:
        query = query.where(holds.c.id.in_(among))
    if before:
        query = query.where(holds.c.id < before)
    return await unit.rows(query.order_by(holds.c.id.desc()).limit(most))
