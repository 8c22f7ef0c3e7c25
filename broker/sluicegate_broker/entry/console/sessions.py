"""A browser holds a random secret, and the database its hash, so that signing out ends it."""

import hashlib
import secrets
from urllib.parse import urlsplit

import sqlalchemy as sa
from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from ...broker import Broker
from ...core.access import Session
from ...store.tables import sign_ins
from ..web.callers import limits_of

_FIND = sa.select(sign_ins.c.value).where(
    sign_ins.c.id == sa.bindparam("id"),
    sign_ins.c.kind == "session",
    sign_ins.c.expires_at > sa.bindparam("now"),
)


def stored_as(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def cookie_name(broker: Broker, purpose: str = "session") -> str:
    url = urlsplit(broker.url or "")
    if url.scheme == "https":
        # The prefix keeps a sibling domain from setting it.
        return f"__Host-sluicegate-{purpose}"
    # All ports of a host share their cookies.
    return f"sluicegate-{purpose}-{url.port}"


def set_cookie(
    response: Response, broker: Broker, value: str, seconds: float, purpose: str = "session"
) -> None:
    """Lax, so that a link in a notice opens signed in. With no seconds, it is deleted."""
    name = cookie_name(broker, purpose)
    secure = name.startswith("__Host-")
    response.set_cookie(name, value, int(seconds), secure=secure, httponly=True, samesite="lax")


def secret_of(request: Request) -> str:
    return request.cookies.get(cookie_name(limits_of(request).broker), "")


async def begin(request: Request, session: Session, seconds: float, then: str) -> Response:
    """Sign this browser in, in place of whoever was, and send it on to the path `then`."""
    broker: Broker = limits_of(request).broker
    secret = secrets.token_urlsafe(32)
    async with broker.store.transaction() as unit:
        await unit.execute(sign_ins.delete().filter_by(id=stored_as(secret_of(request))))
        unit.insert(
            sign_ins,
            id=stored_as(secret),
            kind="session",
            value=session.model_dump_json(),
            expires_at=unit.now + seconds,
        )
        user = broker.pseudonym(session.account, session.user)
        unit.record(session.account, "user.signed_in", user, user)
    response = RedirectResponse(then, 303)
    set_cookie(response, broker, secret, seconds)
    return response


async def find(broker: Broker, secret: str) -> Session | None:
    if not secret or broker.url is None:
        return None
    async with broker.store.transaction() as unit:
        rows = await unit.rows(_FIND, {"id": stored_as(secret), "now": unit.now})
    return Session.model_validate_json(rows[0].value) if rows else None


async def end(broker: Broker, secret: str, response: Response) -> None:
    async with broker.store.transaction() as unit:
        await unit.execute(sign_ins.delete().filter_by(id=stored_as(secret)))
    set_cookie(response, broker, "", 0)


def csrf_token(broker: Broker, secret: str) -> str:
    return broker.pseudonym("", f"csrf {secret}")
