"""Runs a batch in one transaction, waits out a database outage, and isolates a bad item."""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import TypeVar

from sluicegate_contracts._messages import Answer
from sluicegate_infra.tasks import back_off

from ..broker import Broker
from ..store import pipeline_queries
from ..store.database import StoreUnavailable
from ..store.unit import Row, Stage, Unit

T = TypeVar("T")
A = TypeVar("A", bound=Answer)
Handler = Callable[[Broker, Unit, Sequence[T]], Awaitable[None]]
_log = logging.getLogger("sluicegate.flow")


class TooLargeTogether(Exception):
    """The items are fine, but should be handled one at a time."""


async def _commit(broker: Broker, handler: Handler[T], items: Sequence[T]) -> None:
    for failures in itertools.count(1):
        try:
            async with broker.store.in_flow() as unit:
                await handler(broker, unit, items)
            return
        except StoreUnavailable:
            _log.warning("the database is unavailable; work is paused", exc_info=True)
            await asyncio.sleep(back_off(failures, 0.1, 5))


async def run(
    broker: Broker, handler: Handler[T], items: Sequence[T], most: int | None = None
) -> list[T]:
    """Commit all that can be, `most` at a time, and return the items that fail on their own."""
    if most and len(items) > most:
        slices = (items[at : at + most] for at in range(0, len(items), most))
        return [bad for each in slices for bad in await run(broker, handler, each)]
    try:
        await _commit(broker, handler, items)
    except Exception:
        if len(items) == 1:
            _log.exception("an item could not be processed")
            return list(items)
        return [bad for item in items for bad in await run(broker, handler, [item])]
    return []


def first_answers(answers: Sequence[A], open_rows: Mapping[str, Row]) -> Iterator[tuple[A, Row]]:
    """Pair each open row with the first answer that names it. The rest are only counted."""
    rows = dict(open_rows)
    for answer in answers:
        if row := rows.pop(answer.step_id, None):
            yield answer, row
    if stale := len(answers) - len(open_rows):
        _log.info("stale answers type=%s count=%d", answers[0].TYPE, stale)


async def answered(
    unit: Unit, stages: Sequence[Stage], answers: Sequence[A]
) -> list[tuple[A, Row]]:
    """Lock the steps that these answers name."""
    steps = await pipeline_queries.lock_steps(unit, stages, (answer.step_id for answer in answers))
    # An answer to a step that was sent again may be to any of its sendings.
    for step in (each for each in steps.values() if each.tries == 1 and each.sent_at):
        newest = max(step.sent_at, unit.answered_through.get(step.stage, 0))
        unit.answered_through[step.stage] = newest
    return list(first_answers(answers, steps))
