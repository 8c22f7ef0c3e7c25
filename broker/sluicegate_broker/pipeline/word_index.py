"""Brings the index of words to the language that the configuration names."""

import logging

from ..background import repeat
from ..broker import Broker
from ..config.checked import Config
from ..store import search_language
from ..store.unit import Unit

_log = logging.getLogger("sluicegate.pipeline")
# Only so that a broker takes over the work of one that has ended.
_TICK_SECONDS = 300


async def set_language(unit: Unit, config: Config) -> None:
    """Only at a start or reload, so that brokers with two settings do not undo each other."""
    if await search_language.change_to(unit, config.search.language):
        _log.warning("the search language has changed language=%s", config.search.language)


async def keep_indexing(broker: Broker) -> None:
    async def index_some() -> bool:
        async with broker.store.in_pipeline() as unit:
            return await search_language.index_some_again(unit)

    await repeat(broker, "words", index_some, _TICK_SECONDS)
