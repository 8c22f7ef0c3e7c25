"""One purchase order, a workflow that may pay its invoices, and ways to change one thing."""

import copy
import json
from decimal import Decimal

from sluicegate_broker.core.budgets import Cost, taken_by
from sluicegate_broker.core.exposure import Call
from sluicegate_broker.core.grant import Narrowing, freeze
from sluicegate_broker.core.records import Record, RecordKind
from sluicegate_broker.core.workflow import Workflow
from tests.core import scene

IBAN, OTHER_IBAN = "DE89370400440532013000", "GB82WEST12345698765432"
KIND = RecordKind.model_validate(
    {
        "fields": {
            "iban": {"type": "iban"},
            "total": {"type": "money", "required": False},
            "currency": {"type": "currency"},
        }
    }
)
FIELDS = {"iban": IBAN, "total": "1000.00", "currency": "EUR"}
QUOTE = "Invoice INV-42. Bolts 600.00, 3 nuts 400.00. Total 1000.00 EUR. Or 1020.00, or 1020.01."
ORDER = {"source": "bound", "value": "record._id"}
NUMBER = {"source": "evidence", "type": "id", "unreviewed": True}
MONEY = {"source": "evidence", "type": "money", "unreviewed": True}
RECEIPT = {
    "description": "Read the receipt.",
    "connector": "erp",
    "lookup": True,
    "audience": "staff",
    "max_calls": 2,
    "arguments": {"order": ORDER},
    "request": {"method": "GET", "path": "/orders/{order}"},
    "result": {
        "received": {"path": "received", "type": "money", "trusted": True},
        "currency": {"path": "currency", "type": "currency", "trusted": True},
        "iban": {"path": "iban", "type": "iban", "trusted": True},
        "guess": {"path": "guess", "type": "iban"},
    },
}
PAY = {
    "description": "Pay the invoice.",
    "connector": "erp",
    "destinations": ["payee"],
    "may_receive": ["record", "staff"],
    "review": "by_policy",
    "origins": ["approved", "unverified"],
    "arguments": {
        "payee": {"source": "bound", "type": "iban", "value": "record.iban"},
        "currency": {"source": "bound", "type": "currency", "value": "record.currency"},
        "number": NUMBER,
        "amount": MONEY,
    },
    "request": {"method": "POST", "path": "/payments"},
}
LINES = {
    "type": "rows",
    "sums_to": "amount",
    "fields": {"what": {"source": "text", "type": "line", "unreviewed": True}, "amount": MONEY},
}


def changed(tool, arguments=None, **keys):
    new = copy.deepcopy(tool) | keys
    new["arguments"] |= arguments or {}
    return new


def workflow(pay=PAY, receipt=RECEIPT, **keys):
    known = {"accounts": ["acme"], "record": "order", "origins": ["approved", "unverified"]}
    known |= {"audiences": "requester", "tools": {"receipt": receipt, "pay": pay}}
    return Workflow.model_validate(known | keys)


def grant(pay=PAY, receipt=RECEIPT, fields=FIELDS, readers=(), narrow=None, **keys):
    record = Record(kind="order", id="7", version=3, fields=fields, readers=frozenset(readers))
    return freeze(
        "invoices",
        workflow(pay, receipt, **keys),
        scene.session(groups=["finance"]),
        KIND,
        record,
        Narrowing.model_validate(narrow or {}),
        frozenset({"erp"}),
        last_document=10,
    )


def call(trusted=True, **values):
    known = {"received": "1000.00", "currency": "EUR", "iban": IBAN, "guess": IBAN} | values
    values = {key: value for key, value in known.items() if value is not None}
    return Call(tool="receipt", action="act_1", values=values, trusted=trusted)


def exposure(*calls, quote=QUOTE, audience="record", **more):
    invoice = scene.document(origin="unverified", audience=audience, home="record:order/7")
    return scene.exposure(invoice, quote=quote).model_copy(update={"calls": calls, **more})


def paid(amount, currency="EUR", unreviewed=True, **arguments):
    """What an earlier payment has reserved."""
    return {"pay": taken_by(Cost(Decimal(amount), currency, arguments), unreviewed)}


def decided(granted=None, seen=None, name="pay", state=None, **arguments):
    if name == "pay":
        arguments = {"number": "INV-42", "amount": "1000.00"} | arguments
    raw = json.dumps({"name": name, "arguments": arguments})
    return scene.decided(granted or grant(), seen or exposure(), raw=raw, **state or {})


def verdict(*given, **arguments):
    return scene.verdict(decided(*given, **arguments))
