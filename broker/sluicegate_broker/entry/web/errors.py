"""The status, code and detail of each error."""

from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ...app import failures
from ...core.base import RefusalKind

STATUS: dict[RefusalKind, int] = {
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
KINDS = (*failures.EXPECTED, HTTPException, ClientDisconnect, Exception)


def explained(error: Exception) -> tuple[int, str, str]:
    if refusal := failures.as_refusal(error):
        return STATUS[refusal.kind], refusal.code, refusal.detail
    if isinstance(error, HTTPException):
        return error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail
    if isinstance(error, ClientDisconnect):
        return 400, "incomplete_body", "The request ended before its body did."
    return 500, "internal_error", "The broker met an error, and did nothing."
