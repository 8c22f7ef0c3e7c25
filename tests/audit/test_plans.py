"""On SQLite, what runs for every task or page must not read all of a table that grows."""

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from sluicegate_broker.store import tables
from tests.support.browser import signed_in
from tests.support.lone_broker import LoneBroker
from tests.support.waiting import eventually


@pytest.fixture
async def embedded(tmp_path):
    async with LoneBroker(tmp_path / "site", tmp_path / "broker.db").running() as lone:
        yield lone


async def test_a_reply_and_its_review_screen_scan_no_passages_records_or_checkpoints(embedded):
    ran = {}

    @sa.event.listens_for(embedded.broker.store._engine.engine, "before_cursor_execute")
    def keep(_connection, _cursor, statement, values, _context, many):
        if statement.startswith(("SELECT", "UPDATE")):
            ran[statement] = values[0] if many else values

    action = await embedded.held_reply(embedded.user("ann", "agent", "system"))
    page = await (await signed_in(embedded, "rita", "reviewer")).get(f"/actions/{action['id']}")
    assert "Approve" in page.text
    await embedded.user("ada", "auditor").ok("GET", "/v1/ledger")
    await eventually(
        lambda: embedded.query(
            sa.select(tables.checkpoints).filter_by(account="acme", published=True)
        )
    )
    with closing(sqlite3.connect(embedded.database)) as database:
        steps = {
            step[3]
            for statement, values in list(ran.items())
            for step in database.execute(f"EXPLAIN QUERY PLAN {statement}", values)
        }
    for table in ("passages", "records", "checkpoints"):
        assert any(step.startswith(f"SEARCH {table} ") for step in steps), table
        assert not [
            step
            for step in steps
            if step.split()[:2] == ["SCAN", table] and "published" not in step
        ]


async def test_the_planner_gets_statistics_only_for_a_table_that_has_grown(embedded):
    await embedded.held_reply(embedded.user("ann", "agent", "system"))
    (task,) = await embedded.query(sa.select(tables.tasks))
    async with embedded.broker.store.transaction() as unit:
        copies = [{**task._mapping, "id": f"task_{n}"} for n in range(1_000)]
        await unit.execute(tables.tasks.insert(), copies)
    await embedded.broker.store.analyze()
    assert await embedded.query(sa.text("SELECT DISTINCT tbl FROM sqlite_stat1")) == [("tasks",)]
