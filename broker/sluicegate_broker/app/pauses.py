"""GET /v1/pauses, and PUT and DELETE of its /tools/{name}, /account and /everything."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter

from ..core.base import Refusal, Value, quoted
from ..store import controls
from ..store.controls import ALL
from ..store.tables import pauses
from .caller import Authenticated, Call
from .views import Page, moment

router = APIRouter()
Scope = Literal["tool", "account", "everything", "restore"]


class PauseView(Value):
    scope: Scope
    tool: str | None
    since: datetime


def _scope(account: str, tool: str) -> Scope:
    if tool == controls.RESTORED:
        return "restore"
    return "everything" if account == ALL else "account" if tool == ALL else "tool"


@router.get("/v1/pauses")
async def list_pauses(call: Authenticated) -> Page[PauseView]:
    """Open to all staff, since a pause is why their actions wait."""
    async with call.transaction() as unit:
        found = await controls.pauses_of(unit, [call.session.account])
    items = [
        PauseView(
            scope=_scope(row.account, row.tool),
            tool=None if row.account == ALL else row.tool or None,
            since=moment(row.created_at),
        )
        for row in found.rows
    ]
    return Page(items=items, next=None)


async def _set(call: Call, account: str, tool: str) -> Page[PauseView]:
    call.session.require("admin")
    pausing = call.request.method == "PUT"
    async with call.as_operator() if account == ALL else call.transaction() as unit:
        if pausing:
            await unit.lock(controls.LOCK)
            changed = await unit.insert_if_new(
                pauses, account=account, tool=tool, created_at=unit.now
            )
        else:
            ended = await unit.execute(pauses.delete().filter_by(account=account, tool=tool))
            changed = ended.rowcount > 0
            unit.stages.add("order")
        if changed:
            event = "pause.started" if pausing else "pause.ended"
            unit.record(call.session.account, event, _scope(account, tool), call.actor, tool=tool)
    return await list_pauses(call)


@router.api_route("/v1/pauses/tools/{name}", methods=["PUT", "DELETE"])
async def pause_tool(call: Authenticated, name: str) -> Page[PauseView]:
    call.session.require("admin")
    config, account = call.broker.config, call.session.account
    flows = config.workflows.items()
    known = {t for f, flow in flows for t in flow.tools if config.tool(account, f, t)}
    # A paused tool may since have left the configuration.
    known |= {each.tool for each in (await list_pauses(call)).items if each.tool}
    if name not in known:
        detail = f"No tool is named {quoted(name)}. The tools are: {', '.join(sorted(known))}."
        raise Refusal("not_found", "unknown_tool", detail)
    return await _set(call, account, name)


@router.api_route("/v1/pauses/account", methods=["PUT", "DELETE"])
async def pause_account(call: Authenticated) -> Page[PauseView]:
    return await _set(call, call.session.account, ALL)


@router.api_route("/v1/pauses/everything", methods=["PUT", "DELETE"])
async def pause_everything(call: Authenticated) -> Page[PauseView]:
    return await _set(call, ALL, ALL)
