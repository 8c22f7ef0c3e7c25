"""Pausing and revoking."""

import pytest

from sluicegate_broker.store import tables
from sluicegate_contracts import Lease, Order
from tests.api.shared_broker import cancel
from tests.support.claims import pay, payout, reaches, report
from tests.support.waiting import eventually

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]


@pytest.fixture
def admin(lone):
    return lone.user("adam", "admin")


async def elsewhere_pays(lone):
    """Another account's payout is leased, by when any order that could go has gone."""
    other = lone.user("ann", "agent", "system", account=f"{lone.account}-2")
    action = await payout(lone, other)
    assert (await lone.lease()).action_id == action["id"]


@pytest.mark.parametrize("scope", ["tools/pay_claim", "account", "everything"])
async def test_a_pause_stops_even_an_order_that_is_already_out(lone, ann, admin, scope):
    who = lone.user("olga", "admin", account="ops") if scope == "everything" else admin
    action = await payout(lone, ann)
    order = await lone.next(Order)
    await who.ok("PUT", f"/v1/pauses/{scope}")
    await lone.claim(order)

    async def held_back():
        return [each for each in await lone.orders() if each.id != order.step_id]

    await eventually(held_back)
    if scope != "everything":
        await elsewhere_pays(lone)
    assert [each.sent_at for each in await lone.orders()] == [None]
    assert (await reaches(ann, action, "authorized"))["paused"]
    assert len((await ann.ok("GET", "/v1/pauses"))["items"]) == 1
    assert lone.inbox[Lease].empty()

    assert (await who.ok("DELETE", f"/v1/pauses/{scope}"))["items"] == []
    assert (await lone.lease()).action_id == action["id"]


async def test_a_paused_tool_holds_up_no_other(lone, ann, admin):
    await admin.ok("PUT", "/v1/pauses/tools/pay_claim")
    await payout(lone, ann)
    reply = await ann.approve(await lone.held_reply(ann), wait=0)
    assert (await lone.lease()).action_id == reply["id"]


async def test_who_may_pause_and_revoke(lone, ann, admin):
    for method in ("PUT", "DELETE"):
        for path in ("pauses/account", "pauses/everything", "pauses/tools/x", "revocations/bob"):
            assert (await ann.request(method, f"/v1/{path}")).problem == (403, "role_required")
        reply = await admin.request(method, "/v1/pauses/everything")
        assert reply.problem == (403, "operator_required")
    assert (await ann.request("GET", "/v1/revocations")).problem == (403, "role_required")
    assert (await admin.request("PUT", "/v1/pauses/tools/pay_all")).problem == (404, "unknown_tool")
    assert (await admin.request("PUT", "/v1/revocations/adam")).problem == (422, "own_revocation")
    assert await lone.query(tables.pauses.select()) == []


@pytest.mark.parametrize("user", ["ann", "ravi", "rita"], ids=["requester", "editor", "approver"])
async def test_guarantee_7_revoking_anyone_behind_an_action_voids_it(
    lone, ann, rita, ravi, admin, user
):
    action = (
        await ravi.try_edit(await payout(lone, ann, assessed_amount="900.00"), amount="400")
    ).body
    await rita.approve(action, wait=0)
    order = await lone.next(Order)
    await admin.ok("PUT", f"/v1/revocations/{user}")
    await admin.ok("DELETE", f"/v1/revocations/{user}")
    await lone.claim(order)
    await elsewhere_pays(lone)
    await reaches(ann, action, "superseded", "user_revoked")


async def test_guarantee_7_the_revocation_list_is_read_again_at_the_lease(lone, ann, rita):
    action = await payout(lone, ann, assessed_amount="900.00")
    await rita.approve(action, wait=0)
    # As after a revocation that raced with the approval.
    revoked = tables.revocations.insert().values(account=lone.account, user_id="rita", created_at=0)
    await lone.query(revoked)
    await lone.claim(await lone.next(Order))
    await reaches(ann, action, "superseded", "user_revoked")
    assert lone.inbox[Lease].empty()


async def test_guarantee_7_nothing_is_tried_again_on_a_revoked_approval(lone, ann, rita, admin):
    action = await payout(lone, ann, assessed_amount="900.00")
    await rita.approve(action, wait=0)
    leased = await lone.lease()
    await admin.ok("PUT", "/v1/revocations/rita")
    await report(lone, leased, "failed", "rate_limited", retryable=True)
    await reaches(ann, action, "failed", "user_revoked")
    assert await lone.orders() == []


async def test_a_revoked_users_running_task_makes_no_action(lone, ann, admin):
    await ann.put_claim("1")
    task = await ann.start("1", "Pay it.", workflow="claims")
    await lone.extract()
    await admin.ok("PUT", "/v1/revocations/ann")
    await lone.draft(pay())
    task = await admin.task(task["id"])
    assert (task["error"]["code"], task["actions"]) == ("user_revoked", [])


async def test_a_paused_payout_can_be_cancelled_and_frees_its_budget(lone, ann, admin):
    await admin.ok("PUT", "/v1/pauses/account")
    action = await payout(lone, ann)
    assert (await cancel(lone.user("col", "agent"), action)).problem == (403, "not_permitted")
    view = (await cancel(admin, action, reason="Suspect.")).body
    assert (view["state"], view["cause"]["detail"]) == ("rejected", "Cancelled by adam. Suspect.")
    await admin.ok("DELETE", "/v1/pauses/account")
    await lone.claim(await lone.next(Order))
    again = await payout(lone, ann)
    assert again["reasons"] == ["refused_before"]
    await lone.user("rita", "reviewer").approve(again, wait=0)
    assert (await lone.lease()).action_id == again["id"]
    assert (await cancel(admin, again)).problem == (409, "not_authorized")


async def test_a_revoked_user_is_refused_in_their_own_account_only(lone, admin):
    name = "sso|eve/1@example.com"
    eve = lone.user(name, "agent", "admin")
    listed = await admin.ok("PUT", "/v1/revocations/sso%7Ceve%2F1@example.com")
    assert [each["user"] for each in listed["items"]] == [name]
    for method, path in (("GET", "/v1/tasks"), ("DELETE", f"/v1/revocations/{name}")):
        assert (await eve.request(method, path)).problem == (403, "user_revoked")
    await lone.user(name, "agent", account=f"{lone.account}-2").ok("GET", "/v1/tasks")
    assert "eve" not in str(await lone.rows(tables.ledger))
