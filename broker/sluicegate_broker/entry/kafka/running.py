"""Joins a broker to the company's bus: sources in, events out."""

import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from sluicegate_infra.bus import Bus
from sluicegate_infra.tasks import running

from ...broker import Broker
from ...events.publishing import keep_publishing
from ...store import restore_notes
from .taking import Taker


@asynccontextmanager
async def run_sources_and_events(broker: Broker, bus: Bus) -> AsyncIterator[None]:
    """Each source has a consumer of its own, so one that waits holds up no other."""
    async with AsyncExitStack() as stack:
        if broker.config.event_accounts:
            await stack.enter_async_context(running(keep_publishing(broker, bus)))
        for name, source in broker.config.sources.items():
            taker = Taker(broker, source.session, name=name, source=source)
            inlet = source.inlet(name)
            begun = restore_notes.BEGUN + json.dumps([name, source.topic])
            async with broker.store.transaction() as unit:
                if await restore_notes.get(unit, begun) is not None:
                    # Kafka forgets an idle group, which must not then skip what has come since.
                    inlet = replace(inlet, start="earliest")
            await stack.enter_async_context(bus.listen(inlet, taker.take))
            async with broker.store.transaction() as unit:
                await restore_notes.put(unit, begun)
        yield
