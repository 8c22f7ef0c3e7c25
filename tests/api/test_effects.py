"""Retries, doubt, status checks and settling: delivery rules 5 to 8."""

import time

import pytest

from sluicegate_broker.store import tables
from sluicegate_contracts import Lease, Order, Outcome
from tests.api.shared_broker import cancel
from tests.support.claims import (
    backdate,
    key,
    lease_now,
    pay,
    payout,
    propose,
    reaches,
    report,
    standing,
)

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]
OVER = ("denied", "budget_exceeded")


async def in_doubt(lone, api, workflow="claims"):
    """An idempotent payout whose first attempt went unanswered, and that waits for a second."""
    action = await payout(lone, api, workflow=workflow)
    first = await lone.lease()
    await backdate(lone, action, "due_at")
    await reaches(api, action, "authorized", "no_outcome")
    return action, first


async def being_checked(lone, api):
    """A payout that is unknown, and the lease of its status check."""
    action, _ = await in_doubt(lone, api)
    await report(lone, await lease_now(lone, action), "failed", "request_refused")
    await reaches(api, action, "unknown")
    (row,) = await lone.rows(tables.actions)
    assert row.due_at == row.quiet_at > time.time() + 30
    await make_check_due(lone, action)
    return action, await lone.lease()


async def make_check_due(lone, action):
    await lone.query(
        tables.actions.update().filter_by(id=action["id"]).values(quiet_at=time.time())
    )
    await backdate(lone, action, "due_at")


async def another_payout(lone, api, workflow="claims"):
    return standing((await propose(lone, api, pay(), workflow=workflow))[0])


async def test_guarantee_8_every_attempt_has_the_same_key_and_request(lone, ann):
    action, first = await in_doubt(lone, ann)
    second = await lease_now(lone, action)
    await report(lone, second, "unknown", "server_error", retryable=True, retry_after_seconds=900)
    await reaches(ann, action, "authorized", "server_error")
    (order,) = await lone.orders()
    assert order.due_at - order.created_at == pytest.approx(900)
    third = await lease_now(lone, action)
    assert first.request == second.request == third.request
    assert key(first) == action["idempotency_key"]


async def test_the_key_of_a_once_per_record_tool_is_the_records_own(lone, ann):
    first = await payout(lone, ann, "1", status="closed")
    again = await payout(lone, ann, "1", status="closed")
    other = await payout(lone, ann, "2", status="closed")
    assert first["idempotency_key"] == again["idempotency_key"] != other["idempotency_key"]
    parts = await propose(lone, ann, pay(), pay(), workflow="in_parts")
    assert len({each["idempotency_key"] for each in [first, *parts]}) == 3


async def test_a_late_success_counts_and_a_late_failure_does_not(lone, ann):
    action, first = await in_doubt(lone, ann)
    second = await lease_now(lone, action)
    await backdate(lone, action, "due_at")
    await reaches(ann, action, "authorized")
    await lease_now(lone, action)
    await lone.send(
        "executor",
        Outcome(step_id=second.step_id, status="failed", code="request_refused"),
        Outcome(step_id=first.step_id, status="done", code="accepted"),
    )
    await reaches(ann, action, "done")
    assert "action.unknown" not in dict(await lone.ledger(action["id"]))


@pytest.mark.parametrize("why", ["request_refused", "expired", "record_changed", "key_forgotten"])
async def test_guarantee_8_giving_up_after_doubt_is_unknown_and_keeps_the_budget(lone, ann, why):
    action, _ = await in_doubt(lone, ann, "in_parts")
    if why == "request_refused":
        await report(lone, await lease_now(lone, action), "failed", why)
    elif why == "expired":
        await backdate(lone, action, "expires_at", "due_at")
    elif why == "record_changed":
        await ann.put_claim("1", status="closed")
    else:
        await backdate(lone, action, "doubted_at")
        await lone.claim(await lone.next(Order))
    await reaches(ann, action, "unknown", why)
    assert (await lone.rows(tables.actions))[0].reserved_at
    assert lone.inbox[Lease].empty()


async def test_guarantee_8_without_idempotency_only_a_failure_before_the_send_is_retried(lone, ann):
    action = await payout(lone, ann, workflow="by_cheque")
    await report(lone, await lone.lease(), "failed", "connection_failed", retryable=True)
    await reaches(ann, action, "authorized", "connection_failed")
    second = await lease_now(lone, action)
    assert key(second) is None
    await report(lone, second, "unknown", "server_error", retryable=True)
    assert (await reaches(ann, action, "unknown"))["attempts"] == 2
    assert await lone.orders() == []
    assert await another_payout(lone, ann, "by_cheque") == OVER


async def test_a_payout_that_was_certainly_not_sent_frees_its_budget(lone, ann):
    action = await payout(lone, ann)
    await report(lone, await lone.lease(), "failed", "request_refused", receipt="422 No such payee")
    assert "No such payee" in (await reaches(ann, action, "failed"))["cause"]["detail"]
    assert await another_payout(lone, ann) == ("authorized", "permitted")


async def test_a_status_check_only_reads_and_is_repeated_until_it_knows(lone, ann):
    action, check = await being_checked(lone, ann)
    assert (check.request.method, check.request.body) == ("GET", b"")
    assert check.request.url.endswith(f"/requests/{action['idempotency_key']}")
    await report(lone, check, "unknown", "server_error", http_status=503)
    await reaches(ann, action, "unknown", "status_unclear")
    await make_check_due(lone, action)
    await report(lone, await lone.lease(), http_status=200, reference="pay_9")
    assert (await reaches(ann, action, "done", "status_check"))["reference"] == "pay_9"


async def test_a_status_check_that_finds_nothing_frees_the_budget(lone, ann):
    action, check = await being_checked(lone, ann)
    assert await another_payout(lone, ann) == OVER
    await report(lone, check, "failed", "request_refused", http_status=404)
    await reaches(ann, action, "failed", "status_check")
    assert await another_payout(lone, ann) == ("authorized", "permitted")


@pytest.mark.parametrize("change", [{"revision": "another server"}, {"quiet_at": 1e12}], ids=str)
async def test_no_status_check_asks_another_server_or_too_early(lone, ann, change):
    action, _ = await being_checked(lone, ann)
    await lone.query(tables.actions.update().filter_by(id=action["id"]).values(change))
    await backdate(lone, action, "due_at")
    await lone.claim(await lone.next(Order))
    other = await payout(lone, ann, "2")
    assert (await lone.lease()).action_id == other["id"]


async def test_a_reviewer_settles_as_not_sent_only_once_nothing_can_be_sending(lone, ann, rita):
    action = await payout(lone, ann, workflow="by_cheque")
    leased = await lone.lease()
    assert (await rita.try_settle(action, "done")).problem == (409, "not_unknown")
    await backdate(lone, action, "due_at")
    await reaches(ann, action, "unknown")
    assert (await ann.try_settle(action, "not_sent")).problem == (403, "not_permitted")
    assert (await rita.try_settle(action, "not_sent")).problem == (409, "too_early")
    await backdate(lone, action, "quiet_at")
    cause = (await rita.try_settle(action, "not_sent")).body["cause"]
    assert cause["detail"] == "Settled as not sent by rita. I asked the bank."

    await report(lone, leased)
    await reaches(ann, action, "done")
    assert await another_payout(lone, ann, "by_cheque") == OVER


async def test_a_reviewer_settles_as_done_at_any_time(lone, ann, rita):
    action = await payout(lone, ann, workflow="by_cheque")
    await report(lone, await lone.lease(), "unknown", "no_answer")
    await reaches(ann, action, "unknown")
    view = (await rita.try_settle(action, "done", reference="cheque 12")).body
    assert (view["state"], view["reference"]) == ("done", "cheque 12")


async def test_a_value_with_no_safe_encoding_for_its_place_fails_unsent(lone, ann):
    action = await payout(lone, ann, workflow="by_cheque", payee_account="Müller")
    await lone.claim(await lone.next(Order))
    await reaches(ann, action, "failed", "invalid_request")
    assert lone.inbox[Lease].empty()


async def test_guarantee_8_a_404_for_a_key_that_may_be_forgotten_proves_nothing(lone, ann):
    action, check = await being_checked(lone, ann)
    await backdate(lone, action, "doubted_at")
    await report(lone, check, "failed", "request_refused", http_status=404)
    await reaches(ann, action, "unknown", "key_forgotten")
    assert await another_payout(lone, ann) == OVER


async def test_guarantee_8_a_late_success_stops_the_payout_that_took_its_place(lone, ann, rita):
    first = await payout(lone, ann, workflow="by_cheque")
    leased = await lone.lease()
    await backdate(lone, first, "due_at", "quiet_at")
    await reaches(ann, first, "unknown")
    await rita.try_settle(first, "not_sent")
    second = await payout(lone, ann, workflow="by_cheque")
    order = await lone.next(Order)
    await report(lone, leased)
    await reaches(ann, first, "done")
    await lone.claim(order)
    await reaches(ann, second, "superseded", "budget_exceeded")
    assert lone.inbox[Lease].empty()


async def test_cancelling_after_a_doubtful_attempt_gives_unknown(lone, ann):
    action, _ = await in_doubt(lone, ann)
    assert (await cancel(ann, action)).body["state"] == "unknown"
