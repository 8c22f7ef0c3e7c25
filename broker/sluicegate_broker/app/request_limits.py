"""What every request passes first: the token, a known role, the account's rate, and room."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import Request

from ..broker import Broker
from ..core.access import Session
from ..core.base import Refusal
from ..entry.web.bodies import JSON_BYTES
from ..identity.tokens import Authenticator
from .capacity import Room

_BURST_SECONDS = 2
_REQUESTS, _BODY_BYTES = 3_000, 384 * 1024 * 1024
# These are bounded by their number, so that uploads never keep a reviewer from approving.
_SMALL_BODY_BYTES = 16 * 1024


def is_urgent(request: Request, session: Session) -> bool:
    """An admin's pause or revocation never queues, least of all behind the flood that it stops."""
    stops = request.scope["path"].startswith(("/v1/pauses", "/v1/revocations"))
    return stops and "admin" in session.roles


class Gate:
    """Each replica counts the rate for itself."""

    def __init__(self, broker: Broker, authenticator: Authenticator) -> None:
        self.broker = broker
        self.authenticator = authenticator
        self._roles = broker.config.roles
        self._allowances: dict[str, tuple[float, float]] = {}
        self._requests = Room(_REQUESTS, "requests")
        self._bodies = Room(_BODY_BYTES, "uploads")
        # By account.
        self.editing = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def admit(self, request: Request) -> Session:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise Refusal("unauthenticated", "token_missing", "Send `Authorization: Bearer TOKEN`.")
        return self.let_in(await self.authenticator.session(token.strip()))

    def let_in(self, session: Session) -> Session:
        session.require(*sorted(self._roles))
        self._spend(session.account)
        return session

    @contextmanager
    def room_for(self, request: Request, session: Session) -> Iterator[None]:
        if is_urgent(request, session):
            yield
            return
        # No route reads more. A body of no stated length may be that long.
        most = max(2 * self.broker.config.limits.file_bytes, JSON_BYTES)
        if not request.headers.get("content-type", "").lstrip().lower().startswith("multipart/"):
            most = JSON_BYTES
        stated = request.headers.get("content-length", "0")
        size = most if "transfer-encoding" in request.headers else min(int(stated), most)
        size = size if size > _SMALL_BODY_BYTES else 0
        with self._requests.taken(session.account, 1), self._bodies.taken(session.account, size):
            yield

    def _spend(self, account: str) -> None:
        rate = self.broker.config.limits.requests_per_second
        now, full = time.monotonic(), max(1.0, rate * _BURST_SECONDS)
        left, then = self._allowances.get(account, (full, now))
        left = min(full, left + (now - then) * rate)
        if left < 1:
            detail = f"The account may make {rate:g} requests a second."
            raise Refusal("too_many", "rate_limited", detail)
        self._allowances[account] = (left - 1, now)
