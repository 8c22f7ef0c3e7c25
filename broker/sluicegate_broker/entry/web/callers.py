"""Makes the application layer's caller of a request whose session is known."""

from collections.abc import Iterator
from contextlib import contextmanager

from starlette.requests import Request

from ...app.caller import Caller, IdempotencyKey
from ...app.request_limits import RequestLimits
from ...core.access import Session
from ...identity.tokens import Authenticator
from .bodies import most_bytes


def limits_of(request: Request) -> RequestLimits:
    limits: RequestLimits = request.app.state.limits
    return limits


def authenticator_of(request: Request) -> Authenticator:
    authenticator: Authenticator = request.app.state.authenticator
    return authenticator


def key_for(request: Request, text: str | None) -> IdempotencyKey | None:
    return None if text is None else IdempotencyKey(text, request.scope["path"])


@contextmanager
def admitted(
    request: Request, session: Session, key: str | None = None, stops_work: bool = False
) -> Iterator[Caller]:
    limits = limits_of(request)
    broker = limits.broker.snapshot()
    size = most_bytes(request, broker.config.limits.file_bytes)
    with limits.admit(session, size, stops_work):
        parent = request.headers.get("traceparent")
        yield Caller(broker, session, key_for(request, key), parent, request.is_disconnected)
