"""Bounds the requests that a replica holds at once, and the bodies that it reads for them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.base import Refusal


class Capacity:
    """An account may hold half as much as is free. So many together still leave some room."""

    def __init__(self, size: int, what: str) -> None:
        self._free = size
        self._what = what
        self._held = Counter[str]()

    @contextmanager
    def taken(self, account: str, amount: int) -> Iterator[None]:
        if amount and self._held[account] + amount > self._free / 2:
            detail = f"Too many {self._what} are under way at once. Try again shortly."
            raise Refusal("too_many", "overloaded", detail)
        self._held[account] += amount
        self._free -= amount
        try:
            yield
        finally:
            self._held[account] -= amount
            self._free += amount
