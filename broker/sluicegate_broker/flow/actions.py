"""Changes of an action's state. Each is checked against the table, and written to the ledger."""

import json
from typing import Any

from sluicegate_infra import telemetry

from ..config import Config
from ..core.approval import TRANSITIONS, Action, ActionState, Void, voided
from ..core.decide import Decision
from ..core.exposure import Exposure
from ..core.grant import Grant
from ..store.tables import actions
from ..store.unit import Row, Unit


def load(row: Row, task: Row | None = None) -> Action:
    """From an action's row, and its task's unless the two were joined."""
    task = task or row
    return Action(
        id=row.id,
        grant=Grant.model_validate_json(task.frozen_grant),
        exposure=Exposure.model_validate_json(task.exposure),
        decision=Decision.model_validate_json(row.decision),
        salt=row.salt,
    )


def check_present(
    config: Config, row: Row, action: Action, now: float, versions: dict[tuple[str, str], int]
) -> Void | None:
    """Whether anything that the digest covers has changed, or the time has run out."""
    revision = config.revision(
        row.account, config.tool(row.account, action.grant.workflow, action.decision.name)
    )
    version = versions.get((row.account, row.record))
    return voided(action, row.digest, row.expires_at, now, version, revision)


def move(
    unit: Unit,
    row: Row,
    state: ActionState,
    code: str,
    sentence: str,
    actor: str | None = None,
    **columns: Any,
) -> str:
    """Move a locked action. `sentence` is for its readers. Returns the span's traceparent."""
    if state not in TRANSITIONS.get(row.state, ()):
        raise AssertionError(f"an action cannot go from {row.state} to {state}")
    cause = json.dumps({"code": code, "detail": sentence})
    unit.update(actions, row.id, **{"due_at": None, **columns}, state=state, cause=cause)
    unit.record(
        row.account,
        f"action.{state}",
        row.id,
        actor,
        task=row.task_id,
        code=code,
        digest=row.digest,
    )
    unit.changed.add(row.id)
    attributes = {"sluicegate.action.id": row.id, "sluicegate.reasons": [code]}
    span = telemetry.start_span(f"action {state}", row.traceparent, attributes)
    unit.spans.append(span)
    return telemetry.traceparent(span)


def void(unit: Unit, row: Row, why: Void) -> None:
    move(unit, row, why.state, why.code, why.sentence)


def authorize(
    unit: Unit,
    row: Row,
    code: str,
    sentence: str,
    actor: str | None = None,
    delay: float = 0,
    **columns: Any,
) -> None:
    """Make an action ready for an executor, and queue its order in the same transaction."""
    here = move(unit, row, "authorized", code, sentence, actor, due_at=row.expires_at, **columns)
    unit.add_step("order", row.account, row.id, here, delay=delay)
