"""An action's states, its digest, and what must still hold when it is approved and leased."""

import hmac
import json
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from sluicegate_contracts import Thread

from .access import Session
from .decision import Decision
from .exposure import Call, Exposure
from .grant import Grant
from .policy import Case, Policy, PolicyError, Question, Ruling
from .recipients import attachments, goes_to_customer
from .workflow import Tool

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

# Every change of state that the broker makes. No path leads back to review. An action goes back
# to `authorized` only if nothing was sent, or if a repeat does no harm. An executor's word that
# it was done counts whenever it comes.
TRANSITIONS: dict[ActionState, tuple[ActionState, ...]] = {
    # To `unknown` only after a restore: it may have been approved and sent since the backup.
    "in_review": ("authorized", "rejected", "expired", "superseded", "frozen", "unknown"),
    "authorized": (
        "executing",
        "rejected",
        "expired",
        "superseded",
        "frozen",
        "failed",
        "unknown",
        "done",
    ),
    "executing": ("done", "failed", "unknown", "authorized"),
    "unknown": ("done", "failed", "unknown"),
    "failed": ("done",),
}
# In these an action has taken effect, or still may, and so holds its share of the budgets.
RESERVING: frozenset[ActionState] = frozenset({"authorized", "executing", "done", "unknown"})


@dataclass(frozen=True)
class Action:
    """A decided proposal, with all that it was decided on."""

    id: str
    grant: Grant
    exposure: Exposure
    decision: Decision
    # Keys the digest, so that the digest in the ledger cannot be used to guess the content.
    salt: str
    # What thresholds are held against: as it was last worked out, until the action is authorized.
    total: Decimal = Decimal(0)
    editors: frozenset[str] = frozenset()
    approvers: tuple[Session, ...] = ()

    @property
    def tool(self) -> Tool:
        """As the grant froze it. A denied action may have none."""
        return self.grant.tools[self.decision.name].spec

    @property
    def people(self) -> frozenset[str]:
        """All on whose word it stands."""
        return self.editors | {each.user for each in (self.grant.session, *self.approvers)}

    @property
    def is_reply(self) -> bool:
        """Whether it carries the draft to the record's customer."""
        to_customer = goes_to_customer(self.grant, self.tool, self.decision.arguments)
        return self.tool.reply is not None and to_customer

    def as_call(self, values: Mapping[str, str]) -> Call:
        """Check 31. To leave an argument out is a choice too, unless a pin made it."""
        name, found = self.decision.name, self.decision.provenance
        pins, keys = self.grant.tools[name].pins, self.tool.arguments
        trusted = all(found[key].trusted if key in found else pins.get(key) == () for key in keys)
        return Call(tool=name, action=self.id, values=dict(values), trusted=trusted)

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
            attached = attachments(self.tool, self.exposure, decision.arguments)
            files = [(each.name, each.sha256) for each in attached]
        covered = [
            self.id,
            decision.name,
            decision.arguments,
            files,
            self.thread and self.thread.model_dump(),
        ]
        text = json.dumps([*covered, record_version, connector_revision], sort_keys=True)
        return hmac.digest(self.salt.encode(), text.encode(), "sha256").hex()

    def ask(
        self, policy: Policy, approver: Session | None, question: Question = "approve"
    ) -> Ruling:
        """The policy's own answer. Raises PolicyError."""
        name, arguments = self.decision.name, self.decision.arguments
        case = Case(self.grant, self.exposure, name, arguments, self.total, self.editors)
        if approver is None:
            return policy.ask("run_unreviewed", self.grant.session, case)
        return policy.ask(question, approver, case)

    def permitted(self, policy: Policy, approver: Session | None) -> bool:
        """Whether `approver` may approve it or, with none, whether it may run unreviewed."""
        if approver is None and self.decision.verdict != "allow":
            return False
        try:
            return self.tool.lookup or self.ask(policy, approver).permitted
        except PolicyError:
            return False

    def may_run(self, policy: Policy) -> bool:
        """Whether the policy lets it run unreviewed, or enough distinct people approve it."""
        if not self.approvers:
            return self.permitted(policy, None)
        standing = {each.user for each in self.approvers if self.permitted(policy, each)}
        return len(standing) >= self.tool.reviewers_for(self.total)


@dataclass(frozen=True)
class Void:
    """Why an action may no longer run."""

    state: ActionState
    code: str
    sentence: str


EXPIRED = Void("expired", "expired", "It was not carried out in time.")
NOT_PERMITTED = Void("superseded", "no_longer_permitted", "The policy no longer permits it.")
RECORD_CHANGED = Void("superseded", "record_changed", "The record changed.")
DIGEST_CHANGED = Void(
    "superseded", "digest_changed", "The action, its tool or its connector changed."
)
RESULT_CHANGED = Void(
    "superseded", "result_changed", "The rules for a result that it rests on have changed."
)
RECALLED = Void("frozen", "recalled", "A document that the models saw has been recalled.")
WITHDRAWN = Void("superseded", "upload_withdrawn", "A file that the models saw has been withdrawn.")
ERASED = Void("superseded", "erased", "Data that it was drafted from has been erased.")
REVOKED = Void(
    "superseded", "user_revoked", "Someone who asked for, edited or approved it is revoked."
)
TASK_CANCELLED = Void("rejected", "cancelled", "Its task has been cancelled.")
REDRAFTED = Void("superseded", "redrafted", "A redraft has taken its place.")
ANSWERED = Void("superseded", "answered_by_hand", "A reply that was written by hand has been sent.")
FOLLOWED_UP = Void("superseded", "followed_up", "The customer wrote again, and a new task answers.")
# With these codes something else does the action's job, so nobody need attend to it.
TAKEN_OVER = (REDRAFTED.code, ANSWERED.code, FOLLOWED_UP.code)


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
        return RECORD_CHANGED
    if connector_revision is None:
        return Void("superseded", "tool_withdrawn", "The account may no longer use this tool.")
    if not hmac.compare_digest(digest, action.digest(record_version, connector_revision)):
        return DIGEST_CHANGED
    return None
