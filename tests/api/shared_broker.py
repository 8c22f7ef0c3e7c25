"""One running broker for a whole module. Each test works in an account of its own."""

import sqlalchemy as sa

from sluicegate_broker.store import tables
from sluicegate_contracts import Lease
from tests.support.lone_broker import LoneBroker
from tests.support.operators import name_operators

FILE_BYTES = 100_000

_MAIL = """
[tools.send_reply]
description = "Write to the help desk."
connector = "{connector}"
destinations = ["to"]

[tools.send_reply.arguments]
to = {{ source = "choice", type = "email", values = ["desk@example.com"] }}
subject = {{ source = "bound", value = "session.user" }}
body = {{ source = "text" }}
"""
TO_DESK = {"name": "send_reply", "arguments": {"to": "desk@example.com", "body": "Hello."}}
_OPEN = 'accounts = ["*"]\norigins = ["approved", "unverified"]\n'
_PAYING = """
record = "claim"

[tools.pay_claim]
description = "Pay."
connector = "{connector}"
destinations = ["payee"]
review = "by_policy"
origins = ["approved", "unverified"]
{more}

[tools.pay_claim.arguments]
payee = {{ source = "bound", value = "record.payee_account" }}
amount = {{ source = "evidence", type = "money", equals = "record.assessed_amount" }}
currency = {{ source = "bound", type = "currency", value = "record.currency" }}
"""
_IN_PARTS = """
max_calls = 4
second_reviewer_above = "10000"
request = { method = "POST", path = "/payouts", idempotent = true, idempotency_hours = 1 }
budgets = [
  { per = "task", count = 3 },
  { per = "record", sum = "15000" },
  { per = "day", count = 4, sum = "1000", unreviewed = true },
]
"""
_ONE_SHOT = """
request = { method = "POST", path = "/cheques", headers.X-Payee = "{payee}" }
budgets = [{ per = "record", count = 1 }]
"""
_TO_ANY_ACCOUNT = """
record = "claim"

[tools.refund]
description = "Refund."
connector = "payments"
destinations = ["account"]
arguments.account = { source = "text", type = "line" }
request = { method = "POST", path = "/refunds" }
"""
_MEETINGS = """
[tools.book]
description = "Book a meeting."
connector = "payments"
destinations = ["guests"]
review = "by_policy"
request = { method = "POST", path = "/meetings" }

[tools.book.arguments]
guests = { source = "evidence", type = "email", many = true, roles = ["agent"] }
start = { source = "text", type = "datetime", roles = ["agent"] }
seats = { source = "text", type = "integer", roles = ["agent"] }
online = { source = "text", type = "boolean", roles = ["agent"] }
note = { source = "text", required = false }
"""
_INVITATIONS = """
audiences = "requester"

[tools.invite]
description = "Invite people."
connector = "payments"
destinations = ["guests"]
request = { method = "POST", path = "/invitations" }

[tools.invite.arguments]
guests = { source = "evidence", type = "email", many = true }
link = { source = "evidence", type = "url", required = false }
fee = { source = "choice", type = "money", values = ["5", "7"] }
currency = { source = "choice", type = "currency", values = ["EUR"] }
"""
_BILLS = """
record = "purchase_order"

[tools.pay]
description = "Pay."
connector = "erp"
destinations = ["payee"]
may_receive = ["record"]
review = "by_policy"
origins = ["approved", "unverified"]
max_calls = 2
budgets = [{ per = "value", argument = "number", count = 1 }]
request = { method = "POST", path = "/payments", idempotent = true }

[tools.pay.arguments]
payee = { source = "bound", type = "iban", value = "record.supplier_iban" }
currency = { source = "bound", type = "currency", value = "record.currency" }
number = { source = "evidence", type = "id", unreviewed = true }
amount = { source = "evidence", type = "money", unreviewed = true, at_most = "record.total" }
lines.type = "rows"
lines.sums_to = "amount"
lines.fields.amount = { source = "evidence", type = "money", unreviewed = true }
"""
_WORKFLOWS = {
    "bills": _OPEN + _BILLS,
    "invitations": _OPEN + _INVITATIONS,
    "meetings": _OPEN + _MEETINGS,
    "in_parts": _OPEN + _PAYING.format(connector="payments", more=_IN_PARTS),
    "by_cheque": _OPEN + _PAYING.format(connector="payments", more=_ONE_SHOT),
    "via_their_bank": _OPEN + _PAYING.format(connector="their_bank", more=_ONE_SHOT),
    "refunds": _OPEN + _TO_ANY_ACCOUNT,
    "unlisted": "",
    "listed": 'accounts = ["listed"]',
    "managers": 'accounts = ["*"]\nroles = ["manager"]',
    "desk": _OPEN + _MAIL.format(connector="mail"),
    "via_listed": _OPEN + _MAIL.format(connector="listed"),
    "via_unlisted": _OPEN + _MAIL.format(connector="unlisted"),
    "internal": f'{_OPEN}record = "ticket"\naudiences = "requester"'
    + _MAIL.format(connector="mail"),
}
_MAIN = f"""
[connectors.listed]
type = "smtp"
sender = "listed@example.com"
accounts = ["listed"]

[connectors.unlisted]
type = "smtp"
sender = "unlisted@example.com"

[connectors.their_bank]
type = "http"
accounts = ["theirs"]

[links]
hosts = ["help.example.com"]

[limits]
file_bytes = {FILE_BYTES}
requests_per_second = 1e6
"""
_POLICY = """
forbid (principal, action == Action::"approve", resource)
when { principal.groups.contains("breaks-the-policy") && principal.no_such_attribute };

permit (principal, action == Action::"run_unreviewed", resource)
when { ["in_parts", "by_cheque", "via_their_bank", "meetings"].contains(context.workflow) };

permit (principal, action == Action::"run_unreviewed", resource)
when { context.workflow == "bills" };
"""


class SharedBroker(LoneBroker):
    account = "acme"

    def __init__(self, folder, database):
        super().__init__(folder, database)
        self.configure(_MAIN)
        self.configure(_POLICY, "policy.cedar")
        name_operators(folder, "ops")
        claims = folder / "workflows/claims.toml"
        claims.write_text(
            claims.read_text().replace('{_key}",', '{_key}", not_sent_on_404 = true,')
        )
        notes = (folder / "workflows/notes.toml").read_text()
        notes = notes.replace('["onboarding"]', '["a", "b", "c", "d"]')
        self.configure(notes.replace("max_calls = 3", "max_calls = 9"), "workflows/more_notes.toml")
        for name, text in _WORKFLOWS.items():
            self.configure(text, f"workflows/{name}.toml")

    def user(self, name, *roles, account=None, groups=()):
        return super().user(name, *roles, account=account or self.account, groups=groups)

    async def next(self, kind):
        """Passes over the work that earlier tests left unanswered."""
        while True:
            message = await super().next(kind)
            if kind is Lease or await self.query(
                sa.select(tables.steps.c.id).filter_by(id=message.step_id)
            ):
                return message

    async def rows(self, table, **where):
        return await self.query(sa.select(table).filter_by(account=self.account, **where))

    async def stored(self):
        """All that the account has stored, but for what the sealer and the announcer mark.

        They run on their own clocks, so they may write between any two looks.
        """
        rows = []
        for table in tables.metadata.sorted_tables:
            if "account" in table.c and table is not tables.checkpoints:
                kept = (c for c in table.c if c.name not in ("sequence", "link", "notice_due_at"))
                rows += await self.query(sa.select(*kept).where(table.c.account == self.account))
        return sorted(map(repr, rows))

    async def orders(self):
        return await self.rows(tables.steps, stage="order")


async def start(api, workflow="answer", headers=None, **more):
    body = {"workflow": workflow, "instruction": "Reply.", **more}
    return await api.request("POST", "/v1/tasks", headers, json=body)


async def reject(api, action, headers=None, **body):
    return await api.request("POST", f"/v1/actions/{action['id']}/reject", headers, json=body)


async def cancel(api, action, **body):
    return await api.request("POST", f"/v1/actions/{action['id']}/cancel", json=body)


async def redraft(api, task_id, headers=None, **body):
    return await api.request("POST", f"/v1/tasks/{task_id}/redraft", headers, json=body)


async def write(api, text="It is on its way.", record="1", headers=None, **more):
    body = {"workflow": "support", "record": record, "text": text, **more}
    return await api.request("POST", "/v1/replies", headers, json=body)


async def needing_attention(api):
    return (await api.ok("GET", "/v1/attention"))["items"]


async def listed(api, what, query=""):
    return [item["id"] for item in (await api.ok("GET", f"/v1/{what}?{query}"))["items"]]


async def ways_in(api, action):
    """The answer of every route that leads to an action."""
    return [
        await api.request("GET", f"/v1/tasks/{action['task']}"),
        await api.request("GET", f"/v1/actions/{action['id']}"),
        await api.try_approve(action),
        await reject(api, action),
        await api.try_edit(action, body="Edited."),
        await api.try_settle(action, "done"),
        await cancel(api, action),
        await api.request("POST", f"/v1/tasks/{action['task']}/retry"),
        await redraft(api, action["task"]),
    ]


async def assert_closed(api, action):
    """The action and its task look exactly as if they did not exist."""
    missing = action | {"id": f"act_{'0' * 32}", "task": f"task_{'0' * 32}"}
    replies = await ways_in(api, action)
    assert [reply.problem for reply in replies] == [(404, "not_found")] * 9
    assert [reply.body for reply in replies] == [r.body for r in await ways_in(api, missing)]
    assert action["task"] not in await listed(api, "tasks")
    assert action["id"] not in await listed(api, "actions")
    assert action["task"] not in [each["task"] for each in await needing_attention(api)]
