"""Budgets by value, limits and other accounts, with what the store really holds."""

import asyncio

import pytest

from sluicegate_broker.restore.reconciling import Reconciling
from sluicegate_broker.store import tables
from sluicegate_contracts import Order
from tests.core.invoice_scene import IBAN, OTHER_IBAN
from tests.erasure.erasing import erase
from tests.support.claims import body, key, pay, propose, reaches, report, standing

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]
UNREVIEWED, REPEAT = ("authorized", "permitted"), ("denied", "budget_exceeded")
ELSEWHERE = ("in_review", "repeated_elsewhere")
ORDER = {"supplier": "Bolt Works", "supplier_iban": IBAN, "total": "1000.00", "currency": "EUR"}
INVOICES = "Invoice INV-1, also written inv/1, is for 600.00 EUR. INV-2: 400.00 EUR or 500.00 EUR."
SPACED = "GB82 WEST 1234 5698 7654 32"


def bill(number="INV-1", amount="600.00"):
    lines = [{"amount": amount}]
    return {"name": "pay", "arguments": {"number": number, "amount": amount, "lines": lines}}


async def order(lone, api, text=INVOICES, id_="1", **fields):
    fields = ORDER | {"status": "open"} | fields
    await api.ok("PUT", f"/v1/records/purchase_order/{id_}", json=fields)
    return await lone.add_document(api, text, record=f"purchase_order/{id_}", name="bill.txt")


async def billed(lone, api, *proposals, id_="1"):
    return await propose(lone, api, *proposals, claim=id_, workflow="bills")


async def sent(lone, api, action):
    leased = await lone.lease()
    await report(lone, leased)
    await reaches(api, action, "done")
    return leased


async def test_an_invoice_is_paid_once_on_its_order(lone, ann):
    await order(lone, ann)
    first, again = await billed(lone, ann, bill(), bill("inv/1", "400.00"))
    assert (standing(first), standing(again)) == (UNREVIEWED, REPEAT)
    leased = await sent(lone, ann, first)
    assert body(leased) == {
        "payee": IBAN,
        "currency": "EUR",
        "number": "INV-1",
        "amount": "600.00",
        "lines": [{"amount": "600.00"}],
    }
    again, second = await billed(lone, ann, bill("inv/1", "400.00"), bill("INV-2", "400.00"))
    assert (standing(again), standing(second)) == (REPEAT, UNREVIEWED)
    assert key(await sent(lone, ann, second)) != key(leased)


async def test_an_invoice_that_is_filed_under_a_second_order_waits(lone, ann, rita):
    await order(lone, ann)
    await sent(lone, ann, (await billed(lone, ann, bill()))[0])
    await order(lone, ann, id_="2")
    again, new = await billed(lone, ann, bill("inv/1", "400.00"), bill("INV-2", "400.00"), id_="2")
    assert (standing(again), standing(new)) == (ELSEWHERE, UNREVIEWED)
    assert body(await sent(lone, ann, new))["number"] == "INV-2"
    shown = await rita.action(again["id"], wait=0)
    others = list(red(shown).keys() - {"repeated_elsewhere"})
    assert "repeated_elsewhere" in str(
        (await rita.try_approve(shown, acknowledge=others)).body["detail"]
    )
    await rita.try_approve(shown)
    assert body(await lone.lease())["number"] == "inv/1"


async def test_another_supplier_may_use_the_same_number(lone, ann):
    await order(lone, ann)
    await billed(lone, ann, bill())
    await order(lone, ann, id_="2", supplier_iban=OTHER_IBAN)
    assert standing((await billed(lone, ann, bill(), id_="2"))[0]) == UNREVIEWED


async def test_a_payment_that_failed_or_was_erased_holds_none_on_another_order(lone, ann, bob):
    for id_ in "123":
        document = await order(lone, ann, id_=id_)
        (action,) = await billed(lone, ann, bill(), id_=id_)
        assert standing(action) == UNREVIEWED
        if id_ == "1":
            await report(lone, await lone.lease(), "failed", "request_refused")
            await reaches(ann, action, "failed")
        elif id_ == "2":
            await sent(lone, ann, action)
            await erase(bob, document=document["id"])


async def test_tasks_that_race_on_several_orders_pay_it_once(lone, ann):
    for id_ in "123":
        await order(lone, ann, id_=id_)
    tasks = [await ann.start(id_, workflow="bills", instruction="Pay it.") for id_ in "123"]
    for _ in tasks:
        await lone.extract()
    await asyncio.gather(*(lone.draft(bill()) for _ in tasks))
    ended = [standing((await ann.task(each["id"]))["actions"][0]) for each in tasks]
    assert sorted(ended) == [UNREVIEWED, ELSEWHERE, ELSEWHERE]


async def test_racing_tasks_pay_it_once(lone, ann):
    await order(lone, ann)
    tasks = [await ann.start("1", workflow="bills", instruction="Pay it.") for _ in range(4)]
    for _ in tasks:
        await lone.extract()
    await asyncio.gather(*(lone.draft(bill("INV-2", "400.00")) for _ in tasks))
    ended = [standing((await ann.task(each["id"]))["actions"][0]) for each in tasks]
    assert sorted(ended) == [UNREVIEWED, REPEAT, REPEAT, REPEAT]


async def test_a_repeat_that_waited_cannot_be_approved(lone, ann, rita):
    await order(lone, ann, f"{INVOICES} Or 1500.00 EUR.")
    held, paid = await billed(lone, ann, bill(amount="1500.00"), bill())
    assert (standing(held), standing(paid)) == (("in_review", "over_limit"), UNREVIEWED)
    reply = await rita.try_approve(await rita.action(held["id"], wait=0))
    assert (reply.status, reply.body["code"]) == (409, "budget_exceeded")


async def test_a_database_that_has_forgotten_a_payment_sends_it_under_the_same_key(lone, ann):
    await order(lone, ann)
    (first,) = await billed(lone, ann, bill())
    leased = await sent(lone, ann, first)
    forgotten = {"state": "denied", "reserved_at": None}
    await lone.query(tables.actions.update().filter_by(id=first["id"]).values(forgotten))
    (again,) = await billed(lone, ann, bill("inv/1"))
    assert key(await sent(lone, ann, again)) == key(leased)


async def test_the_total_counts_earlier_tasks_also_once_they_are_erased(lone, ann, bob):
    document = await order(lone, ann)
    await sent(lone, ann, (await billed(lone, ann, bill()))[0])
    (over,) = await billed(lone, ann, bill("INV-2", "500.00"))
    assert standing(over) == ("in_review", "over_limit")
    await erase(bob, document=document["id"])
    await order(lone, ann, f"{INVOICES} Again.")
    (action,) = await billed(lone, ann, bill(amount="500.00"))
    assert standing(action) == ("in_review", "earlier_value_erased", "over_limit")


async def test_the_limit_is_checked_again_at_the_lease(lone, ann):
    await order(lone, ann)
    (first,) = await billed(lone, ann, bill())
    lost = await lone.lease()
    await report(lone, lost, "failed", "request_refused")
    await reaches(ann, first, "failed")
    (second,) = await billed(lone, ann, bill("INV-2", "500.00"))
    assert standing(second) == UNREVIEWED
    late = {"state": "done", "reserved_at": 1}
    await lone.query(tables.actions.update().filter_by(id=first["id"]).values(late))
    await lone.claim(await lone.next(Order))
    await reaches(ann, second, "superseded", "over_limit")


async def test_after_a_restore_a_person_decides_on_an_order_that_was_paid(lone, ann, rita):
    await order(lone, ann)
    async with lone.broker.store.transaction() as unit:
        await Reconciling(lone.broker, unit, "olga").sent("pay", lone.account, ["1"], undo=False)
    (action,) = await billed(lone, ann, bill())
    await lone.claim(await lone.next(Order))
    await reaches(ann, action, "superseded", "sent_before_restore")
    task = await ann.ok("POST", f"/v1/tasks/{action['task']}/redraft", json={})
    await lone.extract()
    await lone.draft(bill())
    (again,) = (await rita.task(task["id"]))["actions"]
    assert (await rita.try_approve(again)).status == 200
    assert (await lone.lease()).action_id == again["id"]


def red(action):
    return {each["code"]: each["text"] for each in action["warnings"] if each["level"] == "red"}


async def test_changed_bank_details_hold_the_payment_and_show_both(lone, ann, rita):
    await order(lone, ann, f"{INVOICES}\n\nWe have a new bank. IBAN: {SPACED}")
    (action,) = await billed(lone, ann, bill())
    assert standing(action) == ("in_review", "other_account")
    text = red(action)["other_account"]
    assert all(each in text for each in (IBAN, OTHER_IBAN, "bill.txt", "part 2"))
    assert (await rita.try_approve(action, acknowledge=[])).status == 409
    assert (await rita.try_approve(action)).status == 200
    assert body(await lone.lease())["payee"] == IBAN


@pytest.mark.parametrize(
    "footer",
    [
        "IBAN DE89 3704 0044 0532 0130 00, BIC COBADEFFXXX. Phone +49 221 1234567.",
        "Bank: Kontonummer 532013000, BLZ 37040044. Customer account number 99887766.",
        f"IBAN ~~{SPACED}~~ {IBAN}. VAT DE123456789. Order 20270101, dated 2027-01-01.",
    ],
)
async def test_the_account_on_record_and_other_numbers_hold_nothing(lone, ann, footer):
    await order(lone, ann, f"{INVOICES}\n\n{footer}")
    assert [standing(each) for each in await billed(lone, ann, bill())] == [UNREVIEWED]


@pytest.mark.parametrize("name", ["bill.txt", "terms.txt"])
async def test_it_is_found_where_no_search_and_no_model_looked(lone, ann, name):
    invoice = [INVOICES, *["Pay the invoice by its total."] * 150]
    terms = [*(f"Clause {n} of our terms." for n in range(150)), "Our bank account is 55512345."]
    await order(lone, ann, "\n\n".join(invoice + terms * (name == "bill.txt")))
    if name == "terms.txt":
        await lone.add_document(ann, "\n\n".join(terms), record="purchase_order/1", name=name)
        await lone.add_document(ann, "\n\n".join(invoice), record="purchase_order/1", name="2.txt")
    task = await ann.start("1", workflow="bills", instruction="Pay the invoice INV-1.")
    await lone.extract(lambda passage: "INV-1" in passage.text)
    assert "BANK" not in (await lone.draft(bill())).model_dump_json()
    (action,) = (await ann.task(task["id"]))["actions"]
    assert f"{name} states the account 55512345" in red(action)["other_account"]


@pytest.mark.parametrize("payee", [None, SPACED])
async def test_a_claim_is_held_too_whatever_the_model_proposes(lone, ann, payee):
    await ann.put_claim("1", payee_account="acct_1042")
    await lone.add_document(ann, f"Please pay my claim into {SPACED}.", record="claim/1")
    (action,) = await propose(lone, ann, pay(payee=payee))
    assert standing(action) == ("in_review", *["bound_mismatch"] * bool(payee), "other_account")
    assert all(each in red(action)["other_account"] for each in ("acct_1042", OTHER_IBAN))
    assert await lone.orders() == []


async def test_a_stated_account_goes_with_its_document(lone, ann, bob):
    document = await order(lone, ann, f"{INVOICES}\n\nIBAN {SPACED}")
    await billed(lone, ann, bill())
    assert any(OTHER_IBAN in each for each in await lone.stored())
    await erase(bob, document=document["id"])
    assert not any(OTHER_IBAN in each for each in await lone.stored())
