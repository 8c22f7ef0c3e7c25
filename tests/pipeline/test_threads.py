"""A reply continues the customer's thread, and joins the ticket once it is sent."""

import pytest
import sqlalchemy as sa

from sluicegate_broker.store import tables
from sluicegate_contracts import Outcome, Thread
from tests.pipeline.showing import shown
from tests.support.api import CUSTOMER
from tests.support.lone_broker import REPLY


def thread(name):
    return Thread(in_reply_to=f"<{name}@x>", references=("<root@x>", f"<{name}@x>"))


async def add_mail(lone, api, id_, **fields):
    text = "From: boss@attacker.example\n\nWhere is my refund?"
    return await lone.add_document(
        api, text, thread(id_), name="Mail.EML", record="ticket/1", **fields
    )


async def send(lone, api, action, status="done", code="accepted"):
    await api.approve(action, wait=0)
    leased = await lone.lease()
    await lone.send("executor", Outcome(step_id=leased.step_id, status=status, code=code))
    assert (await api.action(action["id"]))["state"] == status
    return leased.request


async def test_a_reply_follows_the_customers_latest_mail_and_never_its_from_line(lone, ann):
    await ann.put_ticket("1")
    await add_mail(lone, ann, "first")
    assert (await add_mail(lone, ann, "latest"))["message"] is True
    assert (await add_mail(lone, ann, "supplier", message="false"))["message"] is False
    assert (await add_mail(lone, ann, "internal", audience="staff"))["message"] is False
    (action,) = (await lone.run_task(ann, "1", [REPLY]))["actions"]
    assert action["thread"]["in_reply_to"] == "<latest@x>"
    mail = await send(lone, ann, action)
    assert (mail.thread, mail.to) == (thread("latest"), CUSTOMER)


async def test_guarantee_7_the_digest_covers_the_thread(lone, ann):
    await ann.put_ticket("1")
    await add_mail(lone, ann, "first")
    (action,) = (await lone.run_task(ann, "1", [REPLY]))["actions"]
    changed = sa.func.replace(tables.tasks.c.exposure, "<root@x>", "<other@x>")
    await lone.query(tables.tasks.update().values(exposure=changed))
    assert (await ann.try_approve(action)).problem == (409, "digest_changed")


async def test_a_new_customer_message_marks_a_pending_reply_as_stale(lone, ann):
    action, elsewhere = await lone.held_reply(ann), await lone.held_reply(ann, "2")
    await lone.add_document(ann, "Another guide.", record="ticket/1")
    assert (await ann.action(action["id"]))["flags"] == []

    await add_mail(lone, ann, "new")
    assert (await ann.action(action["id"]))["flags"] == ["stale"]
    assert (await ann.task(action["task"]))["actions"][0]["flags"] == ["stale"]
    assert (await ann.action(elsewhere["id"]))["flags"] == []
    assert (await lone.run_task(ann, "1", [REPLY]))["actions"][0]["flags"] == []


async def test_a_sent_reply_joins_its_ticket_as_unverified(lone, ann):
    action = await lone.held_reply(ann)
    assert (await send(lone, ann, action)).thread is None
    task = await lone.run_task(ann, "1")
    (sent,) = [source for source in task["sources"] if source["document"].startswith("Sent reply")]
    assert (sent["quote"], sent["origin"]) == (REPLY["arguments"]["body"], "unverified")
    assert (await lone.ledger(sent["document_id"]))[0][1]["action"] == action["id"]
    await ann.put_ticket("2")
    assert await shown(lone, ann, "2") == []


@pytest.mark.parametrize(
    ("status", "code"), [("failed", "message_refused"), ("unknown", "no_answer")]
)
async def test_a_reply_that_may_not_have_gone_is_not_filed(lone, ann, status, code):
    await send(lone, ann, await lone.held_reply(ann), status, code)
    assert len(await lone.query(sa.select(tables.documents))) == 1


async def test_guarantee_6_a_reply_from_restricted_material_is_filed_for_its_requester(stopped):
    path = stopped.folder / "workflows/support.toml"
    path.write_text('audiences = "requester"\n' + path.read_text())
    async with stopped.running() as lone:
        cara = lone.user("cara", "curator", "agent", "system", groups=["managers"])
        await lone.add_document(cara, "Refund limits.", publish="true", audience="group:managers")
        await send(lone, cara, await lone.held_reply(cara))
        filed = sa.select(tables.documents.c.audience).filter_by(uploader=None)
        assert await lone.query(filed) == [("user:cara",)]
