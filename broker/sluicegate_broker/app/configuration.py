"""Previewing another configuration, and reloading. Both reach every account."""

import asyncio
from datetime import datetime
from typing import Annotated

from pydantic import Field

from sluicegate_infra.settings import SetupError

from ..config.folder import revision_of
from ..config.outline import Outline
from ..config.policy.trial import TOO_INTRICATE, is_safe_to_parse
from ..core.base import Refusal, Value
from ..pipeline import impact, reloading
from ..pipeline.impact import Impact as Impact
from ..store import configurations
from ..store.unit import new_id
from .caller import Caller
from .views import Page, moment


class Reload(Value):
    """With a `revision`, it is refused unless the broker's folder holds just those files."""

    revision: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")] | None = None


class ReloadedView(Value):
    """It is in force on the broker that answered. The others follow."""

    id: str
    revision: str
    previous: str
    impact: Impact


class ReplicaView(Value):
    id: str
    host: str
    revision: str
    # The id of the last reload that it has applied or given up on.
    answered: str | None
    # Why it has not applied the latest.
    fault: str | None
    seen_at: datetime


async def check_may_configure(caller: Caller) -> None:
    config = caller.broker.config
    if config.reloadable and config.reloadable.owner == caller.session.account:
        caller.session.require("admin")
    else:
        config.require_operator(caller.session)
    await caller.check_not_revoked()


async def replicas(caller: Caller) -> Page[ReplicaView]:
    await check_may_configure(caller)
    async with caller.broker.store.transaction() as unit:
        notes = await configurations.replicas(unit)
    items = [
        ReplicaView(
            **each.model_dump(exclude={"answered", "seen_at"}),
            answered=each.answered or None,
            seen_at=moment(each.seen_at),
        )
        for each in notes
    ]
    return Page(items=items, next=None)


async def preview(caller: Caller, outline: Outline) -> Impact:
    await check_may_configure(caller)
    if not await asyncio.to_thread(is_safe_to_parse, outline.policy.encode(errors="replace")):
        raise Refusal("invalid", "policy_too_intricate", f"In the policy, {TOO_INTRICATE}.")
    try:
        config = await asyncio.to_thread(outline.in_place_of, caller.broker.config)
    except ValueError:
        raise Refusal("invalid", "invalid_policy", "The policy is not valid Cedar.") from None
    return await impact.of(caller.broker, config)


def _check_revision(held: str, asked: Reload) -> None:
    if asked.revision not in (None, held):
        detail = f"The broker's folder holds revision {held}, and not {asked.revision}."
        raise Refusal("conflict", "other_revision", detail)


async def reload(caller: Caller, asked: Reload) -> ReloadedView:
    await check_may_configure(caller)
    if (source := caller.broker.config.reloadable) is None:
        raise Refusal("conflict", "no_folder", "This broker was not started from a folder.")
    id_, asker = new_id("rld"), reloading.Asker(caller.session.account, caller.actor)
    async with caller.broker.replica.reloading:
        broker = caller.broker.snapshot()
        previous = broker.config.folder_revision
        _check_revision(held := await asyncio.to_thread(revision_of, source.folder), asked)
        try:
            config = await reloading.read(source)
            _check_revision(config.folder_revision, asked)
            touched = await impact.of(broker, config)
            await reloading.apply(broker, config, id_, asker)
        except SetupError as error:
            async with caller.transaction() as unit:
                unit.record(asker.account, "configuration.refused", held, asker.actor)
            detail = f"Nothing was reloaded, and revision {previous} stays in force. {error}"
            raise Refusal("invalid", "invalid_configuration", detail) from None
    return ReloadedView(id=id_, revision=config.folder_revision, previous=previous, impact=touched)
