"""Signing in: at the provider in production, and by a one-time link in embedded mode.

Only a person's click leaves for the provider, so no failure can loop.
"""

import re
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from sluicegate_infra.settings import is_loopback

from ...core.base import Refusal, not_found
from ...identity import development
from ...identity.tokens import Admission
from ...store.tables import sign_ins
from ..web.bodies import form_fields
from ..web.callers import admitted, authenticator_of, limits_of
from . import sessions
from .visit import check_same_origin, render

if TYPE_CHECKING:
    from ...identity.code_flow import CodeFlow

router = APIRouter()

_SESSION_SECONDS = 8 * 3_600
# Longer than an attempt lasts, so that a slow person is told that it has expired.
_COOKIE_SECONDS = 3_600
# Covers the leeway on a token's expiry, and replicas whose clocks differ.
_REMEMBER_SECONDS = 300
_START = "/console/"
# No dot or percent sign in the path, by which a browser could climb out of it.
_PAGE = re.compile(r"/console(?!/sign-)(/[\w-]+)+(\?[!-~]*)?", re.ASCII)
_USED = "This sign-in has been used already. Each works once."


def _next(request: Request) -> str:
    wanted = request.query_params.get("next", "")
    return wanted if len(wanted) <= 1_000 and _PAGE.fullmatch(wanted) else _START


def _code_flow(request: Request) -> "CodeFlow":
    if (flow := authenticator_of(request).code_flow) is None:
        raise not_found("page")
    return flow


def _used_as(admission: Admission) -> str:
    return sessions.stored_as(f"used {admission.once}")


async def _admit(request: Request, admission: Admission, then: str) -> Response:
    broker, session = limits_of(request).broker, admission.session
    if session.roles.isdisjoint(broker.config.roles):
        detail = "You are known, but have no role in Sluicegate. Ask an admin for one."
        raise Refusal("forbidden", "role_required", detail)
    with admitted(request, session) as caller:
        await caller.check_not_revoked()
    until = admission.expires_at + _REMEMBER_SECONDS
    async with broker.store.transaction() as unit:
        await unit.execute(sign_ins.delete().where(sign_ins.c.expires_at < unit.now))
        row = {"id": _used_as(admission), "kind": "used", "value": "", "expires_at": until}
        if not await unit.insert_if_new(sign_ins, **row):
            raise Refusal("forbidden", "already_used", _USED)
    return await sessions.begin(request, session, _SESSION_SECONDS, then)


@router.get("/sign-in")
async def ask(request: Request) -> Response:
    broker = limits_of(request).broker
    if broker.url is None:
        return render(request, "sign_in/not_set_up.html", 404)
    if authenticator_of(request).code_flow is None:
        return render(request, "sign_in/embedded.html", minutes=development.LINK_MINUTES)
    return render(request, "sign_in/provider.html", url=broker.url, next=_next(request))


@router.get("/sign-in/start")
async def start(request: Request) -> Response:
    """Reached by a link, since `form-action` would block a form's redirect to the provider."""
    address, attempt = _code_flow(request).start(_next(request))
    response = RedirectResponse(address, 303)
    sessions.set_cookie(response, limits_of(request).broker, attempt, _COOKIE_SECONDS, "sign-in")
    return response


@router.get("/sign-in/callback")
async def callback(request: Request) -> Response:
    broker = limits_of(request).broker
    attempt = request.cookies.get(sessions.cookie_name(broker, "sign-in"), "")
    admission, then = await _code_flow(request).finish(attempt, request.query_params)
    response = await _admit(request, admission, then)
    sessions.set_cookie(response, broker, "", 0, "sign-in")
    return response


def _on_loopback(request: Request) -> bool:
    try:
        return is_loopback(urlsplit(f"//{request.headers.get('host', '')}").hostname or "")
    except ValueError:
        return False


async def _read_link(request: Request, key: str) -> Admission:
    admission = await development.read_link(authenticator_of(request), key)
    # So a site whose name has been pointed at loopback never gets a session under that name.
    if not _on_loopback(request):
        raise Refusal("forbidden", "wrong_host", "Open the link at the address that it names.")
    return admission


@router.get("/sign-in/link")
async def show_link(request: Request) -> Response:
    key = request.query_params.get("key", "")
    admission = await _read_link(request, key)
    async with limits_of(request).broker.store.transaction() as unit:
        if await unit.rows(sa.select(sign_ins.c.id).filter_by(id=_used_as(admission))):
            raise Refusal("forbidden", "already_used", _USED)
    return render(request, "sign_in/link.html", who=admission.session, key=key)


@router.post("/sign-in/link")
async def use_link(request: Request) -> Response:
    check_same_origin(request)
    key = dict(await form_fields(request)).get("key", "")
    return await _admit(request, await _read_link(request, key), _START)
