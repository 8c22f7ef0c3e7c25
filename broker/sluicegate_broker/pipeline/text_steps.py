"""Takes a step that needs text work through its three phases: read, work, write.

The work runs in a confined child and can take seconds, so it runs outside any transaction. The
write then checks under the step's lock that what was read still stands, and starts over if not.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from ..broker import Broker
from ..store import pipeline_queries, step_queue
from ..store.unit import Read, Row, Stage, Unit
from . import batches, retries, usage

A = TypeVar("A")
R = TypeVar("R")
W = TypeVar("W")
# Gets the ids of steps that cannot be processed even alone.
Reject = Callable[[Sequence[str]], Awaitable[None]]
_log = logging.getLogger("sluicegate.pipeline")
# Work that takes longer goes on in the background, so that the steps behind it need not wait.
_PATIENCE_SECONDS = 0.2
# In one transaction. Drafts are decided under their budgets' locks, for which approvals wait.
_AT_A_TIME = 64
# Each further pass takes another recall or erasure. After that many, the step's deadline has it.
_PASSES = 5


@dataclass(frozen=True)
class Job(Generic[A]):
    """An open step and its task as they were read, with the worker's answer if there is one."""

    step: Row
    task: Row
    answer: A


@dataclass(frozen=True)
class TextStage(Generic[A, R, W]):
    stage: Stage
    read: Callable[[Broker, Unit, Job[A]], Read[R]]
    work: Callable[[Broker, Job[A], R], Awaitable[W]]
    # It begins with `unchanged`, and finishes each step that it acts on.
    write: Callable[[Broker, Unit, Sequence[tuple[Job[A], W]]], Awaitable[None]]
    # What the task's readers are told if the work fails.
    failure: str


AnyStage = TextStage[Any, Any, Any]
_Working = dict[asyncio.Task[Any], Job[Any]]
_FAILED = object()


async def unchanged(
    broker: Broker, unit: Unit, done: Sequence[tuple[Job[A], W]]
) -> list[tuple[Job[A], W]]:
    """Lock the steps, and keep those that are still open and whose task is as it was read."""
    if not done:
        return []
    stages, jobs = [done[0][0].step.stage], [job for job, _ in done]
    steps, tasks = await unit.together(
        step_queue.lock_steps(unit, stages, (job.step.id for job in jobs)),
        pipeline_queries.load_tasks(unit, (job.step.subject for job in jobs)),
    )
    batches.note_progress(broker, unit, steps.values())
    return [
        (job, result)
        for job, result in done
        if job.step.id in steps and tasks.get(job.step.subject) == job.task
    ]


async def _read(
    broker: Broker, stage: AnyStage, answers: Mapping[str, Any], accounts: Callable[[str], bool]
) -> list[tuple[Job[Any], Any]]:
    async with broker.store.no_transaction() as unit:
        found = await step_queue.open_steps(unit, stage.stage, answers)
        jobs = [Job(step, task, answers[step.id]) for step, task in found if accounts(step.account)]
        inputs = await unit.each(stage.read(broker, unit, job) for job in jobs)
    return list(zip(jobs, inputs, strict=True))


async def _work(broker: Broker, stage: AnyStage, job: Job[Any], read: Any) -> Any:
    try:
        return await stage.work(broker, job, read)
    except Exception:
        _log.exception("text could not be checked stage=%s", stage.stage)
        return _FAILED


async def _write(
    stage: AnyStage, broker: Broker, unit: Unit, done: Sequence[tuple[Job[Any], Any]]
) -> None:
    for job, _ in await unchanged(broker, unit, [each for each in done if each[1] is _FAILED]):
        await retries.give_up(unit, job.step, "internal_error", stage.failure)
    if worked := [each for each in done if each[1] is not _FAILED]:
        await stage.write(broker, unit, worked)
    finished, jobs = {step.id for step in unit.finished}, [job for job, _ in done]
    used_up = ((job.answer, job.step) for job in jobs if job.step.id in finished)
    await usage.count(broker, unit, used_up, {job.step.subject: job.task for job in jobs})
    await usage.count_late(broker, unit, (j.answer for j in jobs if j.step.id not in finished))


async def prepare(
    broker: Broker, stage: AnyStage, answers: Mapping[str, Any], accounts: Callable[[str], bool]
) -> Callable[[Unit], Awaitable[None]]:
    """Read and work, and give the write for the caller's own transaction."""
    inputs = await _read(broker, stage, answers, accounts)
    done = [(job, await _work(broker, stage, job, read)) for job, read in inputs]
    return lambda unit: _write(stage, broker, unit, done)


@dataclass(frozen=True)
class Run:
    """Takes a batch to its end. `accounts` says whose steps these answers may name."""

    broker: Broker
    stage: AnyStage
    accounts: Callable[[str], bool]
    reject: Reject

    async def take(self, answers: Mapping[str, Any], passes: int = 1) -> set[str]:
        """`answers` are by step id. Gives the ids that named an open step of this stage."""
        broker, stage = self.broker, self.stage
        in_hand = answers.keys() & broker.late_steps.keys()
        answers = {id_: answer for id_, answer in answers.items() if id_ not in in_hand}
        try:
            reading = partial(_read, broker, stage, answers, self.accounts)
            inputs = await batches.through_outages(reading)
        except Exception:
            return in_hand | await self._each_alone(answers, passes)
        working = {asyncio.create_task(_work(broker, stage, *each)): each[0] for each in inputs}
        await self._finish(working, passes)
        return in_hand | {job.step.id for job, _ in inputs}

    async def _each_alone(self, answers: Mapping[str, Any], passes: int) -> set[str]:
        """Also a lone one is tried again, since an erasure can come between two reads."""
        if len(answers) == 1 and passes > 1:
            _log.exception("an item could not be processed")
            await self.reject(list(answers))
            return set(answers)
        taken = [await self.take({id_: answer}, passes + 1) for id_, answer in answers.items()]
        return set().union(*taken)

    async def _finish(self, working: _Working, passes: int) -> None:
        if not working:
            return
        try:
            await asyncio.wait(working, timeout=_PATIENCE_SECONDS)
        except asyncio.CancelledError:
            for task in working:
                task.cancel()
            raise
        done = [(job, task.result()) for task, job in working.items() if task.done()]
        if late := {task: job for task, job in working.items() if not task.done()}:
            self.broker.late_steps.update({job.step.id: job.step for job in late.values()})
            self.broker.jobs.start(self._finish(late, passes))
        for at in range(0, len(done), _AT_A_TIME):
            await self._commit(done[at : at + _AT_A_TIME], passes)

    async def _commit(self, done: Sequence[tuple[Job[Any], Any]], passes: int) -> None:
        answers = {job.step.id: job.answer for job, _ in done}
        try:
            try:
                unit = await batches.commit(self.broker, partial(_write, self.stage), done)
            finally:
                for id_ in answers:
                    self.broker.late_steps.pop(id_, None)
        except Exception:
            await self._each_alone(answers, passes)
            return
        for step in unit.finished:
            answers.pop(step.id, None)
        if answers and passes < _PASSES:
            await self.take(answers, passes + 1)
