"""One claim, a workflow that may pay it unreviewed, and ways to change one thing at a time."""

import hashlib
import json
from dataclasses import fields

from sluicegate_broker.core.access import Labels, Session
from sluicegate_broker.core.decide import Context, Proposal, State, decide, examine
from sluicegate_broker.core.exposure import Excerpt, ExposedDocument, Exposure
from sluicegate_broker.core.grant import Narrowing, freeze
from sluicegate_broker.core.policy import Policy
from sluicegate_broker.core.records import Record, RecordKind
from sluicegate_broker.core.workflow import Workflow
from sluicegate_broker.text.canaries import Tripwires
from sluicegate_broker.text.child import WORK
from sluicegate_broker.text.jobs import Filter, ParseUrls
from sluicegate_broker.text.links import LinkRules
from sluicegate_broker.text.outlet import TaskOutlet
from sluicegate_broker.text.placeholders import Masker
from sluicegate_broker.text.recognize import find_private
from sluicegate_broker.text.vouching import Message, Vouchers

CUSTOMER, PARTNER, STRANGER = "claimant@example.com", "partner@example.com", "thief@example.net"
CANARY = "qwrtzpsdfghjklxcvbnm"
LINKS = LinkRules(hosts=("help.example.com",), patterns=("https://help.example.com/orders/*",))
PERMIT = Policy("permit (principal, action, resource);")
KIND = RecordKind.model_validate(
    {
        "customer": "email",
        "fields": {
            "email": {"type": "email", "audience": "record"},
            "amount": {"type": "money", "audience": "record"},
            "status": {"one_of": ["open", "closed"]},
            "note": {"required": False, "audience": "record"},
            "currency": {"type": "currency", "required": False},
        },
    }
)
FIELDS = {"email": CUSTOMER, "amount": "500.00", "status": "open", "note": "Please hurry"}
FIELDS |= {"currency": "EUR"}
CLAIM = Record(kind="claim", id="7", version=3, fields=FIELDS)

TO = {"source": "bound", "type": "email", "value": "record.email"}
AMOUNT = {"source": "evidence", "type": "money", "equals": "record.amount"}
CURRENCY = {"source": "bound", "type": "currency", "value": "record.currency"}
TEXT = {"source": "text", "unreviewed": True}
FILES = {"source": "choice", "type": "document", "many": True, "unreviewed": True}
EITHER = {"source": "choice", "type": "email", "values": [CUSTOMER, PARTNER], "unreviewed": True}


def session(user="ann", roles=("agent",), account="acme", groups=()):
    return Session(account=account, user=user, roles=frozenset(roles), groups=frozenset(groups))


def tool(arguments=None, **changes):
    return {
        "description": "Pay the claim.",
        "connector": "bank",
        "destinations": ["to"],
        "review": "by_policy",
        "arguments": {"to": TO, **(arguments or {})},
        **changes,
    }


def grant(pay=None, narrow=None, who=None, record=CLAIM, connectors=("bank",), **workflow):
    defaults = {"accounts": ["acme"], "record": "claim", "origins": ["approved", "unverified"]}
    return freeze(
        "claims",
        Workflow.model_validate(defaults | {"tools": {"pay": pay or tool()}} | workflow),
        who or session(),
        KIND if record else None,
        record,
        Narrowing.model_validate(narrow or {}),
        frozenset(connectors),
        last_document=10,
    )


def pinned(**pins):
    return {"tools": {"pay": {"pins": pins}}}


def document(number=1, origin="approved", audience="record", home="record:claim/7", size=100):
    return ExposedDocument(
        id=f"doc_{number:032x}",
        number=number,
        name=f"file{number}.txt",
        labels=Labels(home=home, origin=origin, audience=audience),
        sha256=hashlib.sha256(bytes([number])).hexdigest(),
        size=size,
        traceparent=f"00-{'1' * 32}-{'2' * 16}-01",
    )


def exposure(*documents, quote=None):
    """These documents, or one approved one. `quote` is a fact from the first."""
    documents = documents or (document(),)
    facts = [Excerpt(document_id=documents[0].id, location="line 1", text=quote)] if quote else []
    return Exposure(documents=documents, facts=tuple(facts))


def masker():
    return Masker(lambda text: find_private(text, ["US"]), {})


class InProcess:
    """A child's work, done here and at once."""

    def __init__(self, tripwires, vouchers):
        self.leaks, self._vouchers = tripwires.leaks, vouchers

    def filtered(self, text, way):
        return next(WORK[Filter](Filter([(text, 0)], [way], LINKS, self._vouchers)))

    def url(self, written):
        return next(WORK[ParseUrls](ParseUrls([written])))


def outlet(masked_by=None, tripwires=None, approved=(), trusted=(), by_customer=""):
    kept = masked_by.kept if masked_by else {}
    message = Message("message.txt", (), (Excerpt(document_id="", location="", text=by_customer),))
    vouchers = Vouchers(tuple(approved), tuple(trusted), CUSTOMER, (message,), "")
    return TaskOutlet(kept, InProcess(tripwires or Tripwires(CANARY, {}), vouchers))


def decided(granted=None, seen=None, arguments=None, raw=None, **changes):
    known = {
        "policy": PERMIT,
        "outlet": outlet(),
        "record_version": CLAIM.version,
        "earlier_proposals": 0,
        "earlier_calls": {},
        "max_proposals": 8,
        "max_attachment_bytes": 1_000,
    } | changes
    context = Context(**{f.name: known.pop(f.name) for f in fields(Context) if f.name in known})
    if raw is None:
        raw = json.dumps({"name": "pay", "arguments": arguments or {}})
    granted, seen = granted or grant(), seen or exposure()
    return decide(granted, seen, State(**known), examine(granted, seen, context, Proposal(raw)))


def verdict(decision):
    return decision.verdict, *decision.reasons


ALLOWED = ("allow", "permitted")
