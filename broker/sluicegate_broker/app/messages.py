"""Takes messages from a company's own systems: each once, and all of it or none."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from opentelemetry.trace import Span

from sluicegate_infra import telemetry

from ..core.base import Refusal
from ..store import taken_messages
from ..store.database import StoreUnavailable
from ..store.unit import Unit, new_id
from . import documents, records, tasks
from .caller import Caller

# As far ahead as a sender's clock may be.
_AHEAD_SECONDS = 3_600


class Unfit(Exception):
    """A message is refused. The pointer is from the configuration, so both are safe to tell."""

    def __init__(self, code: str, pointer: str | None = None) -> None:
        super().__init__(code)
        self.code = code
        self.pointer = pointer


class Later(Exception):
    """The messages are not at fault, and must be taken later. Its text is the cause's code."""


@dataclass(frozen=True)
class Wanted:
    """What a message asks for: a record's new fields, files with their labels, and a task."""

    record: str | None
    push: dict[str, Any] | None
    uploads: list[tuple[bytes, dict[str, object]]]
    task: tasks.TaskRequest | None


@dataclass(frozen=True)
class Incoming:
    """A message, whatever carried it."""

    # Where it came by, and what two copies of it share there.
    channel: str
    identity: str = field(repr=False)
    # What two copies must then both say. None if it could not be read.
    substance: str | None = field(repr=False)
    # In microseconds since 1970.
    sent_at: int
    # For the ledger, so it holds none of the sender's text.
    origin: Mapping[str, object]
    # It raises Unfit, and is not called for a repeat.
    wanted: Callable[[], Wanted]
    start_span: Callable[[], Span]


class Outcome(NamedTuple):
    result: Literal["accepted", "repeated", "refused", "ignored"]
    code: str = "none"


def task_id(key: str, sent_at: int, now: float) -> str:
    """The same in a restored database. It sorts among other ids by when the message was sent."""
    if sent_at > (now + _AHEAD_SECONDS) * 1e6:
        # It would head every list until that day.
        sent_at = int(now * 1e6)
    return f"task_{sent_at:014x}{key[:18]}"


def _record(
    caller: Caller,
    unit: Unit,
    event: str,
    message: Incoming,
    key: str,
    span: Span,
    **detail: object,
) -> None:
    unit.spans.append(span)
    detail |= {"message": message.origin, "trace": telemetry.trace_id(telemetry.traceparent(span))}
    unit.record(caller.session.account, event, f"msg_{key[:32]}", caller.actor, **detail)


async def _store(caller: Caller, unit: Unit, message: Incoming, key: str, asked: Wanted) -> None:
    span = message.start_span()
    here = telemetry.traceparent(span)
    version = task = None
    if asked.record and asked.push is not None:
        kind, _, id_ = asked.record.partition("/")
        version = (await records.push(caller, unit, kind, id_, asked.push)).version
    if asked.uploads:
        # Once for them all, or a message with more than the limit would wait for ever.
        await documents.check_open_documents(caller, unit)
    ids = [new_id("doc") for _ in asked.uploads]
    for id_, (content, fields) in zip(ids, asked.uploads, strict=True):
        await documents.add_upload(caller, unit, id_, content, fields, here)
    # The grant covers the documents that are stored by now.
    await unit.flush()
    if asked.task:
        tasks.check_instruction(caller, asked.task)
        task = task_id(key, message.sent_at, unit.now)
        # Or the records' changes behind this message would wait until midnight.
        await tasks.add_task(
            caller, unit, task, asked.task, here, may_wait=True, message=message.origin
        )
    made = {"record_version": version, "documents": ids, "task": task}
    _record(caller, unit, "message.accepted", message, key, span, **made)
    await unit.flush()


async def _take_one(
    caller: Caller, unit: Unit, message: Incoming, key: str, taken: dict[str, str]
) -> Outcome:
    account = caller.session.account
    fingerprint = caller.broker.pseudonym(account, message.substance or "")[:32]
    try:
        if message.substance is not None and key in taken:
            if taken[key] != fingerprint:
                raise Unfit("id_reused")
            return Outcome("repeated")
        asked = message.wanted()
    except Unfit as fault:
        span, why = message.start_span(), {"code": fault.code, "pointer": fault.pointer}
        telemetry.mark_failed(span, fault.code)
        _record(caller, unit, "message.refused", message, key, span, **why)
        return Outcome("refused", fault.code)
    if not await taken_messages.add(unit, account, key, fingerprint):
        raise Later("taken_by_another_broker")
    taken[key] = fingerprint
    await _store(caller, unit, message, key, asked)
    return Outcome("accepted")


async def take(caller: Caller, messages: Sequence[Incoming]) -> list[Outcome]:
    """Store each message, or its refusal, in one transaction. What is raised undoes them all."""
    account = caller.session.account
    keys = [
        caller.broker.pseudonym(account, json.dumps(["message", each.channel, each.identity]))
        for each in messages
    ]
    try:
        async with caller.transaction() as unit:
            taken = await taken_messages.fingerprints(unit, account, keys)
            return [
                await _take_one(caller, unit, message, key, taken)
                for message, key in zip(messages, keys, strict=True)
            ]
    except StoreUnavailable as error:
        raise Later("database_unavailable") from error
    except Refusal as refusal:
        if refusal.code == "user_revoked" or refusal.kind in ("too_many", "unavailable"):
            raise Later(refusal.code) from None
        raise
