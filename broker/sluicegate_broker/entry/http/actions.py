"""/v1/actions"""

from starlette.requests import Request

from ...app import actions
from ...app.caller import Caller
from ...app.views import (
    ActionView,
    EditPreview,
    Page,
)
from ...app.waiting import Waiting
from .routing import Routes, body, query

routes = Routes()


@routes.add("POST /v1/actions/{id_}/approve")
async def approve(caller: Caller, request: Request, id_: str) -> ActionView:
    waiting = query(request, Waiting)
    return await actions.approve(caller, id_, await body(request, actions.Approval), waiting)


@routes.add("GET /v1/actions/{id_}")
async def get_action(caller: Caller, request: Request, id_: str) -> ActionView:
    return await actions.get(caller, id_, query(request, Waiting))


@routes.add("GET /v1/actions")
async def list_actions(caller: Caller, request: Request) -> Page[ActionView]:
    return await actions.page(caller, query(request, actions.ActionQuery))


@routes.add("POST /v1/actions/{id_}/preview")
async def preview(caller: Caller, request: Request, id_: str) -> EditPreview:
    return await actions.preview(caller, id_, await body(request, actions.Edit))


@routes.add("POST /v1/actions/{id_}/edit")
async def edit(caller: Caller, request: Request, id_: str) -> ActionView:
    return await actions.edit(caller, id_, await body(request, actions.Edit))


@routes.add("POST /v1/actions/{id_}/reject")
async def reject(caller: Caller, request: Request, id_: str) -> ActionView:
    return await actions.reject(caller, id_, await body(request, actions.Rejection))


@routes.add("POST /v1/actions/{id_}/cancel")
async def cancel(caller: Caller, request: Request, id_: str) -> ActionView:
    return await actions.cancel(caller, id_, await body(request, actions.Cancellation))


@routes.add("POST /v1/actions/{id_}/settle")
async def settle(caller: Caller, request: Request, id_: str) -> ActionView:
    return await actions.settle(caller, id_, await body(request, actions.Settlement))
