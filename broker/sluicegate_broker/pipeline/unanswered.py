"""Which of a record's messages a reply is to answer."""

import math
from collections.abc import Iterable, Sequence

from ..store.unit import Row

# More are not searched for. Like the others, they need attention once a draft is sent as it is.
_MOST = 3


def _date(row: Row) -> tuple[float, int]:
    return row.written_at, row.number


def is_sent_reply(row: Row) -> bool:
    return row.uploader is None and not (row.from_customer or row.mail_kind)


def latest_message(documents: Iterable[Row]) -> Row | None:
    """The latest by its date, since mail can be fetched or uploaded in any order."""
    return max((row for row in documents if row.from_customer), key=_date, default=None)


def mail_to_continue(documents: Iterable[Row]) -> Row | None:
    """The one in whose thread a reply goes."""
    return latest_message(row for row in documents if row.thread)


def is_waiting(row: Row, at: float = math.inf) -> bool:
    """A message that a system uploaded may have been answered there, so it does not count."""
    return row.mail_kind == "message" and (row.dealt_with_at is None or row.dealt_with_at > at)


def unanswered(documents: Sequence[Row], at: float = math.inf) -> list[Row]:
    """The latest message, after the fetched mail that waits, or that did so `at` that time."""
    if (latest := latest_message(documents)) is None:
        return []
    fetched = (row for row in documents if is_waiting(row, at))
    return sorted({row.id: row for row in (*fetched, latest)}.values(), key=_date)[-_MOST:]
