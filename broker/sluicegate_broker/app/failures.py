"""What a use case may raise, as the refusal that a way in passes on."""

import logging

from ..core.base import Refusal
from ..store.database import StoreUnavailable

_log = logging.getLogger("sluicegate.api")
# Anything else is a fault of the broker's.
EXPECTED = (Refusal, StoreUnavailable)


def as_refusal(error: Exception) -> Refusal | None:
    if isinstance(error, StoreUnavailable):
        _log.warning("the database is unavailable", exc_info=error)
        return Refusal("unavailable", "store_unavailable", f"{error.cause} Try again.")
    return error if isinstance(error, Refusal) else None
