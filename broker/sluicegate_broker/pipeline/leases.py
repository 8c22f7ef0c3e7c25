"""Builds the lease of an action that may be sent, and seals it to the executor that claimed it."""

import hashlib
import logging
from collections.abc import Sequence
from datetime import UTC, datetime

from sluicegate_contracts import Attachment, Claim, Lease, LeasedAction

from ..broker import Broker
from ..config.checked import Config
from ..connectors import CredentialUnavailable, Sending, Unsendable
from ..core.approval import Action, Void
from ..core.history import PastAction
from ..core.recipients import attachments
from ..store import pipeline_queries, tables
from ..store.unit import Row, Unit, new_step_id
from . import actions, idempotency

_log = logging.getLogger("sluicegate.pipeline")
# Covers clocks that differ, and the outcome's way back.
MARGIN_SECONDS = 5


def quiet_from(config: Config, unit: Unit, action: Action) -> float:
    """When a lease that is granted now can no longer be sending."""
    timeout = config.connectors[action.tool.connector].spec.timeout_seconds
    return unit.now + config.delivery.lease_seconds + timeout + MARGIN_SECONDS


def may_be_checked(config: Config, unit: Unit, row: Row, action: Action) -> bool:
    """Another server than the one that was sent to would know nothing, and say "not sent"."""
    request = action.tool.request
    unchanged = actions.revision_now(config, row, action) == row.revision
    return bool(request and request.status) and unchanged and unit.now >= row.quiet_at


async def _attached(unit: Unit, action: Action) -> tuple[Attachment, ...]:
    approved = attachments(action.tool, action.exposure, action.decision.arguments)
    files = await pipeline_queries.load_files(unit, (document.id for document in approved))
    if any(hashlib.sha256(files[d.id].content).hexdigest() != d.sha256 for d in approved):
        raise AssertionError("an attachment is not the file that was approved")
    return tuple(Attachment(name=d.name, content=files[d.id].content) for d in approved)


async def _queue(
    config: Config, unit: Unit, row: Row, action: Action, claim: Claim, key: str
) -> int:
    """Queue the lease of an action or, if it is `unknown`, of its status check. Gives its size."""
    connector = config.connectors[action.tool.connector]
    quiet_at = quiet_from(config, unit, action)
    sending = Sending(
        account=row.account,
        action_id=row.id,
        key=key,
        tool=action.tool,
        arguments=action.decision.arguments,
        until=quiet_at,
        attachments=await _attached(unit, action),
        thread=action.thread,
        reviewed=bool(action.approvers),
        status_check=row.state == "unknown",
    )
    build = connector.request
    request = await unit.compute(build, sending) if connector.request_is_slow else build(sending)
    leased = LeasedAction(
        step_id=new_step_id(),
        action_id=row.id,
        tool=row.tool,
        start_by=datetime.fromtimestamp(unit.now + config.delivery.lease_seconds, UTC),
        timeout_seconds=connector.spec.timeout_seconds,
        documents=action.exposure.for_spans(),
        request=request,
    )
    unit.insert(
        tables.leases,
        id=leased.step_id,
        account=row.account,
        action_id=row.id,
        status_check=sending.status_check,
    )
    if sending.status_check:
        here = row.traceparent
        unit.update(tables.actions, row.id, due_at=quiet_at, status_checks=row.status_checks + 1)
        unit.record(row.account, "action.status_check", row.id, task=row.task_id)
    else:
        here = actions.move(
            unit,
            row,
            "executing",
            "leased",
            "An executor is carrying it out.",
            lease_id=leased.step_id,
            leased_at=unit.now,
            attempts=row.attempts + 1,
            idempotency_key=key,
            message_id=connector.message_id(row.id),
            due_at=quiet_at,
            quiet_at=quiet_at,
        )
    message = Lease.seal(leased, claim).model_dump_json()
    unit.add_step("lease", row.account, row.id, here, message)
    return len(message)


async def grant(
    broker: Broker,
    unit: Unit,
    row: Row,
    action: Action,
    claim: Claim,
    history: Sequence[PastAction],
) -> int:
    """Gives its size, which is 0 if it has to wait or cannot be sent."""
    config, key = broker.config, row.idempotency_key
    # While it waited, another action on the record may have spent the key.
    if idempotency.runs_once(action) and not row.attempts and row.doubted_at is None:
        key = idempotency.next_key(broker, row, action, history)
    try:
        return await _queue(config, unit, row, action, claim, key)
    except CredentialUnavailable as error:
        _log.warning("a credential is unavailable connector=%s", action.tool.connector)
        if row.state == "authorized":
            actions.explain(unit, row, "credential_unavailable", f"It waits. {error}")
        actions.order(unit, row, row.traceparent, config.delivery.wait_after(2))
    except Unsendable as error:
        if row.state == "authorized":
            actions.void(unit, row, Void("failed", "invalid_request", str(error)))
    return 0
