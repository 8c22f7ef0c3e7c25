"""Runs a batch in one transaction, waits out a database outage, and isolates a bad item."""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

from sluicegate_contracts._messages import Answer
from sluicegate_infra.tasks import back_off

from ..broker import Broker
from ..store import step_queue
from ..store.database import StoreUnavailable
from ..store.unit import Row, Stage, Unit
from . import usage

T = TypeVar("T")
A = TypeVar("A", bound=Answer)
Handler = Callable[[Broker, Unit, Sequence[T]], Awaitable[None]]
_log = logging.getLogger("sluicegate.pipeline")


class TooLargeTogether(Exception):
    """The items are fine, but should be handled one at a time."""


async def through_outages(attempt: Callable[[], Awaitable[T]]) -> T:
    failures = itertools.count(1)
    while True:
        try:
            return await attempt()
        except StoreUnavailable:
            _log.warning("the database is unavailable; work is paused", exc_info=True)
            await asyncio.sleep(back_off(next(failures), 0.1, 5))


async def commit(broker: Broker, handler: Handler[T], items: Sequence[T], *locks: str) -> Unit:
    """`locks` are held shared. Gives the unit that committed."""

    async def attempt() -> Unit:
        async with broker.store.in_pipeline(*locks) as unit:
            await handler(broker, unit, items)
        return unit

    return await through_outages(attempt)


async def run(broker: Broker, handler: Handler[T], items: Sequence[T], *locks: str) -> list[T]:
    """Commit all that can be, and return the items that fail on their own."""
    try:
        await commit(broker, handler, items, *locks)
    except Exception:
        if len(items) == 1:
            _log.exception("an item could not be processed")
            return list(items)
        alone = partial(run, broker, handler)
        return [bad for item in items for bad in await alone([item], *locks)]
    return []


def note_stale(answers: Sequence[Answer], count: int) -> None:
    if count:
        _log.info("stale answers type=%s count=%d", answers[0].TYPE, count)


def first_answers(answers: Sequence[A], open_rows: Mapping[str, Row]) -> Iterator[tuple[A, Row]]:
    """Pair each open row with the first answer that names it. The rest are only counted."""
    rows = dict(open_rows)
    for answer in answers:
        if row := rows.pop(answer.step_id, None):
            yield answer, row
    note_stale(answers, len(answers) - len(open_rows))


def note_progress(broker: Broker, unit: Unit, steps: Iterable[Row]) -> None:
    """For locked steps that have been answered. One pool's answers make no other's steps late."""

    def note() -> None:
        # An answer to a step that was sent again may be to any of its sendings.
        for step in (each for each in steps if each.tries == 1 and each.sent_at):
            key = step.stage, broker.layout.pool_of.get(step.account)
            broker.answered_through[key] = max(step.sent_at, broker.answered_through.get(key, 0))

    unit.after_commit.append(note)


async def answered(
    broker: Broker, unit: Unit, stages: Sequence[Stage], answers: Sequence[A]
) -> list[tuple[A, Row]]:
    """Lock the steps that these answers name, and count their tokens."""
    steps = await step_queue.lock_steps(unit, stages, (answer.step_id for answer in answers))
    note_progress(broker, unit, steps.values())
    pairs = list(first_answers(answers, steps))
    await usage.count(broker, unit, pairs)
    await usage.count_late(broker, unit, (each for each in answers if each.step_id not in steps))
    return pairs
