"""The stored erasures, each with its receipt."""

from collections.abc import Sequence

import sqlalchemy as sa

from ..tables import erasures
from ..unit import Row, Unit


async def by_id(unit: Unit, account: str, id_: str) -> Row | None:
    rows = await unit.rows(sa.select(erasures).filter_by(account=account, id=id_))
    return rows[0] if rows else None


async def of_subject(unit: Unit, account: str, subject: str) -> Sequence[Row]:
    return await unit.rows(sa.select(erasures).filter_by(account=account, subject=subject))


async def page(unit: Unit, account: str, before: str | None, most: int) -> Sequence[Row]:
    """Newest first."""
    query = sa.select(erasures).filter_by(account=account)
    if before:
        query = query.where(erasures.c.id < before)
    return await unit.rows(query.order_by(erasures.c.id.desc()).limit(most))
