"""Takes a source's messages in order: each once, and all of it or none."""

import asyncio
import hashlib
import itertools
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from opentelemetry.trace import Span, SpanKind

from sluicegate_contracts._wire import Frame
from sluicegate_infra import metrics, telemetry
from sluicegate_infra.tasks import back_off

from ...app import documents, records, tasks
from ...app.caller import Caller
from ...config.sources import Source
from ...core.base import Refusal
from ...store import controls
from ...store.database import StoreUnavailable
from ...store.tables import source_messages
from ...store.unit import Unit, new_id
from .mapping import Wanted, wanted
from .reading import Message, Unfit, read

_log = logging.getLogger("sluicegate.sources")
# A transaction holds its records' locks, for which reviewers and the flow may be waiting.
_AT_A_TIME = 16
# As far ahead as Kafka 4 lets a sender's clock be.
_AHEAD_SECONDS = 3_600
_TAKEN = sa.select(source_messages.c.key, source_messages.c.fingerprint).where(
    source_messages.c.account == sa.bindparam("account"),
    source_messages.c.key.in_(sa.bindparam("keys", expanding=True)),
)


class _Later(Exception):
    """The message is not at fault, and must be taken later."""


def _task_id(key: str, frame: Frame, now: float) -> str:
    """The same in a restored database. It sorts among other ids by when the message was sent."""
    sent = max(frame.timestamp, 0) * 1_000
    if sent > (now + _AHEAD_SECONDS) * 1e6:
        # It would head every list until that day.
        sent = int(now * 1e6)
    return f"task_{sent:014x}{key[:18]}"


@dataclass(frozen=True, kw_only=True)
class Taker(Caller):
    """One source. Its session is from the configuration, and no message has a say in it."""

    name: str
    source: Source

    async def take(self, frames: Sequence[Frame]) -> None:
        """Return once each message is stored, or its refusal is. Until then, no more are read."""
        for at in range(0, len(frames), _AT_A_TIME):
            messages = [read(self.source, frame) for frame in frames[at : at + _AT_A_TIME]]
            ours = [each for each in messages if each.rule or each.fault]
            self._count([("ignored", "none")] * (len(messages) - len(ours)))
            if not (len(ours) > 1 and await self._take_together(ours)):
                for message in ours:
                    await self._take_alone(message)

    async def _take_together(self, messages: Sequence[Message]) -> bool:
        try:
            await self._commit(messages)
        except Exception:
            return False
        return True

    async def _take_alone(self, message: Message) -> None:
        for waits in itertools.count(1):
            try:
                await self._commit([message])
                return
            except (_Later, StoreUnavailable) as error:
                cause = str(error) or "database_unavailable"
            except Refusal as refusal:
                cause = refusal.code
                if refusal.kind not in ("too_many", "unavailable"):
                    message.fault = Unfit(refusal.code)
                    continue
            except Exception:
                _log.exception("a message could not be processed source=%s", self.name)
                cause = "unprocessable"
                # If even its refusal cannot be written, it waits rather than be lost.
                if message.fault is None:
                    message.fault = Unfit(cause)
                    continue
            if waits % 60 == 5:
                _log.warning("a source is waiting source=%s cause=%s", self.name, cause)
            await asyncio.sleep(back_off(waits, 0.05, 1))

    def _count(self, results: Sequence[tuple[str, str]]) -> None:
        for result, code in results:
            metrics.SOURCE_MESSAGES.add(source=self.name, result=result, code=code)
            if result == "refused":
                _log.warning("a message was refused source=%s code=%s", self.name, code)

    def _key(self, message: Message) -> str:
        """Without the source's name, so that one that is renamed starts nothing again."""
        identity = json.dumps(["message", self.source.topic, message.identity])
        return self.broker.pseudonym(self.session.account, identity)

    async def _commit(self, messages: Sequence[Message]) -> None:
        account, results = self.session.account, []
        keys = [self._key(message) for message in messages]
        async with self.broker.store.transaction(account) as unit:
            if await controls.revoked(unit, account, [self.session.user]):
                raise _Later("user_revoked")
            rows = await unit.rows(_TAKEN, {"account": account, "keys": keys})
            taken = {row.key: row.fingerprint for row in rows}
            for message, key in zip(messages, keys, strict=True):
                try:
                    results.append((await self._take(unit, message, key, taken), "none"))
                except Unfit as fault:
                    self._refuse(unit, message, key, fault)
                    results.append(("refused", fault.code))
        self._count(results)

    async def _take(self, unit: Unit, message: Message, key: str, taken: dict[str, str]) -> str:
        """Unfit is raised before anything is written. A Refusal undoes the transaction."""
        account = self.session.account
        if message.rule is None:
            raise message.fault or Unfit("unprocessable")
        fingerprint = self.broker.pseudonym(account, message.substance)[:32]
        if key in taken:
            if taken[key] != fingerprint:
                raise Unfit("id_reused")
            return "repeated"
        if message.fault:
            raise message.fault
        asked = wanted(self, message.rule, message.content)
        row = {"account": account, "key": key, "fingerprint": fingerprint}
        if not await unit.insert_if_new(source_messages, **row):
            raise _Later("taken_by_another_broker")
        taken[key] = fingerprint
        await self._store(unit, message, key, asked)
        return "accepted"

    async def _store(self, unit: Unit, message: Message, key: str, asked: Wanted) -> None:
        here = telemetry.traceparent(self._span(unit, message))
        version = task_id = None
        if asked.record and asked.push is not None:
            kind, _, id_ = asked.record.partition("/")
            version = (await records.push(self, unit, kind, id_, asked.push)).version
        if asked.uploads:
            # Once for them all, or a message with more than the limit would wait for ever.
            await documents.check_room(self, unit)
        ids = [new_id("doc") for _ in asked.uploads]
        for id_, (content, fields) in zip(ids, asked.uploads, strict=True):
            await documents.add_upload(self, unit, id_, content, fields, here)
        # The grant covers the documents that are stored by now.
        await unit.flush()
        if asked.task:
            task_id = _task_id(key, message.frame, unit.now)
            request = tasks.TaskRequest.of(asked.task)
            await tasks.add_task(self, unit, task_id, request, here, message=self._origin(message))
        made = {"record_version": version, "documents": ids, "task": task_id}
        self._record(unit, "message.accepted", message, key, here, **made)
        await unit.flush()

    def _refuse(self, unit: Unit, message: Message, key: str, fault: Unfit) -> None:
        span = self._span(unit, message)
        telemetry.mark_failed(span, fault.code)
        why = {"code": fault.code, "pointer": fault.pointer}
        self._record(unit, "message.refused", message, key, telemetry.traceparent(span), **why)

    def _span(self, unit: Unit, message: Message) -> Span:
        attributes: telemetry.Attributes = {
            "messaging.system": "kafka",
            "messaging.operation.type": "process",
            "messaging.destination.name": self.source.topic,
            "messaging.destination.partition.id": str(message.frame.partition),
            "messaging.kafka.offset": message.frame.offset,
        }
        name = f"process {self.source.topic}"
        span = telemetry.start_span(name, message.traceparent, attributes, kind=SpanKind.CONSUMER)
        unit.spans.append(span)
        return span

    def _origin(self, message: Message) -> dict[str, object]:
        """The id is the sender's own text, so only its hash is told."""
        return {
            "source": self.name,
            "partition": message.frame.partition,
            "offset": message.frame.offset,
            "id_sha256": message.id and hashlib.sha256(message.id.encode()).hexdigest(),
        }

    def _record(
        self, unit: Unit, event: str, message: Message, key: str, here: str, **detail: object
    ) -> None:
        detail |= {"message": self._origin(message), "trace": here.split("-")[1]}
        unit.record(self.session.account, event, f"msg_{key[:32]}", self.actor, **detail)
