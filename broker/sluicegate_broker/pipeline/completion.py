"""Stores an action for each proposal of a draft, then ends its task or waits for its lookups."""

import json
import logging
from collections import Counter
from collections.abc import Sequence

from sluicegate_contracts import DraftResult

from ..broker import Broker
from ..config.checked import Config
from ..core.decision import Decision
from ..core.exposure import Exposure
from ..core.history import PastAction
from ..core.outlet import Leak
from ..store import controls, pipeline_queries, reservations
from ..store.history import Histories
from ..store.tables import tasks
from ..store.unit import Row, Unit
from . import alerts, lookups, proposals, retries
from .batches import answered
from .briefing import Shown
from .screening import Screened, StoredState, check_draft, screen
from .task_settings import note_model

_log = logging.getLogger("sluicegate.flow")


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


async def _screen(
    broker: Broker, shown: Shown, draft: DraftResult, stored: StoredState
) -> Screened | None:
    try:
        return screen(broker.config, await check_draft(broker, shown, draft), stored)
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
    if result.text is None:
        unit.record(task.account, "task.looking_up", task.id, None, **detail)
        unit.add_step("retrieve", task.account, task.id, task.traceparent)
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
    found = await pipeline_queries.load_tasks(unit, (step.subject for _, step in pairs))
    all_shown = await proposals.shown_to(unit, list(found.values()))
    proposing = {s.subject: all_shown[s.subject].grant for d, s in pairs if d.proposals}
    await reservations.lock(unit, proposing.values())
    reserved = await reservations.Reservations.of_tasks(unit, proposing)
    histories = await Histories.around(unit, (found[id_] for id_ in proposing))
    versions = await pipeline_queries.record_versions(unit, found.values())
    proposed = await lookups.proposed_before(unit, found.values())
    revoked = await controls.revoked_among(
        unit, {(found[id_].account, found[id_].requester) for id_ in proposing}
    )
    for draft, step in pairs:
        task, shown, earlier = found[step.subject], all_shown[step.subject], proposed[step.subject]
        if draft.proposals and (task.account, task.requester) in revoked:
            await retries.give_up(unit, step, "user_revoked", "Its requester is revoked.")
            continue
        round_ = lookups.next_round(earlier)
        stored = StoredState(
            record_version=versions.get((task.account, task.record)),
            reserved=reserved.seen_by(task.id, shown.grant),
            history=histories.of(task),
            made_lookups=[Decision.model_validate_json(r.decision) for r in lookups.made(earlier)],
            may_look_up=round_ < lookups.ROUNDS,
        )
        result = await _screen(broker, shown, draft, stored)
        if result is None:
            await retries.give_up(unit, step, "internal_error", "The draft could not be checked.")
            continue
        unit.finish_step(step)
        for position, (action, marks) in enumerate(result.actions, len(earlier)):
            place = proposals.Place(position, round_, stored.history)
            proposals.add_action(broker, unit, task, action, marks, place)
            if action.decision.verdict != "deny":
                histories.add(task, PastAction(action.decision.name))
            if action.decision.verdict == "allow":
                reserved.reserve(task.id, action)
        _end(config, unit, task, shown.exposure, draft, result)
