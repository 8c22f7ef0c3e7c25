"""Commits a consumer's offsets, beside its loop and not on its path."""

import asyncio
import logging

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

_log = logging.getLogger("sluicegate.kafka")
_APART_SECONDS = 0.5


class Commits(ConsumerRebalanceListener):  # type: ignore[misc]  # aiokafka has no types
    """A commit that is lost means a redelivery, and the broker ignores a second answer."""

    def __init__(self, consumer: AIOKafkaConsumer, in_group: bool) -> None:
        self._consumer, self._in_group = consumer, in_group
        self._uncommitted: dict[TopicPartition, int] = {}
        self._due = asyncio.Event()

    def move_past(self, partition: TopicPartition, record: ConsumerRecord) -> None:
        if self._in_group:
            self._uncommitted[partition] = record.offset + 1
            self._due.set()

    async def commit(self) -> None:
        assigned = self._consumer.assignment()
        self._uncommitted = {p: offset for p, offset in self._uncommitted.items() if p in assigned}
        if not (offsets := dict(self._uncommitted)):
            return
        try:
            await self._consumer.commit(offsets)
        except KafkaError as error:
            _log.warning("a commit failed error=%s", type(error).__name__)
            self._due.set()
        else:
            self._uncommitted = dict(self._uncommitted.items() - offsets.items())

    async def keep_committing(self) -> None:
        while True:
            await self._due.wait()
            self._due.clear()
            await self.commit()
            await asyncio.sleep(_APART_SECONDS)

    async def on_partitions_revoked(self, _: object) -> None:
        await self.commit()

    async def on_partitions_assigned(self, _: object) -> None:
        self._uncommitted = {}
