"""Who is asking, and the only way by which a use case reaches the database for them."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar

from ..broker import Broker
from ..core.access import Session
from ..core.base import Refusal
from ..store import controls, idempotency_keys
from ..store.unit import Read, Unit

P = ParamSpec("P")
T = TypeVar("T")


class IdempotencyKey(NamedTuple):
    """`operation` names what was asked for, in the way in's own words. Over HTTP it is the path."""

    text: str
    operation: str


def is_urgent(session: Session, stops_work: bool) -> bool:
    """An admin's pause or revocation never queues, least of all behind the flood that it stops."""
    return stops_work and "admin" in session.roles


@dataclass(frozen=True)
class Caller:
    """A session, with what came with its request. Every way in makes one."""

    broker: Broker
    session: Session
    idempotency_key: IdempotencyKey | None = None
    # A client that sends one gets its upload and its task into one trace.
    traceparent: str | None = None
    # Says whether nobody waits for the answer any more, if the way in can tell.
    has_left: Callable[[], Awaitable[bool]] | None = None

    @property
    def actor(self) -> str:
        return self.broker.pseudonym(self.session.account, self.session.user)

    async def _refuse_if_revoked(self, unit: Unit) -> None:
        if await controls.revoked(unit, self.session.account, [self.session.user]):
            raise Refusal("forbidden", "user_revoked", "An admin has revoked your access.")

    @asynccontextmanager
    async def transaction(self, stops_work: bool = False) -> AsyncIterator[Unit]:
        """As the session's account, and never for a revoked user."""
        urgent = is_urgent(self.session, stops_work)
        async with self.broker.store.transaction(self.session.account, urgent) as unit:
            await self._refuse_if_revoked(unit)
            yield unit

    async def checked(self, unit: Unit, work: Callable[[Unit], Read[T]]) -> T:
        """Run `work` in a shared transaction. The check for revocation takes no trip of its own."""

        async def held_back() -> T | Refusal:
            # A revoked user learns nothing else, not even from a refusal.
            try:
                return await work(unit)
            except Refusal as refusal:
                return refusal

        _, result = await unit.together(self._refuse_if_revoked(unit), held_back())
        if isinstance(result, Refusal):
            raise result
        return result

    async def shared(self, kind: str, work: Callable[[Unit], Read[T]]) -> T:
        """As in `transaction`, for work that may run side by side with other requests' of its kind.

        It may run twice, of which only the last commits. It must not flush, or take a lock.
        """
        result: T = await self.broker.store.shared.run(
            self.session.account, kind, _side_by_side, (self, work)
        )
        return result

    async def check_not_revoked(self) -> None:
        """For a use case that reads nothing."""
        async with self.transaction():
            pass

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
        """What an earlier request with this idempotency key made. Else, reserve the key."""
        given = self.idempotency_key
        if given is None:
            return None
        if not 1 <= len(given.text) <= 255:
            raise Refusal("invalid", "invalid_request", "Idempotency-Key must be 1 to 255 long.")
        account = self.session.account
        key = self.broker.pseudonym(account, json.dumps([self.session.user, given.text]))
        # Stored keys outlive an upgrade, so these bytes must stay as they are.
        asked = json.dumps([given.operation, content], sort_keys=True)
        fingerprint = self.broker.pseudonym(account, asked)
        earlier = await idempotency_keys.reserve(unit, account, key, subject, fingerprint)
        if earlier is None:
            return None
        if earlier.fingerprint != fingerprint:
            detail = "This Idempotency-Key was used for another request."
            raise Refusal("invalid", "idempotency_key_reused", detail)
        return str(earlier.subject)


async def _side_by_side(
    unit: Unit, requests: Sequence[tuple[Caller, Callable[[Unit], Read[Any]]]]
) -> list[Any]:
    return await unit.each(caller.checked(unit, work) for caller, work in requests)


@dataclass(frozen=True)
class ForRoles(Generic[P, T]):
    """A use case that needs one of some roles. A way in may `check` before it reads the input."""

    roles: tuple[str, ...]
    _run: Callable[Concatenate[Caller, P], Awaitable[T]]

    def check(self, caller: Caller) -> None:
        caller.session.require(*self.roles)

    async def __call__(self, caller: Caller, /, *args: P.args, **kwargs: P.kwargs) -> T:
        self.check(caller)
        return await self._run(caller, *args, **kwargs)


def for_roles(
    *roles: str,
) -> Callable[[Callable[Concatenate[Caller, P], Awaitable[T]]], ForRoles[P, T]]:
    return lambda run: ForRoles(roles, run)
