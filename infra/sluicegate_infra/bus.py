"""Signed, validated messages over a transport. Whatever fails a check is dead-lettered."""

import asyncio
import itertools
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from typing import cast

from sluicegate_contracts import Checkpoint, DeadLetter
from sluicegate_contracts._messages import KIB, Cause, Message
from sluicegate_contracts._topics import CHECKPOINTS, EVENTS, Inlet, Layout, Topic, Worker
from sluicegate_contracts._wire import (
    Frame,
    KeyRing,
    Part,
    Refused,
    decode,
    encode,
    encode_checkpoint,
    verify,
)

from .assembly import Assembler
from .tasks import back_off
from .transport import BusUnavailable, FrameHandler, Transport

_log = logging.getLogger("sluicegate.bus")
_LAST_PARTS_SECONDS = 2


@dataclass(frozen=True)
class Received:
    """A message that passed every check. The traceparent is unsigned: use it for spans alone."""

    message: Message
    traceparent: str | None
    frame: Frame


def _traceparent(frame: Frame) -> str | None:
    value = dict(frame.headers).get("traceparent")
    return value[:64].decode("ascii", "replace") if value else None


class Bus:
    """One process's end of the bus. It can speak only on the topics whose keys it holds.

    Callers name the topics of the table. This puts them under its prefix, and in its pool.
    """

    def __init__(
        self,
        transport: Transport,
        keys: Mapping[Worker, KeyRing] | Mapping[str, KeyRing],
        layout: Layout | None = None,
        pool: str | None = None,
    ) -> None:
        """`keys` are by member: `parser`, or `POOL-parser`."""
        self._transport = transport
        self._keys = cast(Mapping[str, KeyRing], keys)
        self.layout = layout or Layout()
        self.pool = pool
        self._topics = {
            (topic.worker, kind): topic
            for topic in self.layout.topics(pool)
            for kind in topic.messages
        }

    def of(self, pool: str | None) -> "Bus":
        """The broker's end of one pool's topics."""
        return Bus(self._transport, self._keys, self.layout, pool)

    def topic(self, worker: Worker, message: type[Message]) -> Topic:
        return self._topics[worker, message]

    async def publish(self, worker: Worker, messages: Sequence[tuple[Message, str | None]]) -> None:
        """Send (message, traceparent) pairs to or from `worker`, or raise BusUnavailable."""
        frames = []
        for message, traceparent in messages:
            extra = (("traceparent", traceparent.encode()),) if traceparent else ()
            topic = self.topic(worker, type(message))
            for frame in encode(topic, message, self._keys[topic.member]):
                frames.append(replace(frame, headers=frame.headers + extra))
        await self._transport.send(frames)

    async def publish_checkpoints(self, checkpoints: Sequence[Checkpoint]) -> None:
        """Send signed checkpoints to the ledger's topic, or raise BusUnavailable."""
        feed = self.layout.feed(CHECKPOINTS)
        await self._transport.send([encode_checkpoint(feed, each) for each in checkpoints])

    async def publish_events(self, frames: Sequence[Frame]) -> None:
        """Send frames to the events topic, or raise BusUnavailable."""
        feed = self.layout.feed(EVENTS)
        await self._transport.send([replace(frame, topic=feed.name) for frame in frames])

    async def bookmark(self) -> str:
        """The last text that any broker of this deployment left, or raise BusUnavailable."""
        return await self._transport.bookmark()

    async def set_bookmark(self, text: str) -> None:
        """Leave a short text outside the database, or raise BusUnavailable."""
        await self._transport.bookmark(text)

    def listen(self, inlet: Inlet, handler: FrameHandler) -> AbstractAsyncContextManager[None]:
        """Pass a source's records on unchecked. Offsets are committed when `handler` returns."""
        return self._transport.listen(self.layout.inlet(inlet), handler)

    async def deliver(self, worker: Worker, messages: Sequence[tuple[Message, str | None]]) -> None:
        """Publish, waiting out any outage. A message may then arrive more than once."""
        for failures in itertools.count(1):
            try:
                await self.publish(worker, messages)
                return
            except BusUnavailable:
                _log.warning("the bus is unavailable; will send again")
                await asyncio.sleep(back_off(failures, 0.2, 5))

    async def dead_letter(self, worker: Worker, refused: Sequence[tuple[Frame, Cause]]) -> None:
        """Set frames aside with the reason that each was refused."""
        letters = []
        for frame, cause in refused:
            _log.warning(
                "dead letter cause=%s topic=%s partition=%d offset=%d",
                *(cause, frame.topic, frame.partition, frame.offset),
            )
            letter = DeadLetter(
                cause=cause,
                topic=frame.topic,
                partition=frame.partition,
                offset=frame.offset,
                size=len(frame.body),
                headers=tuple((k.encode()[:256], (v or b"")[:256]) for k, v in frame.headers[:32]),
                body=frame.body[: 512 * KIB],
            )
            letters.append((letter, None))
        await self.deliver(worker, letters)

    def verify(self, topic: Topic, frame: Frame) -> Part:
        """Check a frame with this process's keys, or raise Refused."""
        return verify(topic, frame, self._keys[topic.member])

    @asynccontextmanager
    async def subscribe(
        self, topic: Topic, handler: Callable[[Sequence[Received]], Awaitable[None]]
    ) -> AsyncIterator[None]:
        """Pass a topic's valid messages to `handler` in batches. The handler must not raise."""
        topic, assembler = self.layout.topic(topic, self.pool), Assembler()

        decoding = asyncio.Lock()

        async def decoded(parts: list[Part]) -> Message:
            if len(parts) == 1:
                return decode(parts)
            # A long file's passages would hold up the loop for most of a second.
            async with decoding:
                return await asyncio.to_thread(decode, parts)

        async def check(frames: Sequence[Frame]) -> None:
            valid: list[Received] = []
            refused: list[tuple[Frame, Cause]] = []
            for frame in frames:
                try:
                    if parts := assembler.add(self.verify(topic, frame)):
                        valid.append(Received(await decoded(parts), _traceparent(frame), frame))
                except Refused as refusal:
                    refused.append((frame, refusal.cause))
            if topic.purpose == "dead-letters":
                # A letter about it would come back here, and might be refused in its turn.
                for frame, cause in refused:
                    _log.warning(
                        "dropped a record failed=%s topic=%s partition=%d offset=%d",
                        *(cause, topic.name, frame.partition, frame.offset),
                    )
            elif refused:
                await self.dead_letter(topic.worker, refused)
            if valid:
                await handler(valid)

        async with self._transport.listen(topic, check):
            yield
            # Whoever reads on from here would get only the rest of a message's parts.
            until = time.monotonic() + _LAST_PARTS_SECONDS
            while (assembler.is_collecting or decoding.locked()) and time.monotonic() < until:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
