"""Pausing and resuming the actions of a tool, of an account, or of every account."""

from datetime import datetime
from typing import Literal

from ..core.base import Refusal, Value, quoted
from ..store import controls
from ..store.controls import ALL
from ..store.tables import pauses
from .caller import Caller, for_roles
from .views import Page, moment

Scope = Literal["tool", "account", "everything", "restore"]


class PauseView(Value):
    scope: Scope
    tool: str | None
    since: datetime


def _scope(account: str, tool: str) -> Scope:
    if tool == controls.RESTORED:
        return "restore"
    return "everything" if account == ALL else "account" if tool == ALL else "tool"


async def page(caller: Caller) -> Page[PauseView]:
    """Open to all staff, since a pause is why their actions wait."""
    async with caller.transaction(stops_work=True) as unit:
        found = await controls.pauses_of(unit, [caller.session.account])
    items = [
        PauseView(
            scope=_scope(row.account, row.tool),
            tool=None if row.account == ALL else row.tool or None,
            since=moment(row.created_at),
        )
        for row in found.rows
    ]
    return Page(items=items, next=None)


async def _set(caller: Caller, account: str, tool: str, paused: bool) -> Page[PauseView]:
    async with (
        caller.as_operator() if account == ALL else caller.transaction(stops_work=True) as unit
    ):
        if paused:
            await unit.lock(controls.LOCK)
            changed = await unit.insert_if_new(
                pauses, account=account, tool=tool, created_at=unit.now
            )
        else:
            changed = await controls.end_pause(unit, account, tool)
            unit.stages.add("order")
        if changed:
            event = "pause.started" if paused else "pause.ended"
            unit.record(
                caller.session.account, event, _scope(account, tool), caller.actor, tool=tool
            )
    return await page(caller)


@for_roles("admin")
async def set_tool(caller: Caller, name: str, paused: bool) -> Page[PauseView]:
    config, account = caller.broker.config, caller.session.account
    flows = config.workflows.items()
    known = {t for f, flow in flows for t in flow.tools if config.tool(account, f, t)}
    # A paused tool may since have left the configuration.
    known |= {each.tool for each in (await page(caller)).items if each.tool}
    if name not in known:
        detail = f"No tool is named {quoted(name)}. The tools are: {', '.join(sorted(known))}."
        raise Refusal("not_found", "unknown_tool", detail)
    return await _set(caller, account, name, paused)


@for_roles("admin")
async def set_account(caller: Caller, paused: bool) -> Page[PauseView]:
    return await _set(caller, caller.session.account, ALL, paused)


@for_roles("admin")
async def set_everything(caller: Caller, paused: bool) -> Page[PauseView]:
    return await _set(caller, ALL, ALL, paused)
