"""The loop that the parser, the extractor and the drafter share: a step in, one answer out."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import TypeVar, cast

from opentelemetry.trace import SpanKind

from sluicegate_contracts import StepFailed
from sluicegate_contracts._messages import Answer, FailureCode, Step
from sluicegate_contracts._topics import Worker
from sluicegate_contracts._wire import Refused

from . import telemetry, token_tally
from .bus import Bus, Received
from .tasks import Jobs
from .token_tally import Tally, with_tokens
from .transport import BusUnavailable

R = TypeVar("R", bound=Step)
_log = logging.getLogger("sluicegate.worker")
# A step that has waited this share of its time for a slot is handed back. Started later, it could
# run out of time, and use up an attempt, through no fault of its own.
_WAITING_SHARE = 0.1
# On leaving: the time to finish what is in hand, and then to hand the rest back.
FINISH_SECONDS = 10.0
_HAND_BACK_SECONDS = 3


class StepError(Exception):
    """A step cannot be done, for a reason that the user should read."""

    def __init__(self, code: FailureCode, detail: str) -> None:
        super().__init__(code)
        self.code: FailureCode = code
        self.detail = one_line(detail, 1_000)


def one_line(text: str, limit: int) -> str:
    """Text from outside, made fit for a `Line` field of a message."""
    return " ".join("".join(c if c.isprintable() else " " for c in text[:limit]).split())


def seconds_until(moment: datetime) -> float:
    return (moment - datetime.now(UTC)).total_seconds()


async def _attempt(step: R, handler: Callable[[R], Awaitable[Answer]]) -> Answer:
    try:
        async with asyncio.timeout(seconds_until(step.not_after)):
            return await handler(step)
    except StepError as error:
        failure = error
    except TimeoutError:
        failure = StepError("timeout", "The step did not finish before its deadline.")
    except Exception as error:
        _log.exception("a step raised")
        failure = StepError("internal_error", f"The worker raised {type(error).__name__}.")
    return StepFailed(step_id=step.step_id, code=failure.code, detail=failure.detail)


async def _hand_back(bus: Bus, worker: Worker, steps: dict[str, tuple[str | None, Tally]]) -> None:
    """The broker then sends them again at once, and counts no attempt."""
    if not steps:
        return
    _log.info("handing steps back count=%d", len(steps))
    detail = "The worker was stopped."
    answers = [
        (with_tokens(StepFailed(step_id=id_, code="busy", detail=detail), tally), parent)
        for id_, (parent, tally) in steps.items()
    ]
    with suppress(TimeoutError, BusUnavailable):
        async with asyncio.timeout(_HAND_BACK_SECONDS):
            await bus.publish(worker, answers)


@asynccontextmanager
async def serve_steps(
    bus: Bus,
    worker: Worker,
    request: type[R],
    handler: Callable[[R], Awaitable[Answer]],
    concurrency: int,
    lane: Callable[[R], str] = lambda _: "",
) -> AsyncIterator[None]:
    """Answer steps, `concurrency` at a time, until the context is left.

    Receiving never waits for a slot, so the consumer keeps polling while a model is slow. The
    broker's window bounds how many steps can wait here. `handler` gets every kind of step that
    shares a topic with `request`. Each `lane` has its own slots, so none queues behind another.
    """
    topic = bus.topic(worker, request)
    slots = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(concurrency))
    attributes = {"messaging.system": "kafka", "messaging.destination.name": topic.name}

    unanswered: dict[str, tuple[str | None, Tally]] = {}

    async def work(step: R, parent: str | None) -> tuple[Answer, str | None]:
        slot = slots[lane(step)]
        try:
            async with asyncio.timeout(_WAITING_SHARE * seconds_until(step.not_after)):
                await slot.acquire()
        except TimeoutError:
            return StepFailed(step_id=step.step_id, code="busy", detail="No slot was free."), parent
        try:
            name = f"process {topic.name}"
            with telemetry.span(name, parent, attributes, kind=SpanKind.CONSUMER) as span:
                answer = await _attempt(step, handler)
                if isinstance(answer, StepFailed):
                    _log.warning("step failed worker=%s code=%s", worker, answer.code)
                    telemetry.mark_failed(span, answer.code)
                return answer, telemetry.traceparent(span)
        finally:
            slot.release()

    async def run(step: R, parent: str | None, tally: Tally) -> None:
        token_tally.begin(tally)
        answer, here = await work(step, parent)
        try:
            await bus.deliver(worker, [(with_tokens(answer, tally), here)])
        except Refused:
            detail = f"The result is larger than {answer.MAX_BYTES:,} bytes."
            failed = StepFailed(step_id=step.step_id, code="over_limit", detail=detail)
            await bus.deliver(worker, [(with_tokens(failed, tally), here)])
        unanswered.pop(step.step_id, None)

    async def receive(batch: Sequence[Received]) -> None:
        for received in batch:
            step = cast(R, received.message)
            if seconds_until(step.not_after) > 0:
                unanswered[step.step_id] = received.traceparent, []
                jobs.start(run(step, *unanswered[step.step_id]))

    async with Jobs(FINISH_SECONDS) as jobs, bus.subscribe(topic, receive):
        yield
        jobs.begin_grace()
    await _hand_back(bus, worker, unanswered)
