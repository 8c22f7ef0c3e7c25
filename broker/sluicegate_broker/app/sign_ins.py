"""Signing in and out. A browser holds a random secret, and the database only its hash."""

import hashlib
import secrets

from ..broker import Broker
from ..core.access import Session
from ..core.base import Refusal
from ..identity.tokens import Admission
from ..store import sign_ins
from .caller import Caller

SESSION_SECONDS = 8 * 3_600
# Covers the leeway on a token's expiry, and replicas whose clocks differ.
_REMEMBER_SECONDS = 300
_USED = "This sign-in has been used already. Each works once."


def stored_as(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _used_as(admission: Admission) -> str:
    return stored_as(f"used {admission.once}")


def csrf_token(broker: Broker, secret: str) -> str:
    return broker.pseudonym("", f"csrf {secret}")


def check_has_role(broker: Broker, session: Session) -> None:
    if session.roles.isdisjoint(broker.config.roles):
        detail = "You are known, but have no role in Sluicegate. Ask an admin for one."
        raise Refusal("forbidden", "role_required", detail)


async def check_unused(broker: Broker, admission: Admission) -> None:
    async with broker.store.transaction() as unit:
        if await sign_ins.is_used(unit, _used_as(admission)):
            raise Refusal("forbidden", "already_used", _USED)


async def begin(caller: Caller, admission: Admission, replaces: str) -> str:
    """Use the admission up, and give the new session's secret. `replaces` is the browser's last."""
    await caller.check_not_revoked()
    session, secret = caller.session, secrets.token_urlsafe(32)
    async with caller.broker.store.transaction() as unit:
        await sign_ins.drop_expired(unit)
        until = admission.expires_at + _REMEMBER_SECONDS
        if not await sign_ins.use(unit, _used_as(admission), until):
            raise Refusal("forbidden", "already_used", _USED)
        await sign_ins.drop(unit, stored_as(replaces))
        ends = unit.now + SESSION_SECONDS
        sign_ins.add_session(unit, stored_as(secret), session.model_dump_json(), ends)
        unit.record(session.account, "user.signed_in", caller.actor, caller.actor)
    return secret


async def find(broker: Broker, secret: str) -> Session | None:
    if not secret or broker.url is None:
        return None
    async with broker.store.transaction() as unit:
        stored = await sign_ins.session(unit, stored_as(secret))
    return Session.model_validate_json(stored) if stored else None


async def end(broker: Broker, secret: str) -> None:
    async with broker.store.transaction() as unit:
        await sign_ins.drop(unit, stored_as(secret))
