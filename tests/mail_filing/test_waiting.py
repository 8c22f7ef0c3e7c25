"""Mail is filed once, waits where it must, and is reached by erasure meanwhile."""

import asyncio
import logging

import pytest
import sqlalchemy as sa

from sluicegate_broker import gauges
from sluicegate_broker.app import audit, mail_tickets, mailboxes
from sluicegate_broker.app.caller import Caller
from sluicegate_broker.core.access import Session
from sluicegate_broker.erasure.retention import expire
from sluicegate_broker.store import tables
from sluicegate_infra import metrics
from sluicegate_infra.tasks import running
from tests.api.shared_broker import write
from tests.erasure.erasing import erase, hold, places_with
from tests.mail_filing.desk import Desk, fetched, letter, on_both, warnings
from tests.support.api import CUSTOMER
from tests.support.lone_broker import REPLY
from tests.support.waiting import eventually
from tests.usage.spending import next_day, use_up

OTHER = "other@example.net"


async def is_waiting(caplog, cause):
    await eventually(lambda: f"mail is waiting mailbox=support cause={cause}" in caplog.text)


async def an_hour_passes(desk):
    m = tables.fetched_mails.c
    earlier = {"filed_at": m.filed_at - 3_600, "due_at": m.due_at - 3_600}
    await desk.lone.query(tables.fetched_mails.update().values(earlier))


async def unfiled(desk):
    return [id_ for id_, row in (await desk.mails()).items() if row.filed_at is None]


@on_both
async def test_a_mail_gets_one_ticket_and_one_task_though_two_loops_race(desk):
    mails = [fetched(letter(sender=f"c{n}@example.com")) for n in range(6)]
    async with running(mailboxes.keep_filing(desk.lone.broker)):
        await asyncio.gather(desk.keep(*mails, mails[0]), desk.keep(*mails))
        await desk.parse(6)
        for id_ in await desk.mails():
            await desk.settled(id_)
    assert await desk.keep(*mails) == []
    for table in (tables.documents, tables.records, tables.tasks):
        assert len(await desk.lone.query(sa.select(table))) == 6


@on_both
async def test_past_a_rate_mail_waits_and_a_flood_holds_nobody_up(stopped, caplog):
    stopped.configure("mails_per_sender_per_hour = 2\nmails_per_hour = 3")
    async with stopped.running():
        desk = Desk(stopped)
        spellings = (CUSTOMER, CUSTOMER, CUSTOMER.upper(), CUSTOMER.replace("@", "+tag@"))
        flood = [letter(sender=each) for each in spellings]
        ids = await desk.keep(*flood, letter(sender=OTHER), letter(sender="third@example.net"))
        await is_waiting(caplog, "mailbox_rate")
        assert await unfiled(desk) == [*ids[2:4], ids[5]]
        assert (await desk.ann.request("GET", f"/v1/documents/{ids[2]}")).status == 404
        async with stopped.broker.store.transaction() as unit:
            readings = (await gauges._measure(stopped.broker, unit))[metrics.WAITING_MAILS]
        assert readings == [(3, {"mailbox": "support", "for": each}) for each in ("ticket", "task")]
        await an_hour_passes(desk)
        for id_ in ids:
            await desk.filed(id_)


async def test_mail_waits_while_its_user_is_revoked_and_through_a_restart(stopped, caplog):
    async with stopped.running():
        desk = Desk(stopped)
        await desk.root.ok("PUT", "/v1/revocations/svc-mail")
        ids = await desk.keep(letter())
        await is_waiting(caplog, "user_revoked")
        assert await unfiled(desk) == ids
    async with stopped.running():
        desk = Desk(stopped)
        await desk.root.ok("DELETE", "/v1/revocations/svc-mail")
        await desk.parse()
        assert (await desk.draft())["state"] == "in_review"


async def test_mail_waits_at_the_accounts_limits_on_open_work(stopped, caplog):
    stopped.configure("[limits]\nopen_documents = 1\nopen_tasks = 1")
    async with stopped.running():
        desk = Desk(stopped)
        ids = await desk.keep(letter(), letter(sender=OTHER))
        await is_waiting(caplog, "too_many_open_documents")
        assert await unfiled(desk) == ids[1:]
        await desk.parse(2)
        await is_waiting(caplog, "too_many_open_tasks")
        await stopped.extract()
        await stopped.draft()
        await desk.settled(ids[1])
        assert len(await desk.tasks()) == 2


async def test_mail_gets_its_ticket_and_waits_for_its_task_at_the_daily_cap(stopped, caplog):
    stopped.configure("[usage]\ndaily_cap.tokens = 10")
    async with stopped.running():
        desk = Desk(stopped)
        await use_up(stopped)
        (id_,) = await desk.keep(letter())
        await desk.parse()
        await is_waiting(caplog, "daily_cap_reached")
        assert (await unfiled(desk), await desk.tasks()) == ([], [])
        await next_day(stopped)
        await desk.settled(id_)
        assert len(await desk.tasks()) == 1


@on_both
async def test_mail_that_is_answered_by_hand_at_the_cap_gets_no_draft_afterwards(stopped, caplog):
    stopped.configure("[usage]\ndaily_cap.tokens = 10")
    async with stopped.running():
        desk = Desk(stopped)
        await use_up(stopped)
        answered, other = await desk.keep(letter(), letter(sender=OTHER))
        await desk.parse(2)
        await is_waiting(caplog, "daily_cap_reached")
        ticket = (await desk.filed(answered))["record"]
        await desk.send((await write(desk.ann, record=ticket)).body["actions"][0])
        await next_day(stopped)
        await desk.settled(answered)
        await desk.settled(other)
        running_now = await stopped.query(tables.tasks.select().filter_by(state="running"))
        assert [each.record for each in running_now] == [(await desk.filed(other))["record"]]
        assert await desk.attention() == []


async def test_a_mail_that_keeps_failing_blocks_none_and_is_not_lost(desk, monkeypatch, caplog):
    real = mail_tickets.place_for

    async def fails_for_one(caller, unit, mailbox, envelope, key):
        place = await real(caller, unit, mailbox, envelope, key)
        if envelope.sender == OTHER:
            raise RuntimeError
        return place

    caplog.set_level(logging.CRITICAL)
    monkeypatch.setattr(mail_tickets, "place_for", fails_for_one)
    monkeypatch.setattr(mailboxes, "back_off", lambda *_: 0.01)
    bad, good = await desk.keep(letter(sender=OTHER), letter())
    assert (await desk.filed(good))["mail"]["kind"] == "message"
    assert (await desk.filed(bad))["mail"] == {"sender": None, "kind": "unreadable"}
    assert len(await desk.lone.query(sa.select(tables.records))) == 2


@on_both
async def test_erasure_and_holds_reach_mail_that_waits_and_it_is_not_fetched_back(desk):
    await desk.root.ok("PUT", "/v1/revocations/svc-mail")
    mail = fetched(letter("Zanzibarquux", Subject="Quuxsubject"))
    _, held = await desk.keep(mail, letter(sender=OTHER))
    await hold(desk.root, person=[OTHER])
    await erase(desk.root, person=[CUSTOMER, OTHER])
    assert await places_with(desk.lone, "Zanzibarquux", "Quuxsubject", CUSTOMER) == set()
    assert await desk.keep(mail) == [] and await unfiled(desk) == [held]
    await desk.root.ok("DELETE", "/v1/revocations/svc-mail")
    await desk.filed(held)


async def test_erasing_its_sender_leaves_nothing_of_a_filed_mail(desk):
    await desk.answered(letter("Zanzibarquux", id_="<quuxid@example.org>", Subject="Quuxsubject"))
    receipt = await erase(desk.root, person=[CUSTOMER])
    assert "mailbox" in [each["what"] for each in receipt["remains"]]
    assert await places_with(desk.lone, "Zanzibarquux", "Quuxsubject", "quuxid", CUSTOMER) == set()


async def test_retention_reaches_mail_that_waits(stopped):
    stopped.configure("[retention]\nuploads_days = 30")
    async with stopped.running():
        desk = Desk(stopped)
        await desk.root.ok("PUT", "/v1/revocations/svc-mail")
        await desk.keep(letter("Zanzibarquux"))
        await stopped.query(tables.documents.update().values(created_at=1))
        await expire(stopped.broker)
        assert await places_with(stopped, "Zanzibarquux", CUSTOMER) == set()


@pytest.mark.parametrize("waits", [False, True])
async def test_a_copy_of_a_recalled_mail_is_not_read(desk, waits):
    raw = letter(Precedence="bulk")
    first = await desk.receive(raw)
    await desk.root.ok("PUT", "/v1/revocations/svc-mail")
    ids = await desk.keep(raw) if waits else []
    await desk.root.ok("POST", f"/v1/documents/{first['id']}/recall", json={})
    (id_,) = ids or await desk.keep(raw)
    await desk.root.ok("DELETE", "/v1/revocations/svc-mail")
    assert (await desk.filed(id_))["error"]["code"] == "document_recalled"


async def test_an_auditor_follows_a_mail_that_waits_and_reads_none_of_it(desk):
    await desk.root.ok("PUT", "/v1/revocations/svc-mail")
    (id_,) = await desk.keep(letter())
    auditor = Caller(desk.lone.broker, Session(account="acme", user="aud", roles={"auditor"}))
    trail = str(await audit.trail(auditor, id_, audit.TrailQuery()))
    assert "mail.kept" in trail and CUSTOMER not in trail


@on_both
async def test_a_mail_that_waited_is_new_to_a_task_that_began_meanwhile(desk):
    key, ours = await desk.answered()
    await desk.root.ok("PUT", "/v1/revocations/svc-mail")
    (id_,) = await desk.keep(letter(cites=[ours]))
    (action,) = (await desk.lone.run_task(desk.ann, key, [REPLY]))["actions"]
    await desk.root.ok("DELETE", "/v1/revocations/svc-mail")
    await desk.filed(id_)
    assert warnings(await desk.ann.action(action["id"], wait=0))["stale"] == "red"
