"""Masks a document's next passages, and asks the extractor for their vectors."""

from collections.abc import Sequence

from sluicegate_notation.struck import without_struck

from ..broker import Broker
from ..core.access import LIBRARY
from ..store import library
from ..store.unit import Row, Unit
from .briefing import embed_request
from .ingestion import SENT
from .text_steps import Job, TextStage, unchanged

_PASSAGES_A_STEP = 64


async def _read(_: Broker, unit: Unit, job: Job[None]) -> Sequence[Row]:
    """The step's context is the position of the last passage that has been sent."""
    after = int(job.step.context)
    return await library.visible_after(unit, job.step.subject, after, _PASSAGES_A_STEP)


async def _mask(broker: Broker, job: Job[None], rows: Sequence[Row]) -> tuple[str, str]:
    # A passage deep in an article seldom repeats what the article is about.
    name = rows[0].name if rows[0].home == LIBRARY else None
    texts = [without_struck(row.text) or row.text for row in rows]
    sent = SENT.dump_json([(row.id, row.position) for row in rows]).decode()
    return await embed_request(broker, job.step.account, texts, name), sent


async def _write(
    broker: Broker, unit: Unit, done: Sequence[tuple[Job[None], tuple[str, str]]]
) -> None:
    for job, (message, context) in await unchanged(broker, unit, done):
        step = job.step
        unit.finish_step(step)
        unit.add_step("embed", step.account, step.subject, step.traceparent, message, context)


STAGE = TextStage("mask", _read, _mask, _write, "Its passages could not be masked.")
