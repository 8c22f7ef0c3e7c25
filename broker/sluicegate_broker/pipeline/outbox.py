"""The outbox: publishes each stage's waiting steps, within its window."""

from datetime import UTC, datetime
from typing import Any

from sluicegate_contracts import (
    DraftRequest,
    EmbedRequest,
    ExtractRequest,
    FileLimits,
    Lease,
    Order,
    ParseRequest,
)
from sluicegate_contracts._messages import Message, Step
from sluicegate_contracts._topics import Share, Worker
from sluicegate_infra.bus import Bus
from sluicegate_infra.tasks import back_off
from sluicegate_infra.transport import BusUnavailable

from ..broker import Broker
from ..store import pipeline_queries
from ..store.damage import BadRow, working_on
from ..store.tables import steps
from ..store.unit import Row, Stage, new_step_id

WORKER_OF: dict[Stage, Worker] = {
    "parse": "parser",
    "embed": "extractor",
    "query": "extractor",
    "extract": "extractor",
    "draft": "drafter",
    "order": "executor",
    "lease": "executor",
}
# Each of these takes a core for a while, so few are let out at once.
_NARROW_WINDOWS: dict[Stage, int] = {"parse": 16, "embed": 8}
_STORED: dict[Stage, type[Step]] = {
    "embed": EmbedRequest,
    "query": EmbedRequest,
    "extract": ExtractRequest,
    "draft": DraftRequest,
}
# Time for an answer that was sent at the last moment to arrive.
_GRACE_SECONDS = 2
# Failures in a row. One says little, since a failed send ends all others on the same producer.
_SET_ASIDE_AFTER = 2

# For a request that is stored before it is sent. Publishing sets the real values.
UNSENT: dict[str, Any] = {"step_id": new_step_id(), "not_after": datetime.fromtimestamp(0, UTC)}


def _message(step: Row, not_after: datetime, files: dict[str, Row], limits: FileLimits) -> Message:
    match step.stage:
        case "parse":
            file = files[step.subject]
            return ParseRequest(
                step_id=step.id,
                not_after=not_after,
                name=file.name,
                content=file.content,
                limits=limits,
            )
        case "order":
            return Order(step_id=step.id, not_after=not_after, action_id=step.subject)
        case "lease":
            return Lease.model_validate_json(step.message)
    stored = _STORED[step.stage].model_validate_json(step.message)
    return stored.model_copy(update={"step_id": step.id, "not_after": not_after})


async def publish(broker: Broker, bus: Bus, stage: Stage) -> bool:
    """Publish one batch for each pool that has one, and say whether to go on at once."""
    # From before the window is counted, so that no answer can free a place unheard.
    broker.store.held_back.add(stage)
    if broker.layout.pool_of:
        published, more = await _publish_by_pool(broker, bus, stage)
    else:
        published, more = await _publish(broker, bus, stage, Share())
    if not more:
        broker.store.held_back.discard(stage)
    return published and more


async def publish_set_aside(broker: Broker, bus: Bus, stage: Stage) -> bool:
    """For a loop of its own: a send that fails can take long, and other pools must not wait."""
    published, _ = await _publish_each(broker, bus, stage, _set_aside(broker, stage))
    return published


def _set_aside(broker: Broker, stage: Stage) -> set[str | None]:
    pools = broker.layout.pools
    return {pool for pool in pools if broker.failed_sends[stage, pool] >= _SET_ASIDE_AFTER}


async def _publish_by_pool(broker: Broker, bus: Bus, stage: Stage) -> tuple[bool, bool]:
    async with broker.store.transaction() as unit:
        accounts = await pipeline_queries.waiting_accounts(unit, stage)
    pools = {broker.layout.pool_of.get(each) for each in accounts}
    return await _publish_each(broker, bus, stage, pools - _set_aside(broker, stage))


async def _publish_each(
    broker: Broker, bus: Bus, stage: Stage, pools: set[str | None]
) -> tuple[bool, bool]:
    published, more, failure = False, False, None
    for pool in pools:
        try:
            sent, left = await _publish(broker, bus.of(pool), stage, broker.layout.share(pool))
        except BusUnavailable as error:
            # It may be only this pool's topic that is closed.
            failure = error
            broker.failed_sends[stage, pool] += 1
        else:
            published, more = published or sent, more or left
            if sent:
                broker.failed_sends[stage, pool] = 0
    if failure and not published:
        raise failure
    return published, more or failure is not None


async def _publish(broker: Broker, bus: Bus, stage: Stage, share: Share) -> tuple[bool, bool]:
    """Says whether it published any step, and whether more may wait.

    The rows stay locked until the bus has acknowledged them. If it does not, nothing is marked: no
    deadline starts and no attempt is used.
    """
    delivery = broker.config.delivery
    window = min(delivery.window, _NARROW_WINDOWS.get(stage, delivery.window))
    async with broker.store.transaction() as unit:
        batch, more = await pipeline_queries.claim_unsent(unit, stage, window, share)
        files = await pipeline_queries.load_files(
            unit, (s.subject for s in batch if stage == "parse")
        )
        messages = []
        for step in batch:
            try:
                with working_on(step, steps.c.due_at):
                    seconds, tries = delivery.step_seconds, step.tries + 1
                    if stage == "order":
                        seconds = back_off(tries, min(10, seconds), seconds)
                    not_after = datetime.fromtimestamp(unit.now + seconds, UTC)
                    message = _message(step, not_after, files, broker.config.limits.of_files)
            except BadRow as bad:
                # Nothing has been written for it, so the rest of the batch can go on.
                await bad.set_aside(unit)
                continue
            messages.append((message, step.traceparent))
            if stage == "lease":
                unit.finish_step(step)
            else:
                deadline = unit.now + seconds + _GRACE_SECONDS
                unit.update(steps, step.id, sent_at=unit.now, due_at=deadline, tries=tries)
        if messages:
            await bus.publish(WORKER_OF[stage], messages)
            # If the marks are lost, the steps are only sent again.
            await unit.commit_lazily()
    return bool(batch), more
