"""One authenticated request, and what the routes have in common."""

import json
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import sqlalchemy as sa
from fastapi import Depends, Request
from pydantic import Field

from sluicegate_contracts._fields import Id

from ..broker import Broker
from ..core.access import Session
from ..core.base import Refusal, Value, not_found
from ..entry.web.bodies import validated
from ..store import controls
from ..store.tables import idempotency_keys
from ..store.unit import Unit
from .request_limits import Gate, is_urgent

T = TypeVar("T")
R = TypeVar("R")
# Looking again covers a signal that was lost. More often, and many waiters would starve the work.
_LOOK_AGAIN_SECONDS = 15


class _Waiting(Value):
    wait: Annotated[float, Field(ge=0, le=300, allow_inf_nan=False)] = 0


class Paging(Value):
    """A list's query. `before` is the `next` of the page before."""

    before: Id | None = None
    limit: Annotated[int, Field(ge=1, le=200)] = 50


async def _as_it_is(_: Unit, found: Any) -> Any:
    return found


def checked_id(id_: str, what: str) -> str:
    if not re.fullmatch(r"[a-z]{3,4}_[0-9a-f]{32}", id_):
        raise not_found(what)
    return id_


@dataclass(frozen=True)
class Caller:
    """A request, or a source. What takes one of these gives both the same checks."""

    broker: Broker
    session: Session

    @property
    def actor(self) -> str:
        return self.broker.pseudonym(self.session.account, self.session.user)


@dataclass(frozen=True)
class Call(Caller):
    """A route reaches the database only through this, and so only as the session's account."""

    request: Request
    idempotency_key: str | None = None

    @property
    def traceparent(self) -> str | None:
        """A client that sends one gets its upload and its task into one trace."""
        return self.request.headers.get("traceparent")

    async def _refuse_if_revoked(self, unit: Unit) -> None:
        if await controls.revoked(unit, self.session.account, [self.session.user]):
            raise Refusal("forbidden", "user_revoked", "An admin has revoked your access.")

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Unit]:
        urgent = is_urgent(self.request, self.session)
        async with self.broker.store.transaction(self.session.account, urgent) as unit:
            await self._refuse_if_revoked(unit)
            yield unit

    @asynccontextmanager
    async def as_operator(self) -> AsyncIterator[Unit]:
        """For what belongs to the whole deployment, and to no account."""
        self.broker.config.require_operator(self.session)
        async with self.broker.store.transaction() as unit:
            await self._refuse_if_revoked(unit)
            yield unit

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[Unit]:
        """See `Store.alone`. Row-level security is off here: each query must name the account."""
        async with self.broker.store.alone(self.session.account) as unit:
            await self._refuse_if_revoked(unit)
            yield unit

    async def repeat_of(self, unit: Unit, subject: str, content: object) -> str | None:
        """What an earlier request with this Idempotency-Key made. Else, reserve the key."""
        given = self.idempotency_key
        if given is None:
            return None
        if not 1 <= len(given) <= 255:
            raise Refusal("invalid", "invalid_request", "Idempotency-Key must be 1 to 255 long.")
        account = self.session.account
        key = self.broker.pseudonym(account, json.dumps([self.session.user, given]))
        asked = json.dumps([self.request.scope["path"], content], sort_keys=True)
        fingerprint = self.broker.pseudonym(account, asked)
        values = {"subject": subject, "fingerprint": fingerprint, "created_at": unit.now}
        if await unit.insert_if_new(idempotency_keys, account=account, key=key, **values):
            return None
        (earlier,) = await unit.rows(
            sa.select(idempotency_keys).filter_by(account=account, key=key)
        )
        if earlier.fingerprint != fingerprint:
            detail = "This Idempotency-Key was used for another request."
            raise Refusal("invalid", "idempotency_key_reused", detail)
        return str(earlier.subject)

    async def settled(
        self,
        id_: str,
        read: Callable[[Unit], Awaitable[R]],
        is_open: Callable[[R], bool],
        view: Callable[[Unit, R], Awaitable[T]] = _as_it_is,
    ) -> T:
        """Read something, waiting up to `?wait` seconds while it is still open. Then view it."""
        until = time.monotonic() + validated(_Waiting, dict(self.request.query_params)).wait
        with self.broker.store.signals.watch(id_) as changed:
            while True:
                async with self.transaction() as unit:
                    row = await read(unit)
                    left = until - time.monotonic()
                    over = left <= 0 or self.broker.stopping.is_set()
                    if not is_open(row) or over or await self.request.is_disconnected():
                        return await view(unit, row)
                await changed(min(left, _LOOK_AGAIN_SECONDS))


async def _call(request: Request) -> AsyncIterator[Call]:
    gate: Gate = request.app.state.gate
    session = await gate.admit(request)
    with gate.room_for(request, session):
        yield Call(gate.broker, session, request, request.headers.get("idempotency-key"))


Authenticated = Annotated[Call, Depends(_call)]
