"""What the store's own PostgreSQL driver must get right, now that SQLAlchemy only compiles."""

import asyncio
from contextlib import suppress

import asyncpg
import pytest
import sqlalchemy as sa

from sluicegate_broker.store import tables
from sluicegate_broker.store.database import StoreUnavailable, open_store

r = tables.revocations.c
WHO = sa.text("SELECT current_user, current_setting('sluicegate.account', true)")


@pytest.fixture
async def store(postgres):
    async with open_store(postgres.create_database()) as store:
        yield store


async def test_statements_of_one_shape_keep_their_own_values_at_any_length(store):
    names = [f"user-{n:03}" for n in range(300)]
    listed = sa.select(r.user_id).where(r.user_id.in_(sa.bindparam("ids", expanding=True)))
    async with store.transaction() as unit:
        for name in names:
            unit.insert(tables.revocations, account=name[-1], user_id=name, created_at=0)
        await unit.flush()
        for count in (3, 0, 1, 4, 5, 256, 257, 3):
            some = names[-count:] if count else []
            written_in = sa.select(r.user_id).where(r.user_id.in_(some))
            rest = sa.select(r.user_id).where(r.user_id.not_in(some), r.created_at < count + 1)
            pairs = sa.tuple_(r.account, r.user_id).in_([(name[-1], name) for name in some])
            assert sorted((await unit.execute(listed, {"ids": some})).scalars()) == some
            assert sorted((await unit.execute(written_in)).scalars()) == some
            assert len(await unit.rows(rest)) == 300 - count
            assert len(await unit.rows(sa.select(r.user_id).where(pairs))) == count


@pytest.mark.parametrize("account", ["a'); RESET ROLE; --", "\\x27", "é$1%s:name"])
async def test_guarantee_1_an_accounts_name_stays_text(store, account):
    async with store.transaction(account) as unit:
        ((role, seen),) = await unit.rows(WHO)
    assert (role.endswith("_api"), seen) == (True, account)


async def test_guarantee_1_no_ending_leaves_a_connection_in_an_accounts_role(store):
    async def request(ending):
        async with store.transaction("acme") as unit:
            unit.insert(tables.revocations, account="acme", user_id="ann", created_at=0)
            await unit.flush()
            await ending(unit)

    async def raising(_):
        raise LookupError

    async def cancelled_in_a_statement(unit):
        async with asyncio.timeout(0.05):
            await unit.execute(sa.text("SELECT pg_sleep(30)"))

    async def cancelled(_):
        raise asyncio.CancelledError

    async def swallowing_a_failure(unit):
        with suppress(asyncpg.PostgresError):
            await unit.execute(sa.text("SELECT 1 / 0"))

    for ending, error in (
        (raising, LookupError),
        (cancelled, asyncio.CancelledError),
        (swallowing_a_failure, StoreUnavailable),
        (cancelled_in_a_statement, StoreUnavailable),
    ):
        with pytest.raises(error):
            await request(ending)
        async with store.transaction() as unit:
            ((role, account),) = await unit.rows(WHO)
            assert (role.endswith("_api"), account or None) == (False, None)
            assert await unit.rows(sa.select(tables.revocations)) == []
