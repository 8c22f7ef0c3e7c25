"""Which of the workers' answers goes to which handler."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from sluicegate_contracts import (
    Claim,
    DraftResult,
    EmbedResult,
    ExtractResult,
    Outcome,
    ParseResult,
    PollOutcome,
    StepFailed,
)
from sluicegate_contracts._messages import Answer, Message
from sluicegate_contracts._topics import Worker

from ..broker import Broker
from ..store import controls
from ..store.unit import Unit
from . import (
    batches,
    completion,
    drafting,
    ingestion,
    leasing,
    outcomes,
    polls,
    pools,
    retries,
    retrieval,
    text_steps,
    usage,
)

# These need text work. A topic admits only its own worker's types.
_WITH_TEXT: dict[type[Message], text_steps.AnyStage] = {
    EmbedResult: retrieval.BY_MEANING,
    ExtractResult: drafting.STAGE,
    DraftResult: completion.STAGE,
}
# These are handled in one transaction. An `EmbedResult` is here if it is no query's.
_PLAIN: dict[Worker, dict[type[Message], batches.Handler[Any]]] = {
    "parser": {
        ParseResult: ingestion.store_passages,
        StepFailed: partial(retries.handle_failures, ("parse",)),
    },
    "extractor": {
        EmbedResult: ingestion.store_vectors,
        StepFailed: partial(retries.handle_failures, ("embed", "query", "extract")),
    },
    "drafter": {StepFailed: partial(retries.handle_failures, ("draft",))},
    "executor": {
        Claim: leasing.grant_leases,
        Outcome: outcomes.record_outcomes,
        PollOutcome: polls.record_polls,
    },
}


def _first_by_id(answers: Sequence[Answer]) -> dict[str, Answer]:
    first: dict[str, Answer] = {}
    for answer in answers:
        first.setdefault(answer.step_id, answer)
    return first


def shared_locks(kind: type[Message]) -> tuple[str, ...]:
    return (controls.LOCK,) if kind is Claim else ()


async def take(
    broker: Broker,
    worker: Worker,
    pool: str | None,
    answers: Sequence[Any],
    reject: text_steps.Reject,
) -> None:
    """Handle a batch of one type from one pool's topic."""
    kind = type(answers[0])
    if stage := _WITH_TEXT.get(kind):
        run = text_steps.Run(broker, stage, partial(pools.serves, broker, pool), reject)
        taken = await run.take(_first_by_id(answers))
        answers = [answer for answer in answers if answer.step_id not in taken]
    if kind not in _PLAIN[worker]:
        batches.note_stale(answers, len(answers))
        if late := usage.with_tokens(answers):
            await batches.run(broker, usage.count_late, late)
    elif kind is ParseResult:
        for handler, results in ingestion.slices(answers):
            if bad := await batches.run(broker, pools.confined(handler, pool), results):
                await reject([each.step_id for each in bad])
    elif answers:
        handler = pools.confined(_PLAIN[worker][kind], pool)
        if bad := await batches.run(broker, handler, answers, *shared_locks(kind)):
            await reject([each.step_id for each in bad])


async def prepare(
    broker: Broker, worker: Worker, pool: str | None, answers: Sequence[Answer]
) -> Callable[[Unit], Awaitable[None]]:
    """Do the text work, and give the rest of `take` for a transaction of the caller's own."""
    kind, write = type(answers[0]), None
    if stage := _WITH_TEXT.get(kind):
        accounts = partial(pools.serves, broker, pool)
        write = await text_steps.prepare(broker, stage, _first_by_id(answers), accounts)

    async def commit(unit: Unit) -> None:
        await unit.lock(*shared_locks(kind), shared=True)
        if write:
            await write(unit)
        if handler := _PLAIN[worker].get(kind):
            await pools.confined(handler, pool)(broker, unit, answers)

    return commit
