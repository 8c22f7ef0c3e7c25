"""What admins have stopped: paused tools and accounts, revoked users, and what a restore holds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from .tables import deployment, pauses, revocations
from .unit import Row, Unit

ALL = ""
# The tool of the pause that follows a restore. It is no tool's name, so no route ends that pause.
RESTORED = "_restored"
# Before an idempotency key, it names a row of `deployment`.
SENT = "sent:"
# Leasing shares it, and pausing takes it alone. So no lease is granted after a pause returns.
LOCK = "pauses"

_PAUSES = (
    sa.select(pauses)
    .where(pauses.c.account.in_(sa.bindparam("accounts", expanding=True)))
    .order_by(pauses.c.account, pauses.c.tool)
)
_ALL_PAUSES = sa.select(pauses)
_REVOKED = sa.select(revocations.c.user_id).where(
    revocations.c.account == sa.bindparam("owner"),
    revocations.c.user_id.in_(sa.bindparam("users", expanding=True)),
)
# `restore_notes.py` writes this row. Loading a dump gives it another table or transaction id.
MOVED = sa.text("deployment.name = 'home' AND value <> tableoid::text || ' ' || xmin::text")
_PAUSES_OR_MOVED: sa.Executable = sa.union_all(
    _PAUSES.order_by(None),
    sa.select(sa.literal(ALL), sa.literal(RESTORED), sa.null())
    .select_from(deployment)
    .where(MOVED),
)
_SENT = sa.select(deployment.c.name).where(
    deployment.c.name.in_(sa.bindparam("names", expanding=True))
)
_REVOKED_ANYWHERE = sa.select(revocations.c.account, revocations.c.user_id).where(
    revocations.c.account.in_(sa.bindparam("accounts", expanding=True)),
    revocations.c.user_id.in_(sa.bindparam("users", expanding=True)),
)


@dataclass(frozen=True)
class Pauses:
    rows: Sequence[Row]

    @property
    def restored(self) -> bool:
        """It holds side effects only. Status checks go on, since reconciling needs them."""
        return any(row.tool == RESTORED for row in self.rows)

    def cover(self, account: str, tool: str) -> bool:
        return any(row.account in (account, ALL) and row.tool in (tool, ALL) for row in self.rows)


def paused(account: sa.ColumnElement[str], tool: sa.ColumnElement[str]) -> sa.Exists:
    """`Pauses.cover`, for a query."""
    return sa.exists().where(pauses.c.account.in_((account, ALL)), pauses.c.tool.in_((tool, ALL)))


async def all_pauses(unit: Unit) -> Sequence[Row]:
    return await unit.rows(sa.select(pauses))


async def pauses_of(unit: Unit, accounts: Collection[str]) -> Pauses:
    return Pauses(await unit.rows(_PAUSES, {"accounts": [ALL, *accounts]}))


async def pauses_of_every_account(unit: Unit) -> Pauses:
    return Pauses(await unit.rows(_ALL_PAUSES))


async def pauses_before_leasing(unit: Unit, accounts: Collection[str]) -> Pauses:
    """A dump that is loaded under a running broker counts at once, before the watch has seen it."""
    query = _PAUSES_OR_MOVED if unit.postgres else _PAUSES
    return Pauses(await unit.rows(query, {"accounts": [ALL, *accounts]}))


async def sent_before_restore(unit: Unit, idempotency_keys: Collection[str]) -> set[str]:
    """Those of which an operator has said that the action ran, and was forgotten."""
    names = [SENT + key for key in idempotency_keys]
    rows = await unit.rows(_SENT, {"names": names}) if names else ()
    return {row.name.removeprefix(SENT) for row in rows}


async def revoked_among(unit: Unit, people: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """For a batch. Each is an account and a user."""
    values = {"accounts": list({a for a, _ in people}), "users": list({u for _, u in people})}
    rows = await unit.rows(_REVOKED_ANYWHERE, values) if people else ()
    return people & {(row.account, row.user_id) for row in rows}


async def revoked(unit: Unit, account: str, users: Collection[str]) -> frozenset[str]:
    """Those of these users who are on the account's list."""
    rows = await unit.rows(_REVOKED, {"owner": account, "users": list(users)})
    return frozenset(row.user_id for row in rows)


async def revocations_of(unit: Unit, account: str) -> Sequence[Row]:
    """Newest first."""
    query = sa.select(revocations).filter_by(account=account)
    return await unit.rows(query.order_by(revocations.c.created_at.desc()))


async def end_revocation(unit: Unit, account: str, user: str) -> bool:
    """Says whether there was one."""
    ended = await unit.execute(revocations.delete().filter_by(account=account, user_id=user))
    return ended.rowcount > 0


async def end_pause(unit: Unit, account: str, tool: str) -> bool:
    """Says whether there was one."""
    return (await unit.execute(pauses.delete().filter_by(account=account, tool=tool))).rowcount > 0
