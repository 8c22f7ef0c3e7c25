"""Drives a dead letter again.

Stored bytes are never signed or published. A worker shares its key with the broker and can write
any dead letter it likes, so publishing one would let it write to its own request topic.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal, cast

from sluicegate_contracts import DeadLetter
from sluicegate_contracts._messages import Answer, Cause, Message, Step
from sluicegate_contracts._topics import Topic
from sluicegate_contracts._wire import Frame, Refused, decode

from ..broker import Broker
from ..core.base import Refusal
from ..store import step_queue
from ..store.tables import steps
from ..store.unit import Row, Unit
from . import answers
from .outbox import WORKER_OF
from .pools import open_to

Result = Literal["handled", "resent", "stale"]
_NOT_AUTHENTIC: tuple[Cause, ...] = ("unsigned", "bad_headers", "unknown_key", "bad_mac")
_STEP_INSTEAD = "An open step is sent again at its deadline, and a failed task can be retried."
_ACTION_INSTEAD = (
    "An order is sent until it is claimed. At its deadline a leased action is tried again with "
    "the same key if that is safe, and otherwise becomes unknown."
)


def _refusal(worker: str, code: str, why: str) -> Refusal:
    instead = _ACTION_INSTEAD if worker.endswith("executor") else _STEP_INSTEAD
    return Refusal("conflict", code, f"{why} {instead}")


def still_invalid(worker: str, cause: Cause) -> Refusal:
    return _refusal(worker, "still_invalid", f"The broker cannot use the message ({cause}).")


def _original(broker: Broker, topic: Topic, letter: DeadLetter) -> Message:
    """The refused record's message, if it passes every check under the broker's present keys."""
    worker = topic.worker
    if len(letter.body) != letter.size:
        raise _refusal(worker, "cut_short", "Only the start of the record was kept.")
    headers = tuple((name.decode(errors="replace"), value) for name, value in letter.headers)
    try:
        part = broker.verify(topic, Frame(topic.name, None, headers, letter.body))
        if part.count > 1:
            raise _refusal(worker, "one_part", "The record is one part of a larger message.")
        return decode([part])
    except Refused as refused:
        if refused.cause in _NOT_AUTHENTIC:
            why = f"None of the broker's keys verifies the record ({refused.cause})."
            raise _refusal(worker, "not_authentic", why) from None
        raise still_invalid(worker, refused.cause) from None


async def _handle(
    broker: Broker,
    pool: str | None,
    step_id: str,
    commit: Callable[[Unit], Awaitable[None]],
    unit: Unit,
) -> Result:
    # Not locked, since each handler takes its locks in its own order.
    if not await open_to(broker, unit, pool, [step_id]):
        return "stale"
    await commit(unit)
    await unit.flush()
    # An answer that counts uses up its id.
    return "stale" if await step_queue.owners(unit, [step_id]) else "handled"


async def _resend(broker: Broker, topic: Topic, step_id: str, unit: Unit) -> Result:
    """The outbox builds the request anew. It was no fault of the step, so no attempt is used."""
    stages = [stage for stage, its in WORKER_OF.items() if its == topic.worker and stage != "lease"]
    step = (await step_queue.lock_steps(unit, stages, [step_id])).get(step_id)
    if step is None or broker.layout.pool_of.get(step.account) != topic.pool:
        return "stale"
    unit.update(steps, step.id, sent_at=None, due_at=unit.now)
    unit.stages.add(step.stage)
    return "resent"


async def prepare_redrive(broker: Broker, row: Row) -> Callable[[Unit], Awaitable[Result]]:
    """Does any text work, and gives the rest for the caller's transaction.

    That handles a worker's answer as a fresh delivery, or makes due the step that a request names.
    """
    worker = row.worker
    topic = next((each for each in broker.layout.topics() if each.name == row.topic), None)
    if topic is None:
        raise _refusal(worker, "wrong_topic", f"The letter names no topic of the {worker}.")
    if topic.purpose == "leases":
        raise _refusal(worker, "lease", "A lease is never sent twice.")
    if not row.letter:
        why = "It names no open work, so an erasure has dropped its record."
        raise _refusal(worker, "erased", why)
    message = _original(broker, topic, DeadLetter.model_validate_json(row.letter))
    if topic.purpose == "results":
        answer = cast(Answer, message)
        commit = await answers.prepare(broker, topic.worker, topic.pool, [answer])
        return partial(_handle, broker, topic.pool, answer.step_id, commit)
    return partial(_resend, broker, topic, cast(Step, message).step_id)
