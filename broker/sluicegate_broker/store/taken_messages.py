"""Which of a company's messages have been taken, so that none is taken twice."""

from collections.abc import Sequence

import sqlalchemy as sa

from .tables import source_messages
from .unit import Unit

_TAKEN = sa.select(source_messages.c.key, source_messages.c.fingerprint).where(
    source_messages.c.account == sa.bindparam("account"),
    source_messages.c.key.in_(sa.bindparam("keys", expanding=True)),
)


async def fingerprints(unit: Unit, account: str, keys: Sequence[str]) -> dict[str, str]:
    """By key, of those that have been taken."""
    rows = await unit.rows(_TAKEN, {"account": account, "keys": keys})
    return {row.key: row.fingerprint for row in rows}


async def add(unit: Unit, account: str, key: str, fingerprint: str) -> bool:
    """Says whether it is new."""
    row = {"account": account, "key": key, "fingerprint": fingerprint}
    return await unit.insert_if_new(source_messages, **row)
