"""Listens to each source."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from sluicegate_infra.bus import Bus

from ...app import sources
from ...app.caller import Caller
from .taking import Taker


@asynccontextmanager
async def run_sources(callers: Mapping[str, Caller], bus: Bus) -> AsyncIterator[None]:
    """Each source has a consumer of its own, so one that waits holds up no other."""
    async with AsyncExitStack() as stack:
        for name, caller in callers.items():
            source = caller.broker.config.sources[name]
            inlet = source.inlet(name)
            if await sources.has_begun(caller, name):
                # Kafka forgets an idle group, which must not then skip what has come since.
                inlet = replace(inlet, start="earliest")
            await stack.enter_async_context(bus.listen(inlet, Taker(caller, name, source).take))
            await sources.note_begun(caller, name)
        yield
