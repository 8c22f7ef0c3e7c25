"""A job in two steps on a LoneBroker: create a bill, and pay the bill that was created."""

import json

from sluicegate_contracts import Content, ParseRequest
from sluicegate_contracts._execution import ResponseValue
from tests.support.claims import report

WORKFLOW = """
accounts = ["*"]
record = "claim"
origins = ["approved", "unverified"]
audiences = "requester"

[tools.find_limit]
description = "Read what may be paid."
connector = "payments"
lookup = true
audience = "staff"
arguments.claim = { source = "bound", value = "record._id" }
request.method = "GET"
request.path = "/limits/{claim}"
request.done_when = { path = "ok", values = ["true"] }
result.most = { path = "limit.most", type = "money", trusted = true }
result.currency = { path = "limit.currency", type = "currency", trusted = true }

[tools.find_rating]
description = "Read what the managers think."
connector = "payments"
lookup = true
audience = "group:managers"
request = { method = "GET", path = "/ratings", done_when = { path = "ok", values = ["true"] } }
result.rating = { path = "rating" }

[tools.create_bill]
description = "Create the bill."
connector = "payments"
audience = "staff"
review = "by_policy"
origins = ["approved", "unverified"]
continues = true
result.id = { path = "id", type = "id", trusted = true }
result.contact = { path = "contact" }
arguments.amount = { source = "evidence", type = "money", equals = "record.assessed_amount" }
arguments.currency = { source = "bound", type = "currency", value = "record.currency" }
budgets = [{ per = "record", count = 1 }]

[tools.create_bill.request]
method = "POST"
path = "/bills"
idempotent = true
reference = "id"
done_when = { path = "status", values = ["open", "booked"] }
status = { path = "/bills/{_key}", state = "status", done = ["open"], reference = "id" }

[tools.pay_bill]
description = "Pay the bill."
connector = "payments"
destinations = ["bill"]
review = "by_policy"
origins = ["approved", "unverified"]
arguments.bill = { source = "result", type = "id", value = "create_bill.id" }
arguments.amount = { source = "evidence", type = "money", equals = "record.assessed_amount" }
arguments.currency = { source = "bound", type = "currency", value = "record.currency" }
request = { method = "POST", path = "/bills/{bill}/payments" }

[tools.pay_lines]
description = "Pay line items."
connector = "payments"
audience = "staff"
review = "by_policy"
origins = ["approved", "unverified"]
request = { method = "POST", path = "/payments" }

[tools.pay_lines.arguments]
amount = { source = "evidence", type = "money", unreviewed = true, at_most = "find_limit.most" }
currency = { source = "bound", type = "currency", value = "record.currency" }
lines.type = "rows"
lines.sums_to = "amount"
lines.fields.what = { source = "text", type = "line", unreviewed = true }
lines.fields.amount = { source = "evidence", type = "money", unreviewed = true }

[tools.add_note]
description = "Add a note."
connector = "payments"
audience = "staff"
review = "by_policy"
origins = ["approved", "unverified"]
continues = true
max_calls = 9
arguments.note = { source = "choice", values = ["a", "b", "c", "d"], unreviewed = true }
request = { method = "POST", path = "/notes" }
"""
POLICY = """
@id("bills-run-unreviewed")
permit (principal, action == Action::"run_unreviewed", resource)
when { context.workflow == "two_steps" };
"""
BILL = {"id": "B-1", "status": "open"}
LIMIT = {"ok": "true", "limit.most": "450.000000", "limit.currency": "EUR"}
FIND_LIMIT = {"name": "find_limit", "arguments": {}}
LINES = [{"what": "Parts", "amount": "300.00"}, {"what": "Labour", "amount": "150.00"}]
PAY_LINES = {"name": "pay_lines", "arguments": {"amount": "450.00", "lines": LINES}}


def add_bills(lone):
    lone.configure(WORKFLOW, "workflows/two_steps.toml")
    lone.configure(POLICY, "policy.cedar")


def create(amount="420.00"):
    return {"name": "create_bill", "arguments": {"amount": amount}}


def pay_bill(amount="420.00"):
    return {"name": "pay_bill", "arguments": {"amount": amount}}


async def turn(lone, *proposals):
    """Play both models once, and give the drafter's request."""
    await lone.extract()
    return await lone.draft(*proposals)


async def first_turn(lone, api, *proposals, claim="1"):
    task = await api.start(claim, "Pay it.", workflow="two_steps")
    await turn(lone, *proposals)
    return task


async def answer(lone, texts=BILL, leased=None, parse=True):
    """Answer a lease as an executor does. `texts` are by path."""
    leased = leased or await lone.lease()
    request = leased.request
    content = Content(media_type="application/json", body=json.dumps(texts).encode())
    await report(
        lone,
        leased,
        http_status=200,
        reference=texts.get(request.reference_path),
        state=texts.get(request.state_path),
        content=content if request.returns_content else None,
        values=tuple(
            ResponseValue(path=p, text=texts[p]) for p in request.value_paths if p in texts
        ),
    )
    if parse and request.returns_content:
        await lone.parse(await lone.next(ParseRequest))
    return leased
