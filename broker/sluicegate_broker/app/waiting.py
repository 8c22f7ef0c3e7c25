"""Holds an answer back until a document, task or action has got on. It holds no connection."""

import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Protocol, TypeVar

from pydantic import Field

from ..core.base import Value
from ..store.unit import Read, Unit
from .caller import Caller

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
# Looking again covers a signal that was lost. More often, and many waiters would starve the work.
_LOOK_AGAIN_SECONDS = 15


class Look(Protocol[T_co]):
    def __call__(self, unit: Unit, /, last: bool) -> Read[T_co | None]:
        """Gives the view, or None to wait on. The `last` look must give the view."""


class Waiting(Value):
    wait: Annotated[float, Field(ge=0, le=300, allow_inf_nan=False)] = 0


AT_ONCE = Waiting()


@dataclass(frozen=True)
class Watch:
    """No signal is missed that is sent after it was made."""

    caller: Caller
    deadline: float
    _signalled: Callable[[float], Awaitable[None]]

    def _is_over(self) -> bool:
        return time.monotonic() >= self.deadline or self.caller.broker.stopping.is_set()

    async def _next_change(self) -> None:
        if not self._is_over():
            await self._signalled(min(self.deadline - time.monotonic(), _LOOK_AGAIN_SECONDS))

    async def view(self, look: Look[T]) -> T:
        """Look now, and after each signal. Each look meets the access rules and revocation anew."""
        has_left, last = self.caller.has_left, self._is_over()
        while True:
            if (view := await self.caller.shared("look", partial(look, last=last))) is not None:
                return view
            if not (last := has_left is not None and await has_left()):
                await self._next_change()
                last = self._is_over()

    async def view_after_change(self, look: Look[T]) -> T:
        """For what the caller has itself just set going, and so need not read yet."""
        await self._next_change()
        return await self.view(look)


@contextmanager
def watching(caller: Caller, id_: str, waiting: Waiting, *more_signals: str) -> Iterator[Watch]:
    with caller.broker.store.signals.watch(id_, *more_signals) as signalled:
        yield Watch(caller, time.monotonic() + waiting.wait, signalled)
