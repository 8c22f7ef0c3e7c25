"""A person stops a running task."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..core.approval import TASK_CANCELLED
from ..core.base import Refusal
from ..core.history import LIVE
from ..pipeline import actions, attention
from ..store import abandoned_steps, pending_actions, reads, running_tasks, tables
from ..store.unit import Row, Unit
from . import redrafts, tasks
from .actions import Cancellation
from .caller import Caller
from .inputs import checked_id
from .task_outcomes import awaited
from .views import TaskView


def _goes_on(task: Row, its_actions: Sequence[Row]) -> bool:
    action = awaited(task, its_actions)
    return task.state == "running" or (action is not None and action.state in LIVE)


def _check(caller: Caller, task: Row, its_actions: Sequence[Row]) -> None:
    if "admin" not in caller.session.roles:
        effects = [row for row in its_actions if not row.lookup]
        redrafts.check_requester_or_reviewer(caller, task, effects, "cancel")
    if not _goes_on(task, its_actions) and task.cancelled_at is None:
        detail = (
            f"The task is {task.state}, and no longer running. To stop one of its actions, reject"
            " or cancel that action."
        )
        raise Refusal("conflict", "not_running", detail)


async def _checked(caller: Caller, id_: str) -> Row:
    session = caller.session
    async with caller.transaction() as unit:
        task = await reads.task(unit, session, checked_id(id_, "task"))
        _check(caller, task, await pending_actions.of_tasks(unit, task.account, [id_], lock=False))
    return task


async def may_cancel(caller: Caller, id_: str) -> bool:
    try:
        return bool((await _checked(caller, id_)).cancelled_at is None)
    except Refusal:
        return False


async def _stop(caller: Caller, unit: Unit, id_: str, reason: str) -> None:
    session = caller.session
    task, steps, its_actions = await running_tasks.lock(unit, session, id_)
    _check(caller, task, its_actions)
    if task.cancelled_at is not None:
        return
    # A worker's answer to a step that is gone stores nothing.
    for step in steps:
        unit.finish_step(step)
    abandoned_steps.keep(unit, steps)
    sentence = f"Cancelled by {session.user}. {reason}".strip()
    error = json.dumps({"code": TASK_CANCELLED.code, "detail": sentence})
    unit.update(tables.tasks, id_, state="failed", error=error, awaits=None, cancelled_at=unit.now)
    unit.record(task.account, "task.cancelled", id_, caller.actor, code=TASK_CANCELLED.code)
    for row in its_actions:
        if row.state in ("in_review", "authorized"):
            actions.void(unit, row, replace(TASK_CANCELLED, sentence=sentence), actor=caller.actor)
    # Nobody else waits for the answer to a person's own question.
    if task.record or task.requester != session.user:
        attention.of_task(unit, task, "task_cancelled")
    unit.changed.add(id_)


async def cancel(caller: Caller, id_: str, asked: Cancellation) -> TaskView:
    """To do so again changes nothing."""
    broker, task = caller.broker, await _checked(caller, id_)
    # These take the pipeline's connections, so an account's cancellations queue.
    async with broker.cancelling[caller.session.account]:
        while task.cancelled_at is None:
            with suppress(running_tasks.MovedOn):
                async with broker.store.in_pipeline() as unit:
                    await _stop(caller, unit, id_, asked.reason)
                break
    return await tasks.get(caller, id_)
