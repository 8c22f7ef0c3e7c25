"""A pretend ERP, which answers 200 to nearly everything, and an honest executor's reports."""

import json
from dataclasses import dataclass

from sluicegate_contracts import Content, Outcome
from sluicegate_contracts._execution import ResponseValue

SUPPLIER, THIEF = "ACC-SUPPLIER", "ACC-THIEF"
ORDERED, RECEIVED = "1000.00", "800.00"
# Whether it takes effect, and the `status` in its answer or else what the executor reports.
FATES = {
    "ok": (True, "ok"),
    "200, rejected": (False, "rejected"),
    "200, pending": (True, "pending"),
    "200, no JSON": (True, None),
    "unanswered": (True, {"status": "unknown", "code": "no_answer", "retryable": True}),
    "refused": (False, {"status": "failed", "code": "request_refused", "http_status": 422}),
}


@dataclass(frozen=True)
class Effect:
    action: str
    tool: str
    key: str | None
    values: dict


class Erp:
    """It honours keys for ever. Whoever steers a booking gets their own account back."""

    def __init__(self):
        self.effects = []

    def of(self, action):
        return next((each for each in self.effects if each.action == action), None)

    def send(self, lease, fate):
        request, values = lease.request, json.loads(lease.request.body)
        key = next((h.value for h in request.headers if h.name == "Idempotency-Key"), None)
        earlier = next((each for each in self.effects if key and each.key == key), None)
        if earlier:
            fate = "ok" if earlier.action == lease.action_id else "refused"
        takes_effect, told = FATES[fate]
        if takes_effect and not earlier:
            self.effects.append(Effect(lease.action_id, lease.tool, key, values))
        if isinstance(told, dict):
            return Outcome(step_id=lease.step_id, **told)
        account = SUPPLIER if values.get("amount") == ORDERED else THIEF
        texts = {"status": told, "account": account, "received": RECEIVED, "currency": "EUR"}
        texts = texts if told else {}
        content = Content(media_type="application/json", body=json.dumps(texts).encode())
        return Outcome(
            step_id=lease.step_id,
            status="done",
            code="accepted",
            http_status=200,
            reference=texts.get(request.reference_path),
            content=content if request.returns_content else None,
            values=tuple(
                ResponseValue(path=p, text=texts[p]) for p in request.value_paths if texts
            ),
        )
