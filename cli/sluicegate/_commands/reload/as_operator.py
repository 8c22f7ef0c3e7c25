"""Reaches a broker as an operator. For the `up` of a folder, that folder's key is enough."""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ..._api import Api
from ..._embedded.port_file import running_at
from ..._embedded.workspace import OWNER, Workspace
from ..._failure import Failure
from ..remote_broker import broker_url, with_broker

T = TypeVar("T")


def as_operator(
    work: Callable[[Api], Awaitable[T]], folder: Path | None, url: str | None = None
) -> T:
    if url is None and os.environ.get("SLUICEGATE_URL", "").strip():
        url = broker_url()
    own = None
    with suppress(Failure):
        own = running_at(Workspace(folder)) if folder else None
    if folder and own and url in (None, own, own.replace("127.0.0.1", "localhost")):
        return with_broker(work, own, Workspace(folder).issuer().token(OWNER, "owner", ["admin"]))
    return with_broker(work, url)
