"""The broker's half of order, claim and lease."""

import asyncio

import pytest
import sqlalchemy as sa

from sluicegate_broker.store import tables
from sluicegate_contracts import Claim, DeadLetter, Lease, Order, Outcome
from tests.support.api import CUSTOMER, GUIDE, SUBJECT
from tests.support.lone_broker import REPLY
from tests.support.waiting import eventually


def outcome(leased, status, code, **more):
    return Outcome(step_id=leased.step_id, status=status, code=code, **more)


async def approved(lone, api, ticket="1"):
    action = await lone.held_reply(api, ticket)
    await api.approve(action, wait=0)
    return action


async def state_of(api, action, state):
    async def reached():
        view = await api.action(action["id"], wait=0)
        return view if view["state"] == state else None

    return await eventually(reached)


async def make_overdue(lone, table, **where):
    await lone.query(table.update().filter_by(**where).values(due_at=0))


async def settle(lone, api):
    """Take another action to its end, after which all earlier messages have been handled."""
    action = await approved(lone, api, "settling")
    leased = await lone.lease()
    assert leased.action_id == action["id"]
    await lone.send("executor", outcome(leased, "done", "accepted"))
    await state_of(api, action, "done")


async def test_guarantee_5_nothing_is_ordered_before_approval(lone, ann):
    action = await lone.held_reply(ann)
    assert action["state"] == "in_review"
    assert await lone.query(sa.select(tables.steps)) == []
    await ann.approve(action, wait=0)
    assert (await lone.next(Order)).action_id == action["id"]


async def test_the_lease_holds_exactly_what_was_approved(lone, ann):
    await ann.put_ticket("1")
    guide = await lone.add_document(ann, record="ticket/1")
    proposal = REPLY | {"arguments": REPLY["arguments"] | {"attachments": [guide["id"]]}}
    (action,) = (await lone.run_task(ann, "1", [proposal]))["actions"]
    await ann.approve(action, wait=0)

    leased = await lone.lease()
    mail = leased.request
    assert (mail.to, mail.subject, mail.body) == (CUSTOMER, SUBJECT, REPLY["arguments"]["body"])
    assert [(a.name, a.content) for a in mail.attachments] == [("guide.txt", GUIDE.encode())]
    assert mail.message_id == f"<{action['id']}@example.com>"
    assert [(d.id, d.origin) for d in leased.documents] == [(guide["id"], "unverified")]


async def test_guarantee_8_one_claim_wins_each_attempt(lone, ann):
    action = await approved(lone, ann)
    order = await lone.next(Order)
    keys = await asyncio.gather(*(lone.claim(order) for _ in range(5)))
    leased = (await lone.next(Lease)).open(keys[0])
    await lone.claim(order)
    await lone.send("executor", outcome(leased, "done", "accepted"))
    await state_of(ann, action, "done")
    await lone.claim(order)
    await settle(lone, ann)
    assert lone.inbox[Lease].empty()


async def test_guarantee_9_the_ledger_has_the_decision_before_any_lease(lone, ann):
    action = await approved(lone, ann)
    await lone.lease()
    rows = await lone.ledger(action["id"])
    assert [event for event, _ in rows] == [
        "action.decided",
        "action.authorized",
        "action.executing",
    ]
    assert rows[0][1]["documents"] == {action["documents"][0]["id"]: "unverified"}
    assert {detail["digest"] for _, detail in rows} == {action["digest"]}


async def test_guarantee_9_without_its_ledger_row_an_approval_has_no_effect(lone, ann):
    action = await lone.held_reply(ann)
    await lone.query(sa.text("ALTER TABLE ledger RENAME TO ledger_away"))
    assert (await ann.try_approve(action)).status == 503
    await lone.query(sa.text("ALTER TABLE ledger_away RENAME TO ledger"))
    assert (await ann.action(action["id"], wait=0))["state"] == "in_review"
    assert await lone.query(sa.select(tables.steps)) == []


async def test_an_unclaimed_order_is_sent_again_with_a_longer_deadline(lone, ann):
    await approved(lone, ann)
    first = await lone.next(Order)
    await make_overdue(lone, tables.steps, stage="order")
    second = await lone.next(Order)
    assert second.step_id == first.step_id
    assert (second.not_after - first.not_after).total_seconds() >= 10


async def test_a_claim_whose_key_is_gone_gets_no_lease(lone, ann):
    await approved(lone, ann)
    order = await lone.next(Order)
    await lone.claim(order, held_seconds=-1)
    key = await lone.claim(order)
    assert (await lone.next(Lease)).open(key).action_id == order.action_id


async def test_a_claim_with_an_unusable_key_is_dead_lettered_and_spoils_no_other(lone, ann):
    await approved(lone, ann)
    order = await lone.next(Order)
    zero = Claim(step_id=order.step_id, public_key=bytes(32), key_held_until=order.not_after)
    await lone.send("executor", zero)
    key = await lone.claim(order)
    assert (await lone.next(DeadLetter)).cause == "unprocessable"
    assert (await lone.next(Lease)).open(key).action_id == order.action_id


@pytest.mark.parametrize(("status", "code"), [("done", "accepted"), ("failed", "lease_expired")])
async def test_silence_means_unknown_until_the_executor_reports(lone, ann, status, code):
    action = await approved(lone, ann)
    leased = await lone.lease()
    await make_overdue(lone, tables.actions, id=action["id"])
    assert (await state_of(ann, action, "unknown"))["cause"]["code"] == "no_outcome"
    await lone.send("executor", outcome(leased, status, code, retryable=True))
    await state_of(ann, action, status)
    assert await lone.query(sa.select(tables.steps).filter_by(stage="order")) == []


async def test_guarantee_8_an_unknown_outcome_is_never_retried(lone, ann):
    action = await approved(lone, ann)
    leased = await lone.lease()
    await lone.send("executor", outcome(leased, "unknown", "no_answer", retryable=True))
    await state_of(ann, action, "unknown")
    await lone.send("executor", outcome(leased, "failed", "connection_failed", retryable=True))
    await settle(lone, ann)
    assert (await ann.action(action["id"]))["state"] == "unknown"
    assert lone.inbox[Order].empty()


async def test_a_failure_before_the_send_is_retried_and_counts_only_for_its_attempt(lone, ann):
    action = await approved(lone, ann)
    first = await lone.lease()
    failure = outcome(first, "failed", "connection_failed", retryable=True)
    await lone.send("executor", failure)
    await state_of(ann, action, "authorized")
    await make_overdue(lone, tables.steps, stage="order")
    second = await lone.lease()
    assert second.request.message_id == first.request.message_id
    await lone.send("executor", failure, outcome(second, "done", "accepted"))
    await state_of(ann, action, "done")
    assert await lone.query(sa.select(tables.steps).filter_by(stage="order")) == []


async def test_retries_of_a_send_are_capped(stopped):
    stopped.configure("[delivery]\nattempts = 1")
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent", "system")
        action = await approved(lone, ann)
        leased = await lone.lease()
        await lone.send("executor", outcome(leased, "failed", "connection_failed", retryable=True))
        assert (await state_of(ann, action, "failed"))["cause"]["code"] == "connection_failed"


async def test_guarantee_7_a_record_that_changes_after_approval_gets_no_lease(lone, ann):
    action = await approved(lone, ann)
    order = await lone.next(Order)
    await ann.put_ticket("1", customer_email="new@example.com")
    await lone.claim(order)
    assert (await state_of(ann, action, "superseded"))["cause"]["code"] == "record_changed"
    assert lone.inbox[Lease].empty()


async def test_an_approval_that_has_expired_gets_no_lease(lone, ann):
    action = await approved(lone, ann)
    await lone.query(tables.actions.update().values(expires_at=1))
    await lone.claim(await lone.next(Order))
    await state_of(ann, action, "expired")
    assert lone.inbox[Lease].empty()


@pytest.mark.parametrize(
    ("file", "old", "new", "code"),
    [
        ("sluicegate.toml", '"support@example.com"', '"other@example.com"', "digest_changed"),
        ("sluicegate.toml", 'accounts = ["*"]', 'accounts = ["other"]', "tool_withdrawn"),
        ("policy.cedar", '"support"', '"claims"', "no_longer_permitted"),
    ],
)
async def test_the_configuration_is_checked_again_at_the_lease(stopped, file, old, new, code):
    async with stopped.running() as lone:
        action = await approved(lone, lone.user("ann", "agent", "system"))
        order = await lone.next(Order)
    path = stopped.folder / file
    path.write_text(path.read_text().replace(old, new))
    async with stopped.running() as lone:
        await lone.claim(order)
        view = await state_of(lone.user("ann", "agent"), action, "superseded")
    assert view["cause"]["code"] == code
    assert lone.inbox[Lease].empty()


async def test_an_approval_survives_a_restart(stopped):
    async with stopped.running() as lone:
        action = await approved(lone, lone.user("ann", "agent", "system"))
    async with stopped.running() as lone:
        assert (await lone.lease()).action_id == action["id"]


async def test_trusted_state_and_a_permit_let_an_action_run_unreviewed(stopped):
    path = stopped.folder / "workflows/support.toml"
    text = path.read_text().replace('review = "always"', 'review = "by_policy"')
    text = text.replace('source = "text"', 'source = "text", unreviewed = true')
    path.write_text(text.replace('visible_fields = ["subject"]', ""))
    permit = 'permit (principal, action == Action::"run_unreviewed", resource);'
    stopped.configure(permit, "policy.cedar")
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent", "system", "curator")
        await ann.put_ticket("1")
        await lone.add_document(ann, publish="true", audience="public")
        (clean,) = (await lone.run_task(ann, "1", [REPLY], instruction="refunds"))["actions"]
        assert (await lone.lease()).action_id == clean["id"]

        await lone.add_document(ann, record="ticket/1")
        (tainted,) = (await lone.run_task(ann, "1", [REPLY], instruction="refunds"))["actions"]
        assert (tainted["state"], tainted["reasons"]) == ("in_review", ["origin_not_listed"])
