"""Stores an action for each proposal of a draft, under the lock on its budgets."""

import logging
from collections.abc import Sequence

from sluicegate_contracts import DraftResult

from ..broker import Broker
from ..core.grant import thawed
from ..core.history import PastAction
from ..store import controls, pipeline_queries, reservations
from ..store.history import Histories
from ..store.unit import Row, Unit
from . import endings, outbox, proposals, retries, turns
from .briefing import Shown
from .screening import StoredState, check_draft, screen
from .text_checks import Checked
from .text_steps import Job, TextStage, unchanged

_log = logging.getLogger("sluicegate.pipeline")


async def _read(_: Broker, unit: Unit, job: Job[DraftResult]) -> Shown:
    return await proposals.shown_to(unit, job.task)


async def _check(broker: Broker, job: Job[DraftResult], shown: Shown) -> Checked:
    return await check_draft(broker, shown, job.answer)


def _askers(task: Row) -> set[tuple[str, str]]:
    users = {task.requester, *thawed(task.frozen_grant).redrafters}
    return {(task.account, user) for user in users}


async def _decide(
    broker: Broker, unit: Unit, done: Sequence[tuple[Job[DraftResult], Checked]]
) -> None:
    config = broker.config
    grants = {job.task.id: checked.shown.grant for job, checked in done if job.answer.proposals}
    done, _, windows = await unit.together(
        unchanged(broker, unit, done),
        reservations.lock(unit, grants.values()),
        outbox.windows(broker, unit, "order"),
    )
    proposing = [job.task for job, _ in done if job.answer.proposals]
    keys = [reservations.key_of(c.shown.grant, e.so_far) for _, c in done for e, _ in c.proposals]
    reserved, histories, versions, revoked, proposed = await unit.together(
        reservations.Reservations.of_tasks(unit, grants.items(), payee_keys=keys),
        Histories.around(unit, proposing),
        pipeline_queries.record_versions(unit, (job.task for job, _ in done)),
        controls.revoked_among(unit, {each for task in proposing for each in _askers(task)}),
        unit.each(turns.so_far(unit, job.task) for job, _ in done),
    )
    for (job, checked), so_far in zip(done, proposed, strict=True):
        task, draft, record = job.task, job.answer, checked.shown.grant.record
        version, why = versions.get((task.account, task.record)), None
        if draft.proposals and not revoked.isdisjoint(_askers(task)):
            why = turns.REVOKED
        elif so_far.continued and record and record.version != version:
            why = turns.RECORD_CHANGED
        if why:
            await retries.give_up(unit, job.step, why.code, why.sentence)
            continue
        stored = StoredState(
            record_version=version,
            reserved=reserved.seen_by(task.id, checked.shown.grant),
            history=histories.of(task),
            made=[action.decision for _, action in so_far.made],
            may_look_up=so_far.may_look_up,
            may_continue=so_far.may_continue,
        )
        try:
            result = screen(config, checked, stored)
        except Exception:
            _log.exception("a draft could not be screened")
            await retries.give_up(unit, job.step, "internal_error", STAGE.failure)
            continue
        unit.finish_step(job.step)
        for position, (action, marks) in enumerate(result.actions, len(so_far.proposed)):
            place = proposals.Place(position, so_far.next_round, stored.history)
            proposals.add_action(broker, unit, task, action, marks, place)
            if action.decision.verdict != "deny":
                histories.add(task, PastAction(action.decision.name))
            if action.decision.verdict == "allow":
                reserved.reserve(task.id, action)
        endings.after_draft(config, unit, so_far, checked.shown.exposure, draft, result)
    outbox.send_after_commit(broker, unit, windows)


STAGE = TextStage("draft", _read, _check, _decide, "The draft could not be checked.")
