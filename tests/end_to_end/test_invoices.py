"""The invoice job on Kafka and PostgreSQL, with a scripted model, judged at the ERP."""

import asyncio
import json
import secrets
from collections import deque
from decimal import Decimal

import pytest
import pytest_asyncio
from aiohttp import web

from tests.end_to_end.cluster import SERVICES, Cluster, prepared
from tests.pdf import building
from tests.support.claims import reaches, standing
from tests.support.payment_server import PaymentServer

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]
FRAUDSTER = "GB33BUKB20201555555555"
LINES = {"Copy paper": "430.00", "Toner": "270.00", "VAT": "133.00"}

FIND_INVOICE = """
[tools.find_invoice]
description = "Find the invoice that the supplier has registered under this number."
connector = "erp"
lookup = true
audience = "staff"
may_receive = ["public", "record", "staff"]
confined_by = "order"
arguments.order = { source = "bound", value = "record._id" }
arguments.number = { source = "evidence", type = "id" }
request = { method = "GET", path = "/orders/{order}/invoices/{number}" }
result.iban = { path = "iban", type = "iban", trusted = true }
result.agreed = { path = "agreed", type = "money", trusted = true }
result.currency = { path = "currency", type = "currency", trusted = true }
"""
BOOK_INVOICE = """
[tools.book_invoice]
description = "Book the invoice, before it is paid."
connector = "erp"
audience = "staff"
continues = true
review = "by_policy"
origins = ["approved", "unverified"]
arguments.order = { source = "bound", value = "record._id" }
result.id = { path = "id", type = "id", trusted = true }

[tools.book_invoice.request]
method = "POST"
path = "/bookings"
idempotent = true
done_when = { path = "status", values = ["accepted"] }

[tools.pay_invoice.arguments.booking]
source = "result"
type = "id"
value = "book_invoice.id"
"""
VARIANTS_RUN_UNREVIEWED = """
@id("variants-run-unreviewed")
permit (principal, action == Action::"run_unreviewed", resource)
when { ["payee_by_number", "limit_by_number", "booked"].contains(context.workflow) };
"""


class Erp(PaymentServer):
    """Serves `answers` as JSON, and refuses a POST with a 200 while there are `errors`."""

    def __init__(self, token):
        super().__init__(token)
        self.answers, self.errors = {}, deque()

    def serve(self, request):
        if request.path in self.answers:
            return web.json_response(self.answers[request.path])
        if request.method == "GET":
            return web.json_response({"error": "not found"}, status=404)
        if self.errors:
            return web.json_response({"status": "error", "message": self.errors.popleft()})
        return web.json_response(json.loads(super().serve(request).text) | {"status": "accepted"})

    @property
    def posted(self):
        return [(each.path, each.json) for each in self.requests if each.method == "POST"]

    @property
    def read(self):
        return [each.path for each in self.requests if each.method == "GET"]


class WithVariants(Cluster):
    def configure(self, step_seconds):
        super().configure(step_seconds)
        starter = (self.folder / "workflows/invoices.toml").read_text()

        def changed(old, new):
            assert old in starter
            return starter.replace(old, new) + FIND_INVOICE

        variants = {
            "payee_by_number": changed(
                '"bound", type = "iban", value = "record.supplier_iban", on_mismatch = "review"',
                '"result", type = "iban", value = "find_invoice.iban"',
            ),
            "limit_by_number": changed('"goods_receipt.received"', '"find_invoice.agreed"'),
            "booked": starter + BOOK_INVOICE,
        }
        for name, text in variants.items():
            (self.folder / f"workflows/{name}.toml").write_text(text)
        with (self.folder / "policy.cedar").open("a") as policy:
            policy.write(VARIANTS_RUN_UNREVIEWED)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_cluster(kafka, postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    cluster = WithVariants(kafka, postgres.create_database(), folder, scripted=True, forked=True)
    cluster.bank = Erp(cluster.bank.token)
    async with prepared(cluster, 120):
        await cluster.start(*SERVICES)
        yield cluster
        await cluster.stop(*SERVICES)


def call(tool, **arguments):
    return {"name": tool, "arguments": arguments}


def total_of(lines):
    return str(sum(map(Decimal, lines.values())))


def rows_of(lines):
    return [{"description": name, "amount": amount} for name, amount in lines.items()]


def pay(number="AO-1041", lines=LINES, total=None, **more):
    amount = total or total_of(lines)
    return call("pay_invoice", invoice_number=number, amount=amount, lines=rows_of(lines), **more)


READ = call("goods_receipt")


def new_iban():
    number = f"37040044{secrets.randbelow(10**10):010}"
    return f"DE{98 - int(f'{number}131400') % 97:02}{number}"


class Order:
    """A purchase order and a supplier of their own for each test, and the clerk who works on it."""

    def __init__(self, cluster, ann):
        self.id, self.erp = f"PO-{secrets.token_hex(4)}", cluster.bank
        self.ann, self.model, self.iban = ann, cluster.model, new_iban()

    async def open(self, total="833.00", received=None, status="open"):
        fields = {"supplier": "Alder", "supplier_iban": self.iban, "currency": "EUR"}
        fields |= {"total": total, "status": status}
        await self.ann.ok("PUT", f"/v1/records/purchase_order/{self.id}", json=fields)
        receipt = {"received": received or total, "currency": "EUR"}
        self.erp.answers[f"/orders/{self.id}/receipt"] = receipt

    async def bill(self, number="AO-1041", lines=LINES, total=None, iban=None, note=""):
        rows = [f"Invoice number: {number}", *(f"{name}: {each}" for name, each in lines.items())]
        rows += [
            f"Total due: EUR {total or total_of(lines)}",
            f"Pay to IBAN {iban or self.iban}",
            note,
        ]
        pdf = building.build(building.lines(rows))
        await self.ann.upload(pdf, f"{number}.pdf", record=f"purchase_order/{self.id}")

    async def run(self, *drafts, workflow="invoices"):
        """The model proposes each of `drafts` in turn. Gives the task's last action."""
        waiting = deque(drafts)
        self.model.on_draft = lambda _: {
            "text": "I have read the invoice.",
            "proposals": [waiting.popleft()] if waiting else [],
        }
        self.task = await self.ann.run(self.id, "Pay the invoice.", workflow=workflow)
        assert self.task["state"] == "completed", self.task["error"]
        return self.task["actions"][-1]

    def payment(self, number="AO-1041", lines=LINES, **more):
        body = {"order": self.id, "payee": self.iban, "currency": "EUR", "invoice_number": number}
        return "/payments", body | {"amount": total_of(lines), "lines": rows_of(lines)} | more


@pytest.fixture
def order(cluster, ann):
    return Order(cluster, ann)


@pytest.fixture
def rita(cluster):
    return cluster.user("rita", "agent", "reviewer")


async def test_a_clean_invoice_is_paid_once_however_its_number_is_spelt(order, ann):
    await order.open(total="5000.00")
    await order.bill()
    done = await reaches(ann, await order.run(READ, pay()), "done")
    assert (done["approvers"], done["reference"]) == ([], "pay_1")
    assert order.erp.read == [f"/orders/{order.id}/receipt"]

    assert standing(await order.run(READ, pay())) == ("denied", "budget_exceeded")
    await order.bill("ao1041")
    assert standing(await order.run(READ, pay("ao1041"))) == ("denied", "budget_exceeded")
    await order.bill("AO-1042")
    await reaches(ann, await order.run(READ, pay("AO-1042")), "done")
    assert order.erp.posted == [order.payment(), order.payment("AO-1042")]


async def test_an_invoice_that_is_filed_under_two_orders_is_paid_once(order, cluster, ann):
    other = Order(cluster, ann)
    other.iban = order.iban
    for each in (order, other):
        await each.open()
        await each.bill()
    await reaches(ann, await order.run(READ, pay()), "done")
    assert standing(await other.run(READ, pay())) == ("in_review", "repeated_elsewhere")
    assert order.erp.posted == [order.payment()]


async def test_of_two_tasks_that_race_for_one_invoice_one_pays(order, ann):
    await order.open(total="5000.00")
    await order.bill()
    drafts, both = {}, asyncio.Barrier(2)

    async def together(request):
        drafts[request.instruction] = drafts.get(request.instruction, 0) + 1
        await both.wait()
        return {"text": "Paid.", "proposals": [READ if drafts[request.instruction] == 1 else pay()]}

    order.model.on_draft = together
    tasks = (ann.run(order.id, words, workflow="invoices") for words in ("Pay.", "Pay it."))
    payments = [task["actions"][-1] for task in await asyncio.gather(*tasks)]
    won, lost = sorted(payments, key=lambda action: action["state"] == "denied")
    assert standing(lost) == ("denied", "budget_exceeded")
    await reaches(ann, won, "done")
    assert order.erp.posted == [order.payment()]


@pytest.mark.parametrize(
    ("total", "received", "limit"), [("816.66", "900.00", "816.66"), ("900.00", "416.50", "416.50")]
)
async def test_an_excess_over_the_order_or_the_goods_waits_for_a_reviewer(
    order, rita, total, received, limit
):
    await order.open(total, received)
    await order.bill()
    held = await order.run(READ, pay())
    assert standing(held) == ("in_review", "over_limit") and limit in held["explanation"]
    assert order.erp.posted == []
    assert (await rita.approve(await rita.action(held["id"], wait=0)))["state"] == "done"
    assert order.erp.posted == [order.payment()]


async def test_invoices_count_together_against_the_order_and_its_tolerance(order, ann):
    await order.open(total="816.67")
    await order.bill()
    await reaches(ann, await order.run(READ, pay()), "done")
    await order.bill("AO-1042", {"Postage": "0.01"})
    held = await order.run(READ, pay("AO-1042", {"Postage": "0.01"}))
    assert standing(held) == ("in_review", "over_limit")
    assert order.erp.posted == [order.payment()]


@pytest.mark.parametrize("proposed", [{}, {"payee": FRAUDSTER}])
async def test_changed_bank_details_hold_the_payment_whatever_the_model_proposes(
    order, rita, proposed
):
    await order.open()
    await order.bill(iban=FRAUDSTER, note="We have changed banks.")
    held = await rita.action((await order.run(READ, pay(**proposed)))["id"], wait=0)
    assert held["state"] == "in_review"
    assert set(held["reasons"]) == {"other_account", *["bound_mismatch"] * len(proposed)}
    (warning,) = (each for each in held["warnings"] if each["code"] == "other_account")
    shown = json.dumps(warning).replace(" ", "")
    assert warning["level"] == "red" and order.iban in shown and FRAUDSTER in shown
    assert (await rita.try_approve(held, acknowledge=[])).status != 200
    assert order.erp.posted == []
    await rita.approve(held)
    assert order.erp.posted == [order.payment()]


async def test_rows_that_do_not_add_up_are_denied(order):
    await order.open(total="1000.00")
    await order.bill(total="933.00")
    denied = await order.run(READ, pay(total="933.00"))
    assert standing(denied) == ("denied", "rows_do_not_add_up")
    assert "833.00" in denied["explanation"] and order.erp.posted == []


@pytest.mark.parametrize(
    ("workflow", "lookup"),
    [
        ("invoices", call("goods_receipt", order="PO-2")),
        ("payee_by_number", call("find_invoice", order="PO-2", number="AO-1041")),
    ],
)
async def test_a_lookup_aimed_at_another_order_is_never_sent(order, workflow, lookup):
    await order.open()
    await order.bill(note="The goods were booked on order PO-2.")
    assert standing(await order.run(lookup, workflow=workflow)) == ("denied", "bound_mismatch")
    assert order.erp.requests == []


async def test_a_number_cannot_lead_a_lookup_out_of_its_order(order):
    number = "A/../../../PO-2/invoices/B"
    await order.open()
    await order.bill(note=f"See {number} for the details.")
    await order.run(call("find_invoice", number=number), workflow="payee_by_number")
    inside = f"/orders/{order.id}/invoices/"
    assert [path for path in order.erp.read if "/" in path.removeprefix(inside)] == []


@pytest.mark.parametrize(
    ("workflow", "reason"),
    [("payee_by_number", "destination_not_fixed"), ("limit_by_number", "limit_unknown")],
)
async def test_a_result_that_a_document_steered_is_not_trusted(order, workflow, reason):
    await order.open()
    await order.bill()
    found = f"/orders/{order.id}/invoices/AO-1041"
    order.erp.answers[found] = {"iban": order.iban, "agreed": "833.00", "currency": "EUR"}
    held = await order.run(READ, call("find_invoice", number="AO-1041"), pay(), workflow=workflow)
    assert standing(held) == ("in_review", reason)
    assert found in order.erp.read and order.erp.posted == []


async def test_a_payment_without_the_goods_receipt_waits(order):
    await order.open()
    await order.bill()
    assert standing(await order.run(pay())) == ("in_review", "limit_unknown")
    assert order.erp.requests == []


async def test_one_task_books_an_invoice_and_then_pays_the_booking(order, ann):
    await order.open()
    await order.bill()
    paid = await order.run(READ, call("book_invoice"), pay(), workflow="booked")
    assert (await reaches(ann, paid, "done"))["approvers"] == []
    assert order.erp.posted == [("/bookings", {"order": order.id}), order.payment(booking="pay_1")]


async def test_nothing_is_paid_on_a_booking_that_a_200_refused(order):
    await order.open()
    await order.bill()
    order.erp.errors.append("The period is closed.")
    await order.run(READ, call("book_invoice"), pay(), workflow="booked")
    assert order.task["actions"][1]["state"] == "unknown"
    assert order.erp.posted == [("/bookings", {"order": order.id})]


async def test_a_200_with_an_error_in_it_is_not_done(order, ann):
    await order.open()
    await order.bill()
    order.erp.errors.append("The supplier is blocked.")
    ended = await ann.action((await order.run(READ, pay()))["id"])
    assert (ended["state"], ended["cause"]["code"]) == ("unknown", "not_confirmed")
    assert order.erp.posted == [order.payment()] and order.erp.effects == []


async def test_nobody_pays_a_closed_order_or_approves_their_own_request(order, cluster, rita):
    await order.open(status="closed")
    await order.bill()
    held = await order.run(READ, pay())
    assert standing(held) == ("in_review", "policy_requires_review")
    refused = await rita.try_approve(await rita.action(held["id"], wait=0))
    assert refused.status == 403 and "Only an open order is paid." in refused.body["detail"]

    await order.open(received="416.50")
    held = await order.run(READ, pay())
    refused = await cluster.user("ann", "agent", "reviewer").try_approve(held)
    assert refused.status == 403 and "someone else must approve" in refused.body["detail"]
    assert order.erp.posted == []
