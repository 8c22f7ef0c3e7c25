"""Browsers' sessions, and the sign-ins that have been used. Each id is the hash of a secret."""

import sqlalchemy as sa

from .tables import sign_ins
from .unit import Unit

_SESSION = sa.select(sign_ins.c.value).where(
    sign_ins.c.id == sa.bindparam("id"),
    sign_ins.c.kind == "session",
    sign_ins.c.expires_at > sa.bindparam("now"),
)


async def session(unit: Unit, id_: str) -> str | None:
    """As JSON, unless it has expired."""
    return (await unit.execute(_SESSION, {"id": id_, "now": unit.now})).scalar()


def add_session(unit: Unit, id_: str, session: str, expires_at: float) -> None:
    unit.insert(sign_ins, id=id_, kind="session", value=session, expires_at=expires_at)


async def drop(unit: Unit, id_: str) -> None:
    await unit.execute(sign_ins.delete().filter_by(id=id_))


async def drop_expired(unit: Unit) -> None:
    await unit.execute(sign_ins.delete().where(sign_ins.c.expires_at < unit.now))


async def is_used(unit: Unit, id_: str) -> bool:
    return bool(await unit.rows(sa.select(sign_ins.c.id).filter_by(id=id_)))


async def use(unit: Unit, id_: str, expires_at: float) -> bool:
    """Says whether this is its first use."""
    return await unit.insert_if_new(sign_ins, id=id_, kind="used", value="", expires_at=expires_at)
