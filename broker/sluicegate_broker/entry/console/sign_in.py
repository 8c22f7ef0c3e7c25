"""Signing in: at the provider in production, and by a one-time link in embedded mode.

Only a person's click leaves for the provider, so no failure can loop.
"""

import re
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from sluicegate_infra.settings import is_loopback

from ...app import sign_ins
from ...core.base import Refusal, not_found
from ...identity import development
from ...identity.tokens import Admission
from ..web.bodies import form_fields
from ..web.callers import admitted, authenticator_of, limits_of
from . import sessions
from .visit import check_same_origin, render

if TYPE_CHECKING:
    from ...identity.code_flow import CodeFlow

router = APIRouter()

# Longer than an attempt lasts, so that a slow person is told that it has expired.
_COOKIE_SECONDS = 3_600
_START = "/console/"
# No dot or percent sign in the path, by which a browser could climb out of it.
_PAGE = re.compile(r"/console(?!/sign-)(/[\w-]+)+(\?[!-~]*)?", re.ASCII)


def _next(request: Request) -> str:
    wanted = request.query_params.get("next", "")
    return wanted if len(wanted) <= 1_000 and _PAGE.fullmatch(wanted) else _START


def _code_flow(request: Request) -> "CodeFlow":
    if (flow := authenticator_of(request).code_flow) is None:
        raise not_found("page")
    return flow


async def _admit(request: Request, admission: Admission, then: str) -> Response:
    """Sign this browser in, in place of whoever was, and send it on to the path `then`."""
    sign_ins.check_has_role(limits_of(request).broker, admission.session)
    with admitted(request, admission.session) as caller:
        secret = await sign_ins.begin(caller, admission, sessions.cookie(request))
    response = RedirectResponse(then, 303)
    sessions.set_cookie(request, response, secret, sign_ins.SESSION_SECONDS)
    return response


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
    sessions.set_cookie(request, response, attempt, _COOKIE_SECONDS, "sign-in")
    return response


@router.get("/sign-in/callback")
async def callback(request: Request) -> Response:
    attempt = sessions.cookie(request, "sign-in")
    admission, then = await _code_flow(request).finish(attempt, request.query_params)
    response = await _admit(request, admission, then)
    sessions.set_cookie(request, response, "", 0, "sign-in")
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
    await sign_ins.check_unused(limits_of(request).broker, admission)
    return render(request, "sign_in/link.html", who=admission.session, key=key)


@router.post("/sign-in/link")
async def use_link(request: Request) -> Response:
    check_same_origin(request)
    key = dict(await form_fields(request)).get("key", "")
    return await _admit(request, await _read_link(request, key), _START)
