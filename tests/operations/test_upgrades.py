"""Migrations, on both databases and with data in them."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from sluicegate_broker.store import schema, tables
from sluicegate_broker.store.database import StoreUnavailable, open_store
from sluicegate_infra.settings import SetupError
from tests.operations import later_release, releases
from tests.support.claims import reaches, report
from tests.support.lone_broker import DATABASES

pytestmark = pytest.mark.slow


@pytest.fixture(params=DATABASES)
async def stored(request, tmp_path):
    """The latest release's stored database."""
    return await releases.unpack(releases.NAMES[-1], request, tmp_path)


async def _query(database, *queries):
    async with open_store(database) as store, store.transaction() as unit:
        return [[tuple(row) for row in await unit.rows(each)] for each in queries]


def _everything():
    return [sa.select(t).order_by(*t.primary_key) for t in tables.metadata.sorted_tables]


def _holds(now, then):
    """A later release may add to an answer, and may take nothing from it."""
    if isinstance(then, dict):
        return {name: _holds(now[name], value) for name, value in then.items()}
    if isinstance(then, list):
        return [_holds(*pair) for pair in zip(now, then, strict=True)]
    return now


@pytest.mark.parametrize("release", releases.NAMES)
@pytest.mark.parametrize("database", DATABASES)
async def test_what_a_release_stored_opens_whole_and_goes_on(
    release, database, request, tmp_path, command, monkeypatch
):
    request.param = database
    lone, answers = await releases.unpack(release, request, tmp_path)
    async with lone.running():
        ann, rita = releases.reader(lone), lone.user("rita", "reviewer")
        for path, then in answers.items():
            assert _holds(await ann.ok("GET", path), then) == then, path
        actions = {each["state"]: each for each in answers["/v1/actions"]["items"]}
        assert len(actions) >= 11

        # A stored approval, a stored digest and a stored step each still lead to their effect.
        await ann.ok("DELETE", "/v1/pauses/account")
        assert (await lone.lease()).action_id == actions["authorized"]["id"]
        await rita.approve(actions["in_review"], wait=0)
        await report(lone, await lone.lease())
        await reaches(ann, actions["in_review"], "done")
        (running,) = (t for t in answers["/v1/tasks"]["items"] if t["state"] == "running")
        await lone.extract()
        await lone.draft()
        assert (await ann.task(running["id"]))["state"] == "completed"
        # The stored passages are still found, and the stored payout still counts.
        await ann.start("1", "How long does a refund take?")
        assert "5 business days" in (await lone.extract()).passages[0].text
        await lone.draft()
        (repeat,) = await releases.propose(lone, ann, releases.pay(), claim="done")
        assert repeat["reasons"] == ["budget_exceeded"]
        # So do the stored rejection, and the key that the bank refused.
        assert (await releases.payout(lone, ann, "rejected"))["reasons"] == ["refused_before"]
        corrected = await releases.payout(lone, ann, "failed")
        assert corrected["idempotency_key"] != actions["failed"]["idempotency_key"]

        monkeypatch.setenv("SLUICEGATE_URL", lone.url)
        monkeypatch.setenv("SLUICEGATE_TOKEN", ann.headers["Authorization"].split()[1])
        (tmp_path / "export").write_text((await command("audit", "export")).out)
    kept = ("--key", tmp_path / "ledger.pem", "--checkpoint", tmp_path / "checkpoint.json")
    verified = await command("audit", "verify", tmp_path / "export", *kept)
    assert verified.code == 0, verified.out


async def test_a_failed_migration_changes_nothing_and_racing_replicas_migrate_once(
    stored, tmp_path, monkeypatch
):
    database = stored[0].database
    before = await _query(database, *_everything())
    with monkeypatch.context() as patch:
        later_release.install(patch, tmp_path / "broken", 'op.execute("SELECT * FROM nowhere")')
        with pytest.raises(SetupError, match=r"to later failed .* Nothing was changed"):
            await _query(database)
    assert await _query(database, *_everything()) == before

    # It adds the same column and table, and so would fail on anything that the first had left.
    with monkeypatch.context() as patch:
        later_release.install(patch, tmp_path / "mended")
        added = sa.text("SELECT tasks, (SELECT count(priority) FROM tasks) FROM upgrades")
        racing = await asyncio.gather(*(_query(database, added, *_everything()) for _ in range(2)))
    count = len(before[tables.metadata.sorted_tables.index(tables.tasks)])
    assert count > 10 and racing == [[[(count, count)], *before]] * 2

    with pytest.raises(SetupError, match="newer Sluicegate"):
        await _query(database)


async def test_an_old_replica_commits_nothing_once_a_newer_one_migrates(
    postgres, tmp_path, monkeypatch
):
    url = postgres.create_database()
    async with open_store(url) as old:
        with pytest.raises(StoreUnavailable):
            async with old.transaction() as unit:
                await unit.insert_if_new(tables.deployment, name="under way", value="")
                later_release.install(monkeypatch, tmp_path)
                await _query(url)
        with pytest.raises(StoreUnavailable) as refused:
            async with old.transaction() as unit:
                await unit.insert_if_new(tables.deployment, name="afterwards", value="")
        assert isinstance(refused.value.__cause__, schema.Outdated) and old.outdated.is_set()
    assert await _query(url, sa.select(tables.deployment)) == [[]]


async def test_looking_at_an_older_backup_does_not_migrate_it(request, tmp_path, command):
    request.param = "sqlite"
    lone, _ = await releases.unpack(releases.NAMES[0], request, tmp_path)
    (lone.folder / "data").mkdir(exist_ok=True)
    backup = lone.database.rename(lone.folder / "data/sluicegate.db")
    looked = await command("restore", "status", "--dir", lone.folder)
    assert looked.code != 0
    assert "Only a broker migrates it" in " ".join(looked.err.split())
    with closing(sqlite3.connect(backup)) as database:
        assert database.execute("SELECT version_num FROM alembic_version").fetchall() == [("1",)]
