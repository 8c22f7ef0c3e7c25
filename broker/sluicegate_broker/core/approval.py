"""An action's states, its digest, and what must still hold when it is approved and leased."""

import hmac
import json
from dataclasses import dataclass
from typing import Literal

from sluicegate_contracts import Thread

from .access import Session
from .decide import Decision, attachments
from .exposure import Exposure
from .grant import Grant
from .policy import Case, Policy, PolicyError

ActionState = Literal[
    "denied",
    "in_review",
    "rejected",
    "expired",
    "superseded",
    "frozen",
    "authorized",
    "executing",
    "done",
    "failed",
    "unknown",
]

# Every change of state that the broker makes. No path leads back to review, and only an
# executor's word that nothing was sent leads back to `authorized`.
TRANSITIONS: dict[ActionState, tuple[ActionState, ...]] = {
    "in_review": ("authorized", "rejected", "expired", "superseded"),
    "authorized": ("executing", "expired", "superseded", "failed"),
    "executing": ("done", "failed", "unknown", "authorized"),
    "unknown": ("done", "failed", "unknown"),
}


@dataclass(frozen=True)
class Action:
    """A decided proposal, with all that it was decided on."""

    id: str
    grant: Grant
    exposure: Exposure
    decision: Decision
    # Keys the digest, so that the digest in the ledger cannot be used to guess the content.
    salt: str

    @property
    def thread(self) -> Thread | None:
        """A mail continues the customer's thread only if it goes to the record's customer."""
        decision = self.decision
        to_customer = (
            decision.verdict != "deny" and decision.arguments.get("to") == self.grant.customer
        )
        return self.exposure.thread if to_customer else None

    def digest(self, record_version: int | None, connector_revision: str | None) -> str:
        """Covers arguments, attachment hashes, thread, record version and connector revision."""
        decision = self.decision
        files = []
        if decision.verdict != "deny":
            spec = self.grant.tools[decision.name].spec
            files = [
                (d.name, d.sha256) for d in attachments(spec, self.exposure, decision.arguments)
            ]
        covered = [
            self.id,
            decision.name,
            decision.arguments,
            files,
            self.thread and self.thread.model_dump(),
        ]
        text = json.dumps([*covered, record_version, connector_revision], sort_keys=True)
        return hmac.digest(self.salt.encode(), text.encode(), "sha256").hex()

    def permitted(self, policy: Policy, approver: Session | None) -> bool:
        """Whether `approver` may approve it or, with none, whether it may run unreviewed."""
        if approver is None and self.decision.verdict != "allow":
            return False
        try:
            return self.ask(policy, approver)
        except PolicyError:
            return False

    def ask(self, policy: Policy, approver: Session | None) -> bool:
        """The policy's own answer. Raises PolicyError."""
        return policy.ask(
            "approve" if approver else "run_unreviewed",
            approver or self.grant.session,
            Case(self.grant, self.exposure, self.decision.name, self.decision.arguments),
        ).permitted


@dataclass(frozen=True)
class Void:
    """Why an action may no longer run."""

    state: ActionState
    code: str
    sentence: str


EXPIRED = Void("expired", "expired", "It was not carried out in time.")
NOT_PERMITTED = Void("superseded", "no_longer_permitted", "The policy no longer permits it.")


def voided(
    action: Action,
    digest: str,
    expires_at: float,
    now: float,
    record_version: int | None,
    connector_revision: str | None,
) -> Void | None:
    """Compare an action with the present (guarantee 7). A withdrawn tool has no revision."""
    if now >= expires_at:
        return EXPIRED
    if record_version != (action.grant.record.version if action.grant.record else None):
        return Void("superseded", "record_changed", "The record changed. Start the task again.")
    if connector_revision is None:
        return Void("superseded", "tool_withdrawn", "The account may no longer use this tool.")
    if not hmac.compare_digest(digest, action.digest(record_version, connector_revision)):
        sentence = "The action, its tool or its connector changed. Start the task again."
        return Void("superseded", "digest_changed", sentence)
    return None
