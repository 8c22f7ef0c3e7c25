"""What a reviewer is told of a waiting invoice, by what is reserved at that moment."""

import asyncio

import pytest

from tests.api.test_invoice_limits import INVOICES, SPACED, bill, billed, order, red, sent
from tests.erasure.erasing import erase
from tests.support.browser import signed_in
from tests.support.claims import body, standing

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]


async def waiting(lone, api, number, amount):
    """Held for no reason but that a person has edited it."""
    (over,) = await billed(lone, api, bill(number, "1500.00"))
    reply = await api.try_edit(over, **bill(number, amount)["arguments"])
    assert standing(reply.body) == ("in_review", "edited"), reply.body
    return reply.body


async def two_waiting(lone, api, first, second):
    await order(lone, api, f"{INVOICES} Or 1500.00 EUR.")
    return await waiting(lone, api, *first), await waiting(lone, api, *second)


async def test_of_two_invoices_that_each_fit_the_second_reviewer_is_stopped(lone, ann, rita, ravi):
    one, other = await two_waiting(lone, ann, ("INV-1", "600.00"), ("INV-2", "500.00"))
    assert red(one) == red(other) == {}
    assert [(e["so_far"], e["with_this"], e["over"]) for e in other["limits"]] == [
        ("0.00", "500.00", False)
    ]
    replies = await asyncio.gather(rita.try_approve(one), ravi.try_approve(other))
    assert sorted(each.problem for each in replies) == [
        (200, None),
        (409, "warnings_not_acknowledged"),
    ]
    left = await ravi.action((other if replies[0].status == 200 else one)["id"], wait=0)
    assert list(red(left)) == ["over_limit"] and "1100.00 EUR" in red(left)["over_limit"]
    (limit,) = left["limits"]
    assert (limit["amount"], limit["with_this"], limit["over"]) == ("1000.00", "1100.00", True)
    listed = (await ravi.ok("GET", "/v1/actions?state=in_review"))["items"]
    in_task = (await ann.task(left["task"], wait=0))["actions"][-1:]
    assert [red(each) for each in listed + in_task] == [red(left)] * 2
    queue = await (await signed_in(lone, "ravi", "reviewer")).get("/review")
    assert "The total passes a limit" in queue.text
    assert (await ravi.try_approve(left)).status == 200


@pytest.mark.parametrize(("amount", "codes"), [("500.00", []), ("400.00", ["repeated_action"])])
async def test_a_second_invoice_is_a_repeat_only_with_the_same_amount(
    lone, ann, rita, amount, codes
):
    one, other = await two_waiting(lone, ann, ("INV-1", "400.00"), ("INV-2", amount))
    await rita.try_approve(one)
    await sent(lone, ann, one)
    other = await rita.action(other["id"], wait=0)
    assert list(red(other)) == codes
    assert list(red((await rita.try_approve(other)).body)) == codes


async def test_an_invoice_that_has_since_been_paid_says_so_before_the_click(lone, ann, rita):
    one, other = await two_waiting(lone, ann, ("INV-1", "400.00"), ("inv/1", "500.00"))
    assert red((await rita.try_approve(one)).body) == {}
    found = red(await rita.action(other["id"], wait=0))
    assert list(found) == ["budget_exceeded", "repeated_action"]
    assert "once on one record for each number" in found["budget_exceeded"]
    page = await (await signed_in(lone, "rita", "reviewer")).get(f"/actions/{other['id']}")
    assert "It can no longer be approved" in page.text and "Approve and pay" not in page.text


async def test_an_earlier_number_that_is_erased_is_red(lone, ann, bob):
    document = await order(lone, ann)
    (paid,) = await billed(lone, ann, bill())
    await sent(lone, ann, paid)
    await erase(bob, document=document["id"])
    console = await signed_in(lone, "bob", "agent", "auditor")
    own = (f"/actions/{paid['id']}", f"/tasks/{paid['task']}")
    for path in (*own, *(f"/audit{each}" for each in own), "/records/purchase_order/1"):
        page = await console.get(path)
        assert page.status == 200 and b"INV-1" not in page.body, path
    await order(lone, ann, f"{INVOICES} Again.")
    (action,) = await billed(lone, ann, bill("INV-2", "400.00"))
    assert "no longer shows its number" in red(action)["earlier_value_erased"]
    assert [each.partition(":")[0] for each in action["remedies"]] == ["earlier_value_erased"]


async def test_cells_that_may_be_misread_share_one_warning(lone, ann):
    await order(lone, ann, "INV-1: bolts 100.00 EUR, nuts 200.00 USD, oil 300.00 USD. 600.00 EUR")
    proposal = bill()
    proposal["arguments"]["lines"] = [{"amount": f"{n}00.00"} for n in (1, 2, 3)]
    (action,) = await billed(lone, ann, proposal)
    (warning,) = action["warnings"]
    assert (warning["code"], warning["level"]) == ("other_currency", "red")
    assert [line[:6] for line in warning["text"].split("\n")] == ["Row 2:", "Row 3:"]
    assert action["totals"] == {"lines": {"amount": "600.00"}}


async def test_edited_rows_meet_the_checks_that_proposed_ones_do(lone, ann, rita):
    await order(lone, ann, f"{INVOICES} Or 1500.00 EUR.")
    (action,) = await billed(lone, ann, bill(amount="1500.00"))
    for lines, code in [
        ([{"amount": "1499.00"}], "rows_do_not_add_up"),
        ([{"amount": "1500.00", "payee": "x"}], "unknown_argument"),
        ([{"amount": "15.00"}] * 101, "invalid_argument"),
        (["1500.00"], "invalid_argument"),
        ([], "missing_argument"),
    ]:
        assert (await ann.try_edit(action, lines=lines)).problem == (422, code)
    lines = [{"amount": "1000.00"}, {"amount": "500.00"}]
    await rita.try_approve((await ann.try_edit(action, lines=lines)).body)
    assert body(await lone.lease())["lines"] == lines


async def test_a_denied_invoice_needs_attention_until_that_very_number_is_paid(lone, ann):
    await order(lone, ann)
    wrong = bill("INV-2", "500.00")
    wrong["arguments"]["lines"] = [{"amount": "400.00"}, {"amount": "600.00"}]
    denied, paid = await billed(lone, ann, wrong, bill())
    assert standing(denied) == ("denied", "rows_do_not_add_up")
    assert denied["arguments"]["lines"] == "(1) amount: 400.00\n(2) amount: 600.00"
    await sent(lone, ann, paid)
    # A second try at the same invoice stands for the first.
    _, paid = await billed(lone, ann, wrong, bill("INV-2", "400.00"))
    items = (await ann.ok("GET", "/v1/attention"))["items"]
    assert [(each["code"], each["action"]) for each in items] == [("denied", denied["id"])]
    await sent(lone, ann, paid)
    assert (await ann.ok("GET", "/v1/attention"))["items"] == []


async def test_the_order_says_that_its_payment_is_held_for_another_account(lone, ann):
    await order(lone, ann, f"{INVOICES}\n\nWe have a new bank. IBAN: {SPACED}")
    await billed(lone, ann, bill())
    page = await (await signed_in(lone, "ann", "agent")).get("/records/purchase_order/1")
    assert "a document states another account" in page.tree.css_first(".callout.bad").text()
