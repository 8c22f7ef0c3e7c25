"""/v1/dead-letters"""

from starlette.requests import Request

from ...app import dead_letters
from ...app.caller import Caller
from ...app.inputs import Paging
from ...app.views import (
    Page,
)
from .routing import Routes, query

routes = Routes()


@routes.add("GET /v1/dead-letters")
async def list_dead_letters(caller: Caller, request: Request) -> Page[dead_letters.DeadLetterView]:
    # Before the query is read.
    caller.broker.config.require_operator(caller.session)
    return await dead_letters.page(caller, query(request, Paging))


@routes.add("POST /v1/dead-letters/{id_}/redrive")
async def redrive(caller: Caller, _: Request, id_: str) -> dead_letters.RedrivenView:
    return await dead_letters.redrive_one(caller, id_)
