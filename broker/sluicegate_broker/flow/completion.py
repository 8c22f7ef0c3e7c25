"""Ends a task: stores its screened text, and an action for each decided proposal."""

import json
import logging
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence

from sluicegate_contracts import DraftResult
from sluicegate_infra import telemetry

from ..broker import Broker
from ..config import Config
from ..core.approval import Action, ActionState
from ..core.canaries import Leak
from ..core.exposure import Excerpt, Exposure
from ..core.grant import Grant
from ..store import work
from ..store.tables import actions, tasks
from ..store.unit import Row, Unit, new_id
from . import alerts, retries
from .batches import answered
from .briefing import Briefing
from .screening import MARKS, Marks, Screened, Shown, screen
from .settings import note_model

_log = logging.getLogger("sluicegate.flow")
_FIRST_STATE: dict[str, ActionState] = {
    "allow": "authorized",
    "review": "in_review",
    "deny": "denied",
}


def block(
    unit: Unit, task: Row, exposure: Exposure, leaks: Sequence[Leak], **detail: object
) -> None:
    """End a task with its text withheld."""
    first = leaks[0]
    source = f"It is {exposure.document(first.document_id).name}. " if first.document_id else ""
    error = {"code": first.kind, "detail": f"{first.sentence} {source}The text is withheld."}
    unit.update(tasks, task.id, state="blocked", error=json.dumps(error))
    unit.record(task.account, "task.blocked", task.id, None, code=first.kind, **detail)
    alerts.of_leaks(unit, task, exposure, leaks)
    unit.changed.add(task.id)


def _add_action(
    config: Config,
    unit: Unit,
    task: Row,
    position: int,
    action: Action,
    marks: Marks,
    record_version: int | None,
) -> None:
    grant, exposure, decision = action.grant, action.exposure, action.decision
    expires_at = unit.now + config.limits.approval_hours * 3_600
    revision = config.revision(
        task.account, config.tool(task.account, grant.workflow, decision.name)
    )
    digest = action.digest(record_version, revision)
    unit.insert(
        actions,
        id=action.id,
        account=task.account,
        task_id=task.id,
        position=position,
        decision=decision.model_dump_json(),
        marks=MARKS.dump_json(marks).decode(),
        salt=action.salt,
        digest=digest,
        state=_FIRST_STATE[decision.verdict],
        attempts=0,
        expires_at=expires_at,
        due_at=None if decision.verdict == "deny" else expires_at,
        created_at=unit.now,
    )
    # A name that is not in the grant is the model's own text, so it stays out of telemetry.
    tool = decision.name if decision.name in grant.tools else "unknown"
    unit.record(
        task.account,
        "action.decided",
        action.id,
        task=task.id,
        tool=tool,
        verdict=decision.verdict,
        reasons=decision.reasons,
        documents={each.id: each.labels.origin for each in exposure.documents},
        traced_to=decision.traced_to,
        removed=Counter(each.kind for removed in decision.removed.values() for each in removed),
        digest=digest,
        policy_revision=config.policy.revision,
        connector_revision=revision,
    )
    alerts.of_leaks(unit, task, exposure, decision.leaks, action.id)
    attributes = {
        "sluicegate.action.id": action.id,
        "sluicegate.verdict": decision.verdict,
        "sluicegate.reasons": decision.reasons,
    }
    span = telemetry.start_span(f"decide {tool}", task.traceparent, attributes, exposure.sources())
    unit.spans.append(span)
    if decision.verdict == "allow":
        unit.add_step("order", task.account, action.id, telemetry.traceparent(span))


def _shown(task: Row, briefing: Briefing, passages: Mapping[int, Row]) -> Shown:
    rows = (passages[id_] for id_ in briefing.passages)
    return Shown(
        task.instruction,
        Grant.model_validate_json(task.frozen_grant),
        Exposure.model_validate_json(task.exposure),
        briefing,
        [
            Excerpt(document_id=row.document_id, location=row.location, text=row.text)
            for row in rows
        ],
    )


def _screen(
    config: Config, shown: Shown, draft: DraftResult, record_version: int | None
) -> Screened | None:
    try:
        return screen(config, shown, draft, record_version)
    except Exception:
        _log.exception("a draft could not be screened")
        return None


def _end(
    config: Config, unit: Unit, task: Row, exposure: Exposure, draft: DraftResult, result: Screened
) -> None:
    note_model(config, unit, task, "drafter", draft.model)
    detail = {
        "proposals": len(draft.proposals),
        "prompt_revision": draft.model.prompt_revision,
        "policy_revision": config.policy.revision,
    }
    if result.leaks:
        block(unit, task, exposure, result.leaks, **detail)
        return
    findings = result.findings
    unit.update(
        tasks, task.id, state="completed", text=result.text, findings=findings.model_dump_json()
    )
    removed = Counter(each.kind for each in findings.removed)
    marks = Counter(each.status for each in findings.marks)
    unit.record(
        task.account, "task.completed", task.id, None, removed=removed, marks=marks, **detail
    )
    unit.changed.add(task.id)


async def complete_tasks(broker: Broker, unit: Unit, results: Sequence[DraftResult]) -> None:
    config = broker.config
    pairs = await answered(unit, ("draft",), results)
    found = await work.load_tasks(unit, (step.subject for _, step in pairs))
    versions = await work.record_versions(unit, found.values())
    briefings = {id_: Briefing.model_validate_json(task.briefing) for id_, task in found.items()}
    passages = await work.load_passages(unit, (p for b in briefings.values() for p in b.passages))
    for draft, step in pairs:
        task = found[step.subject]
        shown = _shown(task, briefings[task.id], passages)
        version = versions.get((task.account, task.record))
        result = await unit.compute(_screen, config, shown, draft, version)
        if result is None:
            await retries.give_up(unit, step, "internal_error", "The draft could not be checked.")
            continue
        unit.finish_step(step)
        for position, (decision, marks) in enumerate(result.decisions):
            salt = secrets.token_hex(32)
            action = Action(new_id("act"), shown.grant, shown.exposure, decision, salt)
            _add_action(config, unit, task, position, action, marks, version)
        _end(config, unit, task, shown.exposure, draft, result)
