"""/v1/pauses and /v1/revocations"""

from starlette.requests import Request

from ...app import pauses, revocations
from ...app.caller import Caller
from ...app.pauses import PauseView
from ...app.revocations import RevocationView
from ...app.views import (
    Page,
)
from .routing import Routes

routes = Routes(stops_work=True)


@routes.add("GET /v1/pauses")
async def list_pauses(caller: Caller, _: Request) -> Page[PauseView]:
    return await pauses.page(caller)


@routes.add("PUT /v1/pauses/tools/{name}")
@routes.add("DELETE /v1/pauses/tools/{name}")
async def pause_tool(caller: Caller, request: Request, name: str) -> Page[PauseView]:
    return await pauses.set_tool(caller, name, paused=request.method == "PUT")


@routes.add("PUT /v1/pauses/account")
@routes.add("DELETE /v1/pauses/account")
async def pause_account(caller: Caller, request: Request) -> Page[PauseView]:
    return await pauses.set_account(caller, paused=request.method == "PUT")


@routes.add("PUT /v1/pauses/everything")
@routes.add("DELETE /v1/pauses/everything")
async def pause_everything(caller: Caller, request: Request) -> Page[PauseView]:
    return await pauses.set_everything(caller, paused=request.method == "PUT")


@routes.add("GET /v1/revocations")
async def list_revocations(caller: Caller, _: Request) -> Page[RevocationView]:
    return await revocations.page(caller)


@routes.add("PUT /v1/revocations/{user:path}")
async def revoke(caller: Caller, _: Request, user: str) -> Page[RevocationView]:
    return await revocations.revoke(caller, user)


@routes.add("DELETE /v1/revocations/{user:path}")
async def reinstate(caller: Caller, _: Request, user: str) -> Page[RevocationView]:
    return await revocations.reinstate(caller, user)
