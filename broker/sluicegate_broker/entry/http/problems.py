"""Every error as an RFC 9457 problem. Its `code` is stable, and its `detail` names the cause."""

from http import HTTPStatus

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from ...core.base import Refusal
from ..web.errors import KINDS, explained

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


def _allowed(request: Request) -> str:
    """Starlette names only the methods of the first route that has this path."""
    routes = (route for route in request.app.routes if isinstance(route, Route))
    same = (route for route in routes if route.path_regex.match(request.scope["path"]))
    return ", ".join(sorted({method for route in same for method in route.methods or ()}))


async def _answer(request: Request, error: Exception) -> JSONResponse:
    status, code, detail = explained(error)
    title = HTTPStatus(status).phrase
    body = {"type": "about:blank", "title": title, "status": status, "code": code, "detail": detail}
    body |= error.members if isinstance(error, Refusal) else {}
    problem = JSONResponse(body, status, _HEADERS.get(status), "application/problem+json")
    if "retry_after" in body:
        problem.headers["Retry-After"] = str(body["retry_after"])
    if isinstance(error, HTTPException):
        problem.headers.update(error.headers or {})
    if status == 405:
        problem.headers["Allow"] = _allowed(request)
    return problem


def install(app: Starlette) -> None:
    for kind in KINDS:
        app.add_exception_handler(kind, _answer)
