"""Migrations, row-level security, and replicas that share a database."""

import asyncio
import time
from contextlib import AsyncExitStack

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from sluicegate_broker.store import tables
from sluicegate_broker.store.database import StoreUnavailable, migrating_engine, open_store
from sluicegate_contracts import DeadLetter, DraftRequest, ExtractRequest, ExtractResult
from sluicegate_infra.settings import SetupError
from tests.support.lone_broker import MODEL, LoneBroker
from tests.support.waiting import eventually


@pytest.fixture
async def on_postgresql(postgres, tmp_path):
    async with LoneBroker(tmp_path, postgres.create_database()).running() as lone:
        yield lone


async def test_the_migrations_give_the_declared_tables(lone):
    def declared(name, *_):
        return not (name or "").startswith(
            ("passage_words", "words", "passage_vectors", "day_totals")
        )

    def differences(connection):
        context = MigrationContext.configure(connection, opts={"include_name": declared})
        return compare_metadata(context, tables.metadata)

    if isinstance(lone.database, str):
        async with migrating_engine(lone.database).connect() as connection:
            assert await connection.run_sync(differences) == []
    else:
        assert await lone.broker.store._engine.run_sync(differences) == []


async def test_a_database_from_a_newer_release_is_refused(stopped):
    async with stopped.running() as lone:
        await lone.query(sa.text("UPDATE alembic_version SET version_num = 'future'"))
    with pytest.raises(SetupError, match="newer Sluicegate"):
        async with open_store(stopped.database):
            pass


async def test_guarantee_1_row_level_security_holds_when_a_query_forgets(on_postgresql):
    lone = on_postgresql
    for account in ("acme", "other"):
        api = lone.user("ann", "agent", "system", account=account)
        await api.put_ticket("closed", _readers=["user:ann"])
        await lone.held_reply(api)

    readable = (
        "records",
        "record_readers",
        "documents",
        "passages",
        "tasks",
        "exposures",
        "actions",
        "files",
        "ledger",
    )
    for name in readable:
        unfiltered = sa.select(tables.metadata.tables[name].c.account).distinct()
        assert len(await lone.query(unfiltered)) == 2
        async with lone.broker.store.transaction("acme") as unit:
            assert await unit.rows(unfiltered) == [("acme",)], name

    async with lone.broker.store.transaction("acme") as unit:
        changed = await unit.execute(tables.actions.update().values(state="rejected"))
    assert changed.rowcount == 1

    foreign = tables.records.insert().values(
        account="other", key="k", version=1, record="", stored_at=0
    )
    rewritten = tables.ledger.update().values(event="")
    for statement in (foreign, tables.ledger.delete(), rewritten, sa.select(tables.steps.c.id)):
        with pytest.raises(StoreUnavailable) as refused:
            async with lone.broker.store.transaction("acme") as unit:
                await unit.execute(statement)
        assert refused.value.__cause__.sqlstate == "42501"

    secured = await lone.query(sa.text("SELECT tablename FROM pg_tables WHERE rowsecurity"))
    assert {name for (name,) in secured} == {
        *tables.metadata.tables,
        "passage_vectors",
        "day_totals",
    }


async def test_replicas_can_start_together_and_hear_each_others_commits(postgres):
    url = postgres.create_database()
    async with AsyncExitStack() as stack:
        one, other = await asyncio.gather(
            *(stack.enter_async_context(open_store(url)) for _ in "ab")
        )
        with other.signals.watch("task_1") as changed:
            waiting = asyncio.create_task(changed(600))

            async def heard():
                async with one.transaction() as unit:
                    unit.changed.add("task_1")
                return waiting.done()

            await eventually(heard)


async def test_a_database_outage_pauses_work_and_dead_letters_nothing(
    postgres, on_postgresql, caplog
):
    lone = on_postgresql
    ann = lone.user("ann", "agent")
    task = await ann.start()
    request = await lone.next(ExtractRequest)
    await asyncio.to_thread(postgres.stop)
    try:
        await lone.send("extractor", ExtractResult(step_id=request.step_id, facts=(), model=MODEL))
        await eventually(lambda: "work is paused" in caplog.text)
        assert (await ann.request("GET", "/healthz")).problem == (503, "store_unavailable")
        assert lone.inbox[DraftRequest].empty()
    finally:
        await asyncio.to_thread(postgres.start)
    await lone.draft()
    assert (await ann.task(task["id"]))["state"] == "completed"
    assert lone.inbox[DeadLetter].empty()


async def test_a_crowd_of_requests_leaves_connections_for_others_a_pause_and_the_flow(postgres):
    inside, release = [], asyncio.Event()

    async def request(store, account):
        async with store.transaction(account):
            inside.append(account)
            await release.wait()

    async with open_store(postgres.create_database()) as store:
        accounts = ["acme"] * 40 + [f"other-{n}" for n in range(40)]
        crowd = asyncio.gather(*(request(store, each) for each in accounts))
        await eventually(lambda: len(inside) >= 14)
        assert "other-0" in inside
        for transaction in (store.transaction(), store.transaction("acme", urgent=True)):
            async with transaction as unit:
                assert await unit.rows(sa.select(1)) == [(1,)]
        release.set()
        await crowd


async def test_a_step_that_no_commit_announced_is_sent_once_it_is_due(lone):
    await lone.user("ann", "agent").start()
    sent = await lone.next(ExtractRequest)
    await lone.query(tables.steps.update().values(sent_at=None, due_at=time.time() + 0.6))
    # Well before its stage's loop would look by itself.
    async with asyncio.timeout(15):
        assert (await lone.next(ExtractRequest)).step_id == sent.step_id


async def test_a_cancelled_statement_leaves_sqlite_unlocked_and_unchanged(tmp_path):
    slow = """
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 500000)
        SELECT count(*) FROM n
    """
    begun = asyncio.Event()

    async def work(store):
        async with store.transaction() as unit:
            await unit.execute(sa.text("DELETE FROM alembic_version"))
            begun.set()
            await unit.execute(sa.text(slow))

    async with open_store(tmp_path / "test.db") as store:
        working = asyncio.create_task(work(store))
        await begun.wait()
        working.cancel()
        with pytest.raises(asyncio.CancelledError):
            await working
        async with store.transaction() as unit:
            assert (await unit.execute(sa.text("DELETE FROM alembic_version"))).rowcount == 1
