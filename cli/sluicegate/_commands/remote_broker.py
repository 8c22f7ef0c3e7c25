"""Finds the running broker that SLUICEGATE_URL and SLUICEGATE_TOKEN name."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from typing import TypeVar

from .._api import Api, connect
from .._client.connection import checked_token, checked_url
from .._failure import Exit, Failure

T = TypeVar("T")
DEFAULT_URL = "http://127.0.0.1:8080"


def broker_url() -> str:
    url = os.environ.get("SLUICEGATE_URL", "").strip() or DEFAULT_URL
    try:
        return checked_url(url, "SLUICEGATE_URL")
    except ValueError as error:
        raise Failure(str(error), Exit.SETUP) from None


def _token() -> str:
    token = os.environ.get("SLUICEGATE_TOKEN", "").strip()
    if not token:
        text = "SLUICEGATE_TOKEN is not set. For `sluicegate up`, `sluicegate token` prints one."
        raise Failure(text, Exit.SETUP)
    try:
        return checked_token(token, "SLUICEGATE_TOKEN")
    except ValueError as error:
        raise Failure(str(error), Exit.SETUP) from None


def with_broker(
    work: Callable[[Api], Awaitable[T]], url: str | None = None, token: str | None = None
) -> T:
    """Connect, do the work and disconnect, so that nothing is open while a person thinks."""
    url, token = url or broker_url(), token or _token()

    async def connected() -> T:
        async with connect(url, token) as api:
            return await work(api)

    return asyncio.run(connected())
