"""Each kind of damage to one account's ledger: the others go on, and it is never sealed over."""

import json

import pytest
import sqlalchemy as sa

from sluicegate_broker.events import publishing
from sluicegate_broker.ledger import sealing
from sluicegate_broker.ledger.verifying import Broken, verify
from sluicegate_broker.store import damage, tables
from sluicegate_broker.store.database import open_store
from sluicegate_infra.bus import Bus
from tests.ledger.making import KEY, checkpoints, lines_of, rows, seal_all, write
from tests.ledger.test_sealing import KEYS, status, verified

WAITING = "UPDATE ledger SET {} WHERE account = 'acme' AND event = 'test.middle'"
LAST = "UPDATE ledger SET {} WHERE account = 'acme' AND sequence = 4"
SIGNED = "UPDATE checkpoints SET {} WHERE account = 'acme' AND sequence = 4"
ANYWHERE = [
    (WAITING.format("at = 1e300"), "unreadable"),
    (WAITING.format("at = -1e300"), "unreadable"),
    (WAITING.format("at = 'NaN'"), "unreadable"),
    (WAITING.format("detail = '{\"cut'"), "unreadable"),
    (WAITING.format("detail = '[]'"), "unreadable"),
    (WAITING.format(f"subject = '{'s' * 300}'"), "unreadable"),
    (LAST.format("link = 'junk'"), "edited"),
    (LAST.format("link = NULL"), "edited"),
    (LAST.format("event = 'test.forged'"), "edited"),
    (LAST.format("at = 1e300"), "edited"),
    (LAST.format("sequence = NULL"), "edited"),
    (LAST.format("sequence = 9223372036854775807"), "unsigned"),
    (WAITING.format(f"sequence = 5, link = '{'0' * 64}'"), "unsigned"),
    ("DELETE FROM checkpoints WHERE account = 'acme' AND sequence = 4", "unsigned"),
    ("DELETE FROM checkpoints WHERE account = 'acme'", "unsigned"),
    (SIGNED.format("checkpoint = 'junk'"), "bad_checkpoint"),
    (SIGNED.format("checkpoint = ''"), "bad_checkpoint"),
    (SIGNED.format("sequence = 5"), "bad_checkpoint"),
    (SIGNED.format('checkpoint = replace(checkpoint, \'"at":"2\', \'"at":"1\')'), "bad_checkpoint"),
    (
        SIGNED.format(
            "checkpoint = (SELECT checkpoint FROM checkpoints"
            " WHERE account = 'other' AND sequence = 4)"
        ),
        "bad_checkpoint",
    ),
]
# SQLite lets any column hold any value, and bytes that are no text.
ONLY_SQLITE = [
    (WAITING.format("actor = x'00ff'"), "unreadable"),
    (WAITING.format("detail = CAST(x'7bff7d' AS text)"), "unreadable"),
    (LAST.format("sequence = 'four'"), "unsigned"),
    (LAST.format("subject = CAST(x'ff' AS text)"), "edited"),
    (SIGNED.format("checkpoint = CAST(x'ff' AS text)"), "bad_checkpoint"),
]


class Sent(list):
    """A transport that keeps what it is sent."""

    async def send(self, frames):
        self.extend(frames)


async def run(store, sql):
    await rows(store, sa.text(sql.replace(":", r"\:")))


async def alerts(store):
    found = await rows(store, sa.select(tables.alerts).order_by("id"))
    return [(row.account, row.kind, row.detail) for row in found]


async def two_accounts(store):
    """Each has four sealed rows under two checkpoints, and acme has three that wait."""
    for table in (tables.ledger, tables.checkpoints, tables.alerts):
        await rows(store, table.delete())
    for _ in range(2):
        await write(store, "acme", 2)
        await write(store, "other", 2)
        await seal_all(store)
    for event in ("test.first", "test.middle", "test.last"):
        await write(store, "acme", event=event)


async def test_damage_stops_its_own_account_alone_until_the_row_is_put_back(
    store, database, caplog
):
    for sql, cause in ANYWHERE + ([] if isinstance(database, str) else ONLY_SQLITE):
        await two_accounts(store)
        kept = {t: await rows(store, t.select()) for t in (tables.ledger, tables.checkpoints)}
        await run(store, sql)
        caplog.clear()
        for _ in range(2):
            await write(store, "other")
            await seal_all(store)

        assert (await verified(store, "other")).rows == 6, sql
        ((account, kind, detail),) = await alerts(store)
        assert (account, kind, f"({cause})" in detail) == ("acme", "damaged_row", True), sql
        assert caplog.text.count(detail) == 1
        last = await rows(store, tables.ledger.select().filter_by(event="test.last"))
        assert last[0].sequence is None, sql
        assert len(await checkpoints(store, "acme")) <= 2 + (cause == "unreadable"), sql
        # The evidence can still be exported.
        assert len(await lines_of(store, "acme")) >= 4, sql

        if cause == "unreadable":
            (row,) = (each for each in kept[tables.ledger] if each.event == "test.middle")
            assert f"ledger id={row.id} " in detail
            values = {name: getattr(row, name) for name in ("at", "subject", "actor", "detail")}
            await rows(store, tables.ledger.update().filter_by(id=row.id).values(values))
        else:
            await rows(store, tables.checkpoints.delete().filter_by(account="acme"))
            for table, before in kept.items():
                for row in (each for each in before if each.account == "acme"):
                    if table is tables.ledger:
                        await rows(store, table.delete().filter_by(id=row.id))
                    await rows(store, table.insert().values(row._asdict()))
        await seal_all(store)
        assert (await verified(store, "acme")).rows == 8, sql


async def test_a_checkpoint_under_a_damaged_key_id_is_not_taken_for_an_older_keys(store):
    await two_accounts(store)
    key_id = json.loads((await checkpoints(store, "acme"))[-1])["key_id"]
    await run(store, SIGNED.format(f"checkpoint = replace(checkpoint, '{key_id}', '{'0' * 16}')"))
    await seal_all(store)
    assert "(bad_checkpoint)" in (await alerts(store))[0][2]


async def test_a_long_backlog_of_a_damaged_account_starves_nobody(store, monkeypatch):
    monkeypatch.setattr(sealing, "_BATCH", 3)
    await two_accounts(store)
    await run(store, SIGNED.format("checkpoint = 'junk'"))
    await write(store, "acme", 10)
    await write(store, "other", 7)
    await seal_all(store)
    assert (await verified(store, "other")).rows == 11


async def test_deleted_rows_raise_one_alert_and_the_gap_stays(store):
    await two_accounts(store)
    await run(store, "DELETE FROM ledger WHERE account = 'acme' AND sequence = 4")
    for _ in range(3):
        await seal_all(store)
    assert ["ledger sequence=4 (cut_off)" in detail for *_, detail in await alerts(store)] == [True]
    assert (await status(store)).unsealed == 0
    with pytest.raises(Broken, match="Row 4 is missing"):
        verify(await lines_of(store, "acme"))


async def test_the_manuals_way_out_with_no_copy_of_the_checkpoint(store):
    await two_accounts(store)
    await run(store, SIGNED.format("checkpoint = 'junk'"))
    await seal_all(store)
    await run(store, "DELETE FROM checkpoints WHERE account = 'acme' AND sequence > 2")
    unseal = "UPDATE ledger SET sequence = NULL, link = NULL"
    await run(store, f"{unseal} WHERE account = 'acme' AND sequence > 2")
    await seal_all(store)
    assert (await verified(store, "acme")).rows == 8
    assert "bad_checkpoint" in (await lines_of(store, "acme"))[-1]


async def test_a_damaged_checkpoint_is_not_published_and_keeps_no_other_back(store, monkeypatch):
    await two_accounts(store)
    monkeypatch.setattr(sealing, "_BATCH", 1)
    first, second = await checkpoints(store, "acme")
    await rows(
        store, tables.checkpoints.update().filter_by(checkpoint=first).values(checkpoint="x")
    )
    sent = Sent()

    async def published():
        while await sealing.publish(store, Bus(sent, {}), *KEYS):
            pass
        return {frame.body.decode() for frame in sent}

    assert await published() == {second, *await checkpoints(store, "other")}
    ((account, _, detail),) = await alerts(store)
    assert (account, detail.partition(":")[0]) == (
        "acme",
        "checkpoints sequence=2 (bad_checkpoint)",
    )
    await rows(
        store, tables.checkpoints.update().filter_by(checkpoint="x").values(checkpoint=first)
    )
    assert first in await published()


@pytest.mark.parametrize("change", ["detail = 'junk'", "link = NULL", "at = 1e300"])
async def test_a_sealed_row_that_gives_no_event_keeps_no_other_back(store, change):
    async with store.transaction() as unit:
        for number, account in enumerate(("acme", "acme", "other")):
            task = f"task_{number:032}"
            unit.record(account, "task.started", task, workflow="answer", trace="a" * 32)
    await sealing.seal(store, KEY, frozenset("*"))
    await run(store, f"UPDATE ledger SET {change} WHERE account = 'acme' AND sequence = 1")
    sent = Sent()
    while await publishing.publish(store, Bus(sent, {})):
        pass
    assert sorted(frame.key.decode()[-1] for frame in sent) == ["1", "2"]
    ((account, _, detail),) = await alerts(store)
    assert (account, "(no_event)" in detail) == ("acme", True)


async def test_damage_stands_while_it_is_found_and_then_ends(store):
    async def standing_after(seconds, found):
        async with store.transaction() as unit:
            unit.now += seconds
            if found:
                await damage.report(unit, damage.Damage("acme", "ledger id=1", "unreadable"))
                await unit.flush()
            return len(await damage.unmended(unit))

    assert [await standing_after(seconds, True) for seconds in (0, 100, 200, 300)] == [1] * 4
    assert [await standing_after(seconds, False) for seconds in (400, 500)] == [1, 0]
    assert len(await alerts(store)) == 1


async def test_a_row_whose_account_is_no_text_stops_nobody(tmp_path):
    async with open_store(tmp_path / "test.db") as store:
        await two_accounts(store)
        await run(store, WAITING.format("account = CAST(x'ff' AS text)"))
        await seal_all(store)
        assert (await verified(store, "acme")).rows == 6
        assert [account for account, *_ in await alerts(store)] == [""]
