"""A source that waits holds back its records' changes, so nothing is paid on those records."""

import json
import time

import pytest

from sluicegate_broker.app import source_backlog
from sluicegate_broker.store import source_waits, tables
from sluicegate_contracts import Lease, MessageAccepted, MessageRefused, Order, TaskChanged
from tests.pipeline.test_reconfiguration import rewrite
from tests.reload.asking import reload
from tests.sources.company import CLAIM, CLAIMS, frame, on_sqlite, ticket
from tests.support import claims
from tests.support.waiting import eventually
from tests.usage.spending import use_up

TOPIC, NEW_PAYEE = "core.claims", "DE89370400440532013000"
CORE = CLAIMS.format(account="acme")


def claim(event, number, **more):
    return json.loads(CLAIM) | {"event": event, "number": number, "amount": "420.00"} | more


async def ordered_payout(lone, company):
    """Of claim 7, which the source has pushed. No executor has claimed it yet."""
    await company.send(claim("c-1", 7), topic=TOPIC)
    await lone.extract()
    await lone.draft()
    await company.told(TaskChanged, state="completed")
    await claims.propose(lone, lone.user("ann", "agent"), claims.pay(), claim="7")
    order = await lone.next(Order)
    return {"id": order.action_id}, order


async def change_behind_a_task(company):
    changed = claim("c-3", 7, changed="2030-02-01T09:30:00Z", payee=NEW_PAYEE)
    await company.send(claim("c-2", 8), changed, topic=TOPIC)


async def held_until(lone):
    async with lone.broker.store.transaction() as unit:
        return (await source_waits.until(unit, [("acme", TOPIC)])).get(("acme", TOPIC), 0)


@on_sqlite
async def test_at_the_daily_cap_a_change_still_reaches_its_record(stopped, company):
    stopped.configure(f"{CORE}\n[usage]\ndaily_cap.tokens = 100_000")
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent")
        payout, order = await ordered_payout(lone, company)
        await use_up(lone)
        await change_behind_a_task(company)
        waiting = (await company.told(MessageAccepted, 3))[1].task_id
        await lone.claim(order)
        await claims.reaches(ann, payout, "superseded", "record_changed")
        task = await ann.ok("GET", f"/v1/tasks/{waiting}")
        assert (task["state"], task["error"]["code"]) == ("running", "daily_cap_reached")
        assert lone.inbox[Lease].empty()


@pytest.mark.parametrize("cause", ["too_many_open_tasks", "user_revoked"])
async def test_nothing_is_paid_while_a_change_may_be_waiting(stopped, company, cause, caplog):
    stopped.configure(f"{CORE}\n[limits]\nopen_tasks = 1")
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent", "admin")
        payout, order = await ordered_payout(lone, company)
        blocking = await ann.start()
        if cause == "user_revoked":
            await ann.ok("PUT", "/v1/revocations/svc-core")
        await change_behind_a_task(company)
        await eventually(lambda: f"cause={cause}" in caplog.text)
        await lone.claim(order)
        await claims.reaches(ann, payout, "authorized", "awaits_source")

        await ann.request("DELETE", "/v1/revocations/svc-core")
        await ann.ok("POST", f"/v1/tasks/{blocking['id']}/cancel", json={})
        second = (await company.told(MessageAccepted, 2))[1].task_id
        await ann.ok("POST", f"/v1/tasks/{second}/cancel", json={})
        await claims.reaches(ann, payout, "superseded", "record_changed")
        assert lone.inbox[Lease].empty()


@on_sqlite
async def test_the_hold_lasts_through_the_backlog_and_then_ends(stopped, company, monkeypatch):
    monkeypatch.setattr(source_backlog, "_BETWEEN_BATCHES_SECONDS", 0)
    stopped.configure(CORE)
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent", "admin")
        payout, order = await ordered_payout(lone, company)
        await ann.ok("PUT", "/v1/revocations/svc-core")
        (first,) = await company.send(claim("c-2", 8), topic=TOPIC)
        await eventually(lambda: held_until(lone))
        await lone.claim(order)
        await claims.reaches(ann, payout, "authorized", "awaits_source")
        await ann.ok("DELETE", "/v1/revocations/svc-core")
        await company.told(MessageAccepted, 2)
        assert (ended := await held_until(lone)) < time.time()

        await company.send(claim("c-3", 9), topic=TOPIC)
        await company.told(MessageAccepted, 3)
        assert await held_until(lone) == ended
        await company.deliver(frame(claim("c-4", 10), TOPIC, timestamp=first.timestamp))
        await company.told(MessageAccepted, 4)
        assert ended < await held_until(lone) < time.time()
        await claims.lease_now(lone, payout)


@on_sqlite
async def test_other_kinds_of_record_and_approved_replies_go_on(lone, company, caplog):
    ann = lone.user("ann", "agent", "system", "admin")
    reply = await lone.held_reply(ann)
    await ann.ok("PUT", "/v1/revocations/svc-helpdesk")
    await company.send(ticket())
    await eventually(lambda: "cause=user_revoked" in caplog.text)
    await lone.user("bob", "reviewer").approve(reply, wait=0)
    assert (await lone.lease()).action_id == reply["id"]
    payout = await claims.payout(lone, ann)
    assert (await lone.lease()).action_id == payout["id"]


@on_sqlite
async def test_a_reload_during_a_wait_does_not_take_what_was_refused(stopped, company, caplog):
    """Its sender has been told, and may have sent it again under another id."""
    stopped.configure("[limits]\nopen_tasks = 1\nfile_bytes = 1024")
    async with stopped.running() as lone:
        await lone.user("ann", "agent").start()
        await company.send(ticket("a", id=1, body="x" * 2_000), ticket("b", id=2))
        await company.told(MessageRefused)
        await eventually(lambda: "cause=too_many_open_tasks" in caplog.text)
        rewrite(lone, "sluicegate.toml", "open_tasks = 1\nfile_bytes = 1024", "")
        await reload(lone)
        await company.told(MessageAccepted)
        assert [row.key for row in await lone.query(tables.records.select())] == ["ticket/2"]
        assert len(company.events(MessageRefused)) == 1
