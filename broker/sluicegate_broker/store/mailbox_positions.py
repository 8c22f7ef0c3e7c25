"""One row for each mailbox: how far it has been read, and how its polls are going."""

import hashlib
import json
from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from .tables import mailbox_positions
from .unit import Row, Unit

m = mailbox_positions.c
_IDS: sa.BindParameter[list[str]] = sa.bindparam("ids", expanding=True)
_ROWS = sa.select(mailbox_positions).where(m.id.in_(_IDS)).order_by(m.id)
_LOCKED = _ROWS.with_for_update()
_LEASED = sa.select(mailbox_positions).where(m.lease_id.in_(_IDS)).order_by(m.id).with_for_update()
_STATES = (
    sa.select(m.mailbox, m.since, m.skipped, m.succeeded_at, m.failed_at, m.fault, m.failures)
    .where(m.id.in_(_IDS))
    .order_by(m.mailbox)
)


def id_of(account: str, mailbox: str) -> str:
    return f"box_{hashlib.sha256(json.dumps([account, mailbox]).encode()).hexdigest()[:32]}"


async def add(unit: Unit, account: str, mailbox: str, **values: object) -> None:
    names = {"id": id_of(account, mailbox), "account": account, "mailbox": mailbox}
    await unit.insert_if_new(mailbox_positions, **names, **values, failures=0, due_at=unit.now)


async def read(unit: Unit, ids: Iterable[str]) -> Sequence[Row]:
    return await unit.rows(_ROWS, {"ids": list(ids)})


async def lock(unit: Unit, ids: Iterable[str]) -> Sequence[Row]:
    return await unit.rows(_LOCKED, {"ids": list(ids)})


async def lock_all(unit: Unit) -> Sequence[Row]:
    """Also those of mailboxes that are no longer configured."""
    return await unit.rows(sa.select(mailbox_positions).order_by(m.id).with_for_update())


async def of_account(unit: Unit, account: str) -> Sequence[Row]:
    """Also those of mailboxes that are no longer configured."""
    return await unit.rows(sa.select(mailbox_positions).filter_by(account=account).order_by(m.id))


async def lock_leased(unit: Unit, lease_ids: Iterable[str]) -> Sequence[Row]:
    return await unit.rows(_LEASED, {"ids": list(lease_ids)})


async def states(unit: Unit, ids: Iterable[str]) -> Sequence[Row]:
    """The columns that the API's role may read."""
    return await unit.rows(_STATES, {"ids": list(ids)})


async def change(unit: Unit, row: Row, **values: object) -> Row:
    """At once. Gives the row as it then is."""
    changed = mailbox_positions.update().where(m.id == row.id).values(values)
    return (await unit.rows(changed.returning(mailbox_positions)))[0]
