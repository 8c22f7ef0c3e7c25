"""Wires the flow: which message goes to which handler, and the loops that keep work moving."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, cast

from sluicegate_contracts import (
    Claim,
    DeadLetter,
    DraftResult,
    EmbedResult,
    ExtractResult,
    Outcome,
    ParseResult,
    StepFailed,
)
from sluicegate_contracts._messages import Message
from sluicegate_contracts._topics import Topic, Worker
from sluicegate_infra.bus import Bus, Received
from sluicegate_infra.tasks import left_together, running
from sluicegate_infra.transport import BusUnavailable

from ..background import repeat
from ..broker import Broker
from ..core.grant import thawed
from ..store import day_totals, dead_letters, pipeline_queries
from ..store.database import StoreUnavailable
from ..store.unit import Unit
from . import (
    batches,
    completion,
    drafting,
    ingestion,
    leasing,
    outbox,
    outcomes,
    pools,
    retries,
    retrieval,
)

# Drafts are screened one by one under their budgets' locks, for which approvals wait.
_AT_A_TIME: dict[type[Message], int] = {DraftResult: 16}
_IDEMPOTENCY_SECONDS = 7 * 86_400
# A stage's loop is woken by a commit or by `_wake_due_stages`, so it rarely needs to look itself.
_STAGE_TICK_SECONDS = 30
_LAST_LEASES_SECONDS = 2
_MERGE_SECONDS = 5
_FORGET_SECONDS = 60
_WRITABLE_SECONDS = 5


async def _use_vectors(broker: Broker, unit: Unit, results: Sequence[EmbedResult]) -> None:
    pairs = await batches.answered(unit, ("embed", "query"), results)
    await ingestion.store_vectors(
        broker, unit, [each for each in pairs if each[1].stage == "embed"]
    )
    await retrieval.retrieve_by_meaning(
        broker, unit, [each for each in pairs if each[1].stage == "query"]
    )


# Every answer that each worker may give.
ANSWERS: dict[Worker, dict[type[Message], batches.Handler[Any]]] = {
    "parser": {
        ParseResult: ingestion.store_passages,
        StepFailed: partial(retries.handle_failures, ("parse",)),
    },
    "extractor": {
        EmbedResult: _use_vectors,
        ExtractResult: drafting.request_drafts,
        StepFailed: partial(retries.handle_failures, ("embed", "query", "extract")),
    },
    "drafter": {
        DraftResult: completion.complete_tasks,
        StepFailed: partial(retries.handle_failures, ("draft",)),
    },
    "executor": {Claim: leasing.grant_leases, Outcome: outcomes.record_outcomes},
}


async def _retrieve(broker: Broker) -> bool:
    async def fail(_: Broker, unit: Unit, step_ids: Sequence[str]) -> None:
        for step in (await pipeline_queries.lock_steps(unit, ("retrieve",), step_ids)).values():
            await retries.give_up(unit, step, "internal_error", "Retrieval failed.")

    ready: list[str] = []
    try:
        async with broker.store.in_flow() as unit:
            ready = await pipeline_queries.ready_to_retrieve(unit)
            await retrieval.retrieve(broker, unit, ready)
    except Exception:
        if not ready:
            raise
        if bad := await batches.run(broker, retrieval.retrieve, ready, most=1):
            await batches.run(broker, fail, bad)
    return len(ready) == pipeline_queries.RETRIEVED_AT_A_TIME


async def _wake_due_stages(broker: Broker) -> bool:
    """For work that no commit here announces: a delay that has passed, or another replica's."""
    async with broker.store.transaction() as unit:
        unit.stages.update(await pipeline_queries.due_stages(unit))
    return False


async def _merge_day_totals(broker: Broker) -> bool:
    async with broker.store.transaction() as unit:
        await day_totals.merge(unit)
    return False


async def _check_writable(broker: Broker) -> bool:
    # The store has said why, and the next tick is soon enough.
    with suppress(StoreUnavailable):
        await broker.store.check_writable()
    return False


async def _forget_content() -> bool:
    """This holds records' fields, which any replica may have erased."""
    thawed.cache_clear()
    return False


async def _keep_dead_letters(broker: Broker, topic: Topic, batch: Sequence[Received]) -> None:
    async def keep(_: Broker, unit: Unit, letters: Sequence[DeadLetter]) -> None:
        await dead_letters.keep(unit, topic, letters)

    # One that cannot be stored is only logged: a letter about it would come back here.
    await batches.run(broker, keep, [cast(DeadLetter, received.message) for received in batch])


async def _send_last_leases(broker: Broker, bus: Bus) -> None:
    """Their executors wait for them, and may be gone by the time that another broker is up."""
    with suppress(TimeoutError, BusUnavailable, StoreUnavailable):
        async with asyncio.timeout(_LAST_LEASES_SECONDS):
            for publish in (outbox.publish, outbox.publish_set_aside):
                while await publish(broker, bus, "lease"):
                    pass


@asynccontextmanager
async def run_flow(broker: Broker, bus: Bus) -> AsyncIterator[None]:
    """Consume, publish and keep deadlines until the context is left."""

    async def receive(end: Bus, worker: Worker, batch: Sequence[Received]) -> None:
        by_type: dict[type[Message], list[Message]] = defaultdict(list)
        for received in batch:
            by_type[type(received.message)].append(received.message)
        for kind, messages in by_type.items():
            handler = pools.confined(ANSWERS[worker][kind], end.pool)
            if bad := await batches.run(broker, handler, messages, _AT_A_TIME.get(kind)):
                frames = [received.frame for received in batch if received.message in bad]
                await end.dead_letter(worker, [(frame, "unprocessable") for frame in frames])

    async def keep_deadlines() -> bool:
        async with broker.store.in_flow() as unit:
            steps = await retries.resend_overdue(broker, unit)
            actions = await outcomes.settle_overdue(broker.config, unit)
            await pipeline_queries.forget_idempotency_keys(unit, unit.now - _IDEMPOTENCY_SECONDS)
            await dead_letters.forget_old(unit)
        async with broker.store.transaction() as unit:
            return await ingestion.drop_retired_vectors(broker, unit) or steps or actions

    consumers = []
    for end in map(bus.of, broker.layout.pools):
        for worker, answers in ANSWERS.items():
            results, letters = end.topic(worker, next(iter(answers))), end.topic(worker, DeadLetter)
            consumers.append(end.subscribe(results, partial(receive, end, worker)))
            consumers.append(end.subscribe(letters, partial(_keep_dead_letters, broker, letters)))

    async with AsyncExitStack() as stack:
        stack.push_async_callback(_send_last_leases, broker, bus)
        await stack.enter_async_context(left_together(consumers))
        when_woken = partial(repeat, broker, tick_seconds=_STAGE_TICK_SECONDS, wait_first=True)
        for_pools = [outbox.publish_set_aside] if broker.layout.pool_of else []
        publishers = [
            when_woken(stage, partial(publish, broker, bus, stage))
            for stage in outbox.WORKER_OF
            for publish in (outbox.publish, *for_pools)
        ]
        retrieving = when_woken("retrieve", partial(_retrieve, broker))
        async with running(
            *publishers,
            retrieving,
            repeat(broker, "due", partial(_wake_due_stages, broker)),
            repeat(broker, "deadline", keep_deadlines),
            repeat(broker, "totals", partial(_merge_day_totals, broker), _MERGE_SECONDS),
            repeat(broker, "forget", _forget_content, _FORGET_SECONDS),
            repeat(broker, "writable", partial(_check_writable, broker), _WRITABLE_SECONDS),
        ):
            yield
