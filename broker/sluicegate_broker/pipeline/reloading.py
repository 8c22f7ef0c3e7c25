"""Puts the broker's own folder in force while it runs, whole or not at all.

A replica is told only which revision to look for. It never gets a configuration from another.
"""

import asyncio
import logging
import socket
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from sluicegate_infra.settings import SetupError
from sluicegate_infra.tasks import running

from ..background import repeat
from ..broker import Broker
from ..config.checked import Config, Reloadable
from ..config.folder import revision_of
from ..config.policy.trial import TOO_INTRICATE, is_safe_to_parse
from ..connectors import hand_over_tokens, keeping_credentials
from ..store import configurations, controls, ledger
from ..store.configurations import Reload, ReplicaNote
from ..store.database import StoreUnavailable
from ..store.unit import Unit
from .word_index import set_language

_log = logging.getLogger("sluicegate.broker")
_SIGNAL = "reload"
_TICK_SECONDS, _LOOKING_TICK_SECONDS = 15, 1
# For so long a replica looks for the files, which a ConfigMap brings to each pod in its own time.
_LOOKING_SECONDS = 600
_LAST_WORD_SECONDS = 1
_FAULT_CHARS = 2_000


class Asker(NamedTuple):
    account: str
    actor: str


def _read(source: Reloadable) -> Config:
    before = revision_of(source.folder)
    policy = source.folder / "policy.cedar"
    try:
        if policy.is_file() and not is_safe_to_parse(policy.read_bytes()):
            raise SetupError(f"{policy}: {TOO_INTRICATE}")
        config = source.read()
    except SetupError:
        raise
    except Exception as error:
        _log.exception("the configuration could not be read")
        raise SetupError(f"{source.folder}: cannot be read ({type(error).__name__})") from None
    if not before == config.folder_revision == revision_of(source.folder):
        raise SetupError(f"{source.folder}: its files changed while they were read. Try again.")
    return replace(config, reloadable=source)


async def read(source: Reloadable) -> Config:
    """Raises SetupError."""
    return await asyncio.to_thread(_read, source)


async def _note(broker: Broker, unit: Unit) -> None:
    replica, config = broker.replica, broker.live.config
    revision = config.folder_revision
    if await configurations.is_newest(unit, revision, replica.since):
        await configurations.note_event_accounts(unit, config.event_accounts)
    note = ReplicaNote(
        id=replica.id,
        host=socket.gethostname(),
        revision=revision,
        answered=replica.answered,
        fault=replica.fault,
        seen_at=unit.now,
    )
    await configurations.note_replica(unit, note)


async def _take_the_lead(unit: Unit, old: Config, new: Config, since: float, by: str) -> None:
    """The first replica to have a revision records it, for every account that it affects."""
    before = await configurations.newest(unit) or old.folder_revision
    await configurations.is_newest(unit, new.folder_revision, since)
    await configurations.note_event_accounts(unit, new.event_accounts)
    await set_language(unit, new)
    if before != new.folder_revision:
        detail = {"previous": before, "policy_revision": new.policy.revision, "by": by}
        for account in await ledger.all_accounts(unit):
            unit.record(account, "configuration.changed", new.folder_revision, None, **detail)


async def apply(broker: Broker, config: Config, answers: str, asker: Asker | None = None) -> None:
    """Hold `replica.reloading`. A SetupError leaves the old one in force.

    `answers` is the id of a reload, if any. With `asker` it is new, and is put to every replica.
    """
    live, replica, revision = broker.live, broker.replica, config.folder_revision
    old = live.config
    async with AsyncExitStack() as stack:
        for prepared_for in replica.preparations:
            await stack.enter_async_context(prepared_for(config))
        async with live.store.transaction() as unit:
            await configurations.lock(unit)
            # A folder that has yet to get the newest files must not take the lead from them.
            since = replica.since if revision == old.folder_revision else time.time()
            if revision != old.folder_revision:
                await _take_the_lead(unit, old, config, since, "request" if answers else "signal")
            if asker:
                await configurations.ask_for(
                    unit, Reload(id=answers, revision=revision, asked_at=unit.now)
                )
                unit.record(asker.account, "configuration.reloaded", revision, asker.actor)
                unit.changed.add(_SIGNAL)
            last = await configurations.last_reload(unit)
        hand_over_tokens(old.connectors, config.connectors)
        live.config, replica.since, replica.fault = config, since, None
        live.store.signals.send_all()
        _log.info("the configuration is reloaded revision=%s", revision)
        if config.reloadable:
            config.reloadable.applied(config)
    # It is in force by now, whatever else fails.
    with suppress(StoreUnavailable):
        async with live.store.transaction() as unit:
            # Waits for any lease that is being granted under the old one.
            await unit.lock(controls.LOCK)
    replica.answered = last.id if last and not answers else answers
    with suppress(StoreUnavailable):
        async with live.store.transaction() as unit:
            await _note(live, unit)


def note_refusal(broker: Broker, cause: str) -> None:
    if cause[:_FAULT_CHARS] != broker.replica.fault:
        revision = broker.live.config.folder_revision
        _log.error("not reloaded, so revision %s stays in force: %s", revision, cause)
    broker.replica.fault = cause[:_FAULT_CHARS]


async def _answer(broker: Broker, source: Reloadable, asked: Reload) -> None:
    """Files of any other revision are not those that were asked for, and are left alone."""
    held = await asyncio.to_thread(revision_of, source.folder)
    try:
        config = await read(source) if held == asked.revision else None
        if config and config.folder_revision == asked.revision:
            await apply(broker, config, asked.id)
            return
        note_refusal(broker, f"Its folder holds revision {held}, and not {asked.revision}.")
        if time.time() - asked.asked_at < _LOOKING_SECONDS:
            return
    except SetupError as error:
        note_refusal(broker, str(error))
    broker.replica.answered = asked.id


async def _keep_answering(broker: Broker) -> None:
    replica, is_looking = broker.replica, False

    async def look() -> bool:
        nonlocal is_looking
        async with broker.store.transaction() as unit:
            await _note(broker, unit)
            unit.commit_lazily()
        async with replica.reloading:
            async with broker.store.no_transaction() as unit:
                asked = await configurations.last_reload(unit)
            source = broker.config.reloadable
            if not (source and asked and asked.id != replica.answered):
                is_looking = False
                return False
            await _answer(broker, source, asked)
            is_looking = asked.id != replica.answered
            return not is_looking

    await repeat(
        broker,
        _SIGNAL,
        look,
        lambda: _LOOKING_TICK_SECONDS if is_looking else _TICK_SECONDS,
    )


async def _keep_obeying_signals(broker: Broker) -> None:
    """A signal is for this process alone."""
    while source := broker.config.reloadable:
        await source.signalled.wait()
        source.signalled.clear()
        async with broker.replica.reloading:
            broker.replica.fault = None
            try:
                await apply(broker, await read(source), answers="")
            except SetupError as error:
                note_refusal(broker, str(error))
            except StoreUnavailable as error:
                note_refusal(broker, error.cause)
            except Exception:
                _log.exception("the reload failed")


async def keep_credentials(broker: Broker) -> None:
    """Those of whichever configuration is in force."""
    while True:
        now = broker.snapshot()
        async with keeping_credentials(now.config.connectors.values()):
            await now.until_outdated()


def obeying_reloads(broker: Broker) -> AbstractAsyncContextManager[None]:
    return running(_keep_answering(broker), _keep_obeying_signals(broker))


@asynccontextmanager
async def as_a_replica(broker: Broker) -> AsyncIterator[None]:
    """Enter it before the pipeline starts, so that the others know whose actions they meet."""
    async with broker.store.transaction() as unit:
        await set_language(unit, broker.config)
        last, source = await configurations.last_reload(unit), broker.config.reloadable
        if last and not (source and source.first_read_at < last.asked_at):
            broker.replica.answered = last.id
    # A broker must start on a full disk too. Its first tick that can write makes up for this.
    with suppress(StoreUnavailable):
        async with broker.store.transaction() as unit:
            await configurations.lock(unit)
            await configurations.drop_killed_replicas(unit)
            await _note(broker, unit)
    try:
        yield
    finally:
        with suppress(StoreUnavailable, TimeoutError):
            async with asyncio.timeout(_LAST_WORD_SECONDS), broker.store.transaction() as unit:
                await configurations.drop_replica(unit, broker.replica.id)
