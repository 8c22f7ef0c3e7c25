"""/v1/configuration"""

from starlette.requests import Request

from ...app import configuration
from ...app.caller import Caller
from ...app.configuration import Reload, ReloadedView, ReplicaView
from ...app.views import Page
from ...config.outline import Outline
from .routing import Routes, body

routes = Routes()


@routes.add("GET /v1/configuration/replicas")
async def list_replicas(caller: Caller, _: Request) -> Page[ReplicaView]:
    return await configuration.replicas(caller)


@routes.add("POST /v1/configuration/preview")
async def preview(caller: Caller, request: Request) -> configuration.Impact:
    # Before the body is read.
    await configuration.check_may_configure(caller)
    return await configuration.preview(caller, await body(request, Outline))


@routes.add("POST /v1/configuration/reload")
async def reload(caller: Caller, request: Request) -> ReloadedView:
    await configuration.check_may_configure(caller)
    return await configuration.reload(caller, await body(request, Reload))
