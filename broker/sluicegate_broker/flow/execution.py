"""Claims, leases and outcomes: an authorized action runs at most once (guarantee 8)."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime

from sluicegate_contracts import Attachment, Claim, Lease, LeasedAction, Outcome
from sluicegate_contracts._execution import OutcomeCode

from ..broker import Broker
from ..connectors import Sending
from ..core.access import Session
from ..core.approval import EXPIRED, NOT_PERMITTED, Action
from ..core.decide import attachments
from ..store import work
from ..store.unit import Row, Unit, new_step_id
from . import actions
from .batches import TooLargeTogether, answered, first_answers
from .filing import file_sent_mail

# Covers clocks that differ, and the outcome's way back.
_MARGIN_SECONDS = 5
# Quick at first, for a dropped connection, then long enough for greylisting or a restart.
_RETRY_SECONDS = (1, 10, 300, 1_800)

_SENTENCES: dict[OutcomeCode, str] = {
    "accepted": "The mail server accepted it.",
    "lease_expired": "The executor got its lease too late.",
    "invalid_request": "The executor refused the request.",
    "connection_failed": "The mail server could not be reached.",
    "tls_failed": "No verified TLS connection to the mail server could be made.",
    "authentication_failed": "The mail server refused the credential.",
    "sender_refused": "The mail server refused the sender.",
    "recipient_refused": "The mail server refused the recipient.",
    "message_refused": "The mail server refused the message.",
    "no_answer": "The mail server did not say whether it took the message.",
    "internal_error": "The executor met an error.",
}


async def _lease(broker: Broker, unit: Unit, row: Row, action: Action, claim: Claim) -> int:
    """Mark the action as executing and queue its lease. Returns the lease's size."""
    arguments = action.decision.arguments
    tool = action.grant.tools[action.decision.name].spec
    connector = broker.config.connectors[tool.connector]
    approved = attachments(tool, action.exposure, arguments)
    files = await work.load_files(unit, (document.id for document in approved))
    if any(hashlib.sha256(files[d.id].content).hexdigest() != d.sha256 for d in approved):
        raise AssertionError("an attachment is not the file that was approved")
    attached = [Attachment(name=d.name, content=files[d.id].content) for d in approved]

    sending = Sending(
        row.account, row.id, row.id, tool, arguments, unit.now, tuple(attached), action.thread
    )
    request = await unit.compute(connector.request, sending)
    start_by = unit.now + broker.config.delivery.lease_seconds
    leased = LeasedAction(
        step_id=new_step_id(),
        action_id=row.id,
        tool=action.decision.name,
        start_by=datetime.fromtimestamp(start_by, UTC),
        timeout_seconds=connector.spec.timeout_seconds,
        documents=action.exposure.sources(),
        request=request,
    )
    here = actions.move(
        unit,
        row,
        "executing",
        "leased",
        "An executor is carrying it out.",
        lease_id=leased.step_id,
        attempts=row.attempts + 1,
        message_id=getattr(request, "message_id", None),
        due_at=start_by + leased.timeout_seconds + _MARGIN_SECONDS,
    )
    message = Lease.seal(leased, claim).model_dump_json()
    unit.add_step("lease", row.account, row.id, here, message)
    return len(message)


async def grant_leases(broker: Broker, unit: Unit, claims: Sequence[Claim]) -> None:
    """The first claim uses up its order, so no other claim can win that attempt."""
    config = broker.config
    # A lease to a key that its executor has dropped would only turn into `unknown`.
    needed_until = unit.now + _MARGIN_SECONDS
    live = [claim for claim in claims if claim.key_held_until.timestamp() > needed_until]
    pairs = await answered(unit, ("order",), live)
    rows = await work.lock_actions(unit, (step.subject for _, step in pairs))
    versions = await work.record_versions(unit, rows.values())
    size = 0
    for claim, step in pairs:
        unit.finish_step(step)
        row = rows[step.subject]
        if row.state != "authorized":
            continue
        action = actions.load(row)
        approver = Session.model_validate_json(row.approver) if row.approver else None
        if why := actions.check_present(config, row, action, unit.now, versions):
            actions.void(unit, row, why)
        elif not action.permitted(config.policy, approver):
            actions.void(unit, row, NOT_PERMITTED)
        elif size > work.BATCH_BYTES:
            raise TooLargeTogether
        else:
            size += await _lease(broker, unit, row, action, claim)


async def record_outcomes(broker: Broker, unit: Unit, outcomes: Sequence[Outcome]) -> None:
    """Only the current lease's outcome counts, and only once. It counts even when it is late."""
    rows = await work.lock_leased(unit, (outcome.step_id for outcome in outcomes))
    for outcome, row in first_answers(outcomes, rows):
        sentence = f"{_SENTENCES[outcome.code]} {outcome.receipt}".strip()
        # Once people have seen `unknown` they may have sent it by hand, so it is not retried.
        may_retry = row.state == "executing" and row.attempts < broker.config.delivery.attempts
        if outcome.status == "failed" and outcome.retryable and may_retry:
            sentence += " Nothing was sent, and it will be tried again."
            delay = _RETRY_SECONDS[min(row.attempts, len(_RETRY_SECONDS)) - 1]
            actions.authorize(unit, row, outcome.code, sentence, delay=delay, lease_id=None)
        else:
            here = actions.move(unit, row, outcome.status, outcome.code, sentence, lease_id=None)
            if outcome.status == "done":
                file_sent_mail(unit, actions.load(row), here)


async def settle_overdue(unit: Unit) -> bool:
    """Expire what waited too long, and mark as unknown what an executor never reported."""
    rows = await work.overdue_actions(unit)
    for row in rows:
        if row.state == "executing":
            sentence = "The executor never reported. Look for the Message-ID at the mail server."
            actions.move(unit, row, "unknown", "no_outcome", sentence)
        else:
            actions.void(unit, row, EXPIRED)
    return bool(rows)
