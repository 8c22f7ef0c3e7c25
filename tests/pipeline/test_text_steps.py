"""Text work runs outside any transaction, so much can happen between a read and its write."""

import asyncio

import pytest
import sqlalchemy as sa

from sluicegate_broker.store import tables
from sluicegate_broker.text.pool import Pool
from sluicegate_contracts import DeadLetter, DraftRequest, ExtractRequest
from tests.audit.scenes import recall
from tests.erasure.erasing import erase, places_with
from tests.support.claims import pay, payout, standing
from tests.support.lone_broker import REPLY
from tests.support.waiting import eventually

SECRET = "zebrafinch"


class Stall:
    """Once armed, the text work of the account `acme` stands still until it is released."""

    def __init__(self):
        self.armed = False
        self.reached, self.released = asyncio.Event(), asyncio.Event()

    async def __aenter__(self):
        await asyncio.wait_for(self.reached.wait(), 30)

    async def __aexit__(self, *_):
        self.released.set()


@pytest.fixture
def stall(monkeypatch):
    stall, ask = Stall(), Pool.ask

    async def stalling(pool, account, *more, **named):
        if stall.armed and account == "acme":
            stall.reached.set()
            await stall.released.wait()
        return await ask(pool, account, *more, **named)

    monkeypatch.setattr(Pool, "ask", stalling)
    return stall


@pytest.fixture
def root(lone):
    return lone.user("root", "admin", "curator", "auditor")


@pytest.mark.parametrize("how", ["erase", "recall"])
async def test_a_document_withdrawn_while_it_is_masked_reaches_no_model(
    lone, ann, root, stall, how
):
    await ann.put_ticket("1")
    await lone.add_document(ann, "Refunds take five days.", record="ticket/1")
    document = await lone.add_document(ann, f"The word is {SECRET}.", record="ticket/1")
    stall.armed = True
    task = await ann.start("1")
    async with stall:
        await (erase(root, document=document["id"]) if how == "erase" else recall(root, document))
    request = await lone.next(ExtractRequest)
    assert [passage.text for passage in request.passages] == ["Refunds take five days."]
    assert len((await ann.task(task["id"], wait=0))["documents"]) == 1
    if how == "erase":
        assert await places_with(lone, SECRET) <= {"file"}


async def test_a_draft_whose_document_is_erased_during_its_check_is_not_stored(
    lone, ann, root, stall
):
    await ann.put_ticket("1")
    document = await lone.add_document(ann, f"The word is {SECRET}.", record="ticket/1")
    task = await ann.start("1")
    await lone.extract()
    await eventually(lambda: not lone.inbox[DraftRequest].empty())
    stall.armed = True
    await lone.draft({"name": "send_reply", "arguments": {"body": SECRET}}, text=SECRET)
    async with stall:
        await erase(root, document=document["id"])
        await eventually(lambda: lone.broker.late_steps)
    await eventually(lambda: not lone.broker.late_steps)
    view = await ann.task(task["id"])
    assert (view["state"], view["error"]["code"], view["actions"]) == ("failed", "erased", [])
    assert await places_with(lone, SECRET) <= {"file"}
    assert lone.inbox[DeadLetter].empty()


async def test_a_slow_draft_holds_no_lock_and_no_other_accounts_task(lone, ann, stall):
    held = await payout(lone, ann, "held", assessed_amount="900.00")
    await ann.put_claim("1")
    slow = await ann.start("1", "Pay it.", workflow="claims")
    await lone.extract()
    await eventually(lambda: not lone.inbox[DraftRequest].empty())
    stall.armed = True
    await lone.draft(pay())
    async with stall:
        other = await payout(lone, lone.user("bob", "agent", "system", account="other"))
        assert standing(other) == ("authorized", "permitted")
        assert (await lone.user("rita", "reviewer").try_approve(held)).body["state"] == "authorized"
        assert (await ann.task(slow["id"], wait=0))["state"] == "running"
    assert standing((await ann.task(slow["id"]))["actions"][0]) == ("authorized", "permitted")


async def test_guarantee_7_an_action_rejected_while_its_edit_is_checked_stays_so(lone, ann, stall):
    await ann.put_ticket("1")
    (action,) = (await lone.run_task(ann, "1", [REPLY]))["actions"]
    stall.armed = True
    editing = asyncio.create_task(ann.try_edit(action, body="Within a week."))
    async with stall:
        await ann.ok("POST", f"/v1/actions/{action['id']}/reject", json={})
    assert (await editing).problem == (409, "not_in_review")
    assert await lone.query(sa.select(tables.actions.c.state)) == [("rejected",)]
