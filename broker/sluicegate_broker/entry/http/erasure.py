"""/v1/erasures and /v1/holds"""

from starlette.requests import Request

from ...app import erasures, holds
from ...app.caller import Caller
from ...app.inputs import Paging
from ...app.views import (
    Page,
)
from .routing import Routes, body, query

routes = Routes()


@routes.add("POST /v1/erasures/preview")
async def preview_erasure(caller: Caller, request: Request) -> erasures.Preview:
    """A POST, so that no name is ever in a URL."""
    erasures.preview.check(caller)
    return await erasures.preview(caller, await body(request, erasures.Request))


@routes.add("POST /v1/erasures")
async def erase(caller: Caller, request: Request) -> erasures.Receipt:
    erasures.erase.check(caller)
    return await erasures.erase(caller, await body(request, erasures.Confirmation))


@routes.add("GET /v1/erasures")
async def list_erasures(caller: Caller, request: Request) -> Page[erasures.Receipt]:
    erasures.page.check(caller)
    return await erasures.page(caller, query(request, Paging))


@routes.add("GET /v1/erasures/{id_}")
async def get_erasure(caller: Caller, _: Request, id_: str) -> erasures.Receipt:
    return await erasures.get(caller, id_)


@routes.add("POST /v1/holds/preview")
async def preview_hold(caller: Caller, request: Request) -> holds.HoldPreview:
    holds.preview.check(caller)
    return await holds.preview(caller, await body(request, holds.HoldSubject))


@routes.add("POST /v1/holds")
async def place_hold(caller: Caller, request: Request) -> holds.HoldView:
    holds.place.check(caller)
    return await holds.place(caller, await body(request, holds.HoldRequest))


@routes.add("GET /v1/holds")
async def list_holds(caller: Caller, request: Request) -> Page[holds.HoldView]:
    holds.page.check(caller)
    return await holds.page(caller, query(request, holds.HoldQuery))


@routes.add("GET /v1/holds/{id_}")
async def get_hold(caller: Caller, _: Request, id_: str) -> holds.HoldDetail:
    return await holds.get(caller, id_)


@routes.add("POST /v1/holds/{id_}/release")
async def release_with_reason(caller: Caller, request: Request, id_: str) -> holds.HoldView:
    holds.release.check(caller)
    return await holds.release(caller, id_, await body(request, holds.HoldRelease))


@routes.add("DELETE /v1/holds/{id_}")
async def release_hold(caller: Caller, _: Request, id_: str) -> holds.HoldView:
    return await holds.release(caller, id_, holds.HoldRelease())
