"""SQLite's thread: it keeps the event loop free, and no caller can leave a transaction open."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest
import sqlalchemy as sa

from sluicegate_broker.store.sqlite import SQLite


@pytest.fixture
async def database(tmp_path):
    database = SQLite(tmp_path / "test.db")
    async with database.begin() as unit:
        columns = "id PRIMARY KEY, parent REFERENCES notes DEFERRABLE INITIALLY DEFERRED"
        await unit.execute(sa.text(f"CREATE TABLE notes ({columns})"))
    yield database
    await database.close()


async def _assert_empty_and_unlocked(database):
    async with database.begin() as unit:
        assert await unit.rows(sa.text("SELECT * FROM notes")) == []
    with closing(sqlite3.connect(database.path, timeout=0)) as other:
        other.execute("BEGIN IMMEDIATE")


@pytest.mark.parametrize("cancellations", [1, 3])
async def test_a_caller_that_is_cancelled_in_a_statement_leaves_nothing(database, cancellations):
    entered, may_end = threading.Event(), threading.Event()

    def slow():
        entered.set()
        return may_end.wait(30)

    await database.run_sync(
        lambda connection: connection.connection.create_function("slow", 0, slow)
    )

    async def write():
        async with database.begin() as unit:
            await unit.execute(sa.text("INSERT INTO notes VALUES (slow(), NULL)"))

    writing = asyncio.create_task(write())
    await asyncio.to_thread(entered.wait)
    # The loop runs on while the statement does.
    for _ in range(cancellations):
        writing.cancel()
        await asyncio.sleep(0)
    may_end.set()
    with pytest.raises(asyncio.CancelledError):
        await writing
    await _assert_empty_and_unlocked(database)


async def test_a_commit_that_fails_leaves_nothing(database):
    with pytest.raises(sa.exc.IntegrityError):
        async with database.begin() as unit:
            await unit.execute(sa.text("INSERT INTO notes VALUES (1, 2)"))
    await _assert_empty_and_unlocked(database)


async def test_a_transaction_holds_the_write_lock_from_its_start(database):
    async with database.begin():
        other = sqlite3.connect(database.path, timeout=0)
        with closing(other), pytest.raises(sqlite3.OperationalError, match="locked"):
            other.execute("BEGIN IMMEDIATE")
