"""The keys by which a repeated request is told from a new one."""

import sqlalchemy as sa

from .tables import idempotency_keys
from .unit import Row, Unit


async def reserve(unit: Unit, account: str, key: str, subject: str, fingerprint: str) -> Row | None:
    """Store the key, or else give the row of the request that has it already."""
    values = {"subject": subject, "fingerprint": fingerprint, "created_at": unit.now}
    if await unit.insert_if_new(idempotency_keys, account=account, key=key, **values):
        return None
    (earlier,) = await unit.rows(sa.select(idempotency_keys).filter_by(account=account, key=key))
    return earlier
