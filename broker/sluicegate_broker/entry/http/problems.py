"""Every error as an RFC 9457 problem. Its `code` is stable, and its `detail` names the cause."""

import logging
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ...core.base import Refusal, RefusalKind
from ...store.database import StoreUnavailable

_log = logging.getLogger("sluicegate.api")

_STATUS: dict[RefusalKind, int] = {
    "malformed": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "too_large": 413,
    "wrong_media_type": 415,
    "invalid": 422,
    "too_many": 429,
    "unavailable": 503,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}
KINDS = (Refusal, HTTPException, ClientDisconnect, StoreUnavailable, Exception)
# FastAPI's own telemetry records paths and exception texts.
NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}


def explained(error: Exception) -> tuple[int, str, str]:
    """Its status, code and detail."""
    match error:
        case Refusal():
            return _STATUS[error.kind], error.code, error.detail
        case HTTPException():
            return error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail
        case ClientDisconnect():
            return 400, "incomplete_body", "The request ended before its body did."
        case StoreUnavailable():
            _log.warning("the database is unavailable", exc_info=error)
            return 503, "store_unavailable", f"{error.cause} Try again."
    return 500, "internal_error", "The broker met an error, and did nothing."


def _allowed(request: Request) -> str:
    """Starlette names only the methods of the first route that has this path."""
    routes = (route for route in iter_route_contexts(request.app.routes) if route.methods)
    same = (route for route in routes if route.path_regex.match(request.scope["path"]))
    return ", ".join(sorted({method for route in same for method in route.methods or ()}))


async def _answer(request: Request, error: Exception) -> JSONResponse:
    status, code, detail = explained(error)
    title = HTTPStatus(status).phrase
    body = {"type": "about:blank", "title": title, "status": status, "code": code, "detail": detail}
    body |= error.members if isinstance(error, Refusal) else {}
    problem = JSONResponse(body, status, _HEADERS.get(status), "application/problem+json")
    if isinstance(error, HTTPException):
        problem.headers.update(error.headers or {})
    if status == 405:
        problem.headers["Allow"] = _allowed(request)
    return problem


def install(app: FastAPI) -> None:
    for kind in KINDS:
        app.add_exception_handler(kind, _answer)
