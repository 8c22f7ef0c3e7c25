"""The confined children that do the text work, and the turns that accounts take at them."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

from pydantic_core import to_json

from sluicegate_contracts._messages import MIB
from sluicegate_sandbox.children import Child, fork_server_for

from .jobs import MAX_ANSWER_BYTES, Job, validated
from .pacing import Pace

_log = logging.getLogger("sluicegate.text")

PROGRAM = ("sluicegate_broker.text.child",)
MAX_BUSY, MAX_BUSY_FOR_AN_ACCOUNT, MAX_IDLE = 4, 2, 8
JOB_SECONDS = 10
MEMORY_BYTES = 512 * MIB
# A child's memory holds what it has read, which may since have been erased.
LIFE_SECONDS = 60
# The first child waits for the libraries to load.
_START_SECONDS = 60
# For a child that outlives all who could kill it.
_CPU_SECONDS = 180


class TextFailure(Exception):
    """A child crashed, ran out of time or memory, or gave an answer that is not allowed."""


@cache
def _warn_once(unconfined: tuple[str, ...]) -> None:
    _log.warning("this system cannot restrict a text child's %s", ", ".join(unconfined))


class _TextChild(Child):
    """It serves one account in its life."""

    def __init__(self, account: str) -> None:
        super().__init__(PROGRAM, True, _CPU_SECONDS, MEMORY_BYTES)
        self.account = account
        self.ends_at = asyncio.get_running_loop().time() + LIFE_SECONDS
        self._started = False

    async def _start(self) -> None:
        async with asyncio.timeout(_START_SECONDS):
            if (unconfined := await self.unconfined()) is None:
                raise EOFError
        if unconfined:
            _warn_once(unconfined)
        self._started = True

    async def ask(self, jobs: Sequence[Job], answers: list[list[Any]], pace: Pace) -> None:
        """A line for each job and a blank one go out, and a line for each job comes back."""
        if not self._started:
            await self._start()
        lines = (b"%s %s\n" % (type(job).__name__.encode(), to_json(job)) for job in jobs)
        unread, unsent = bytearray(), b"".join([*lines, b"\n"])
        for job in jobs:
            async with asyncio.timeout(JOB_SECONDS):
                if unsent:
                    await self.write(unsent)
                    unsent = b""
                searched = 0
                while (end := unread.find(b"\n", searched, MAX_ANSWER_BYTES)) < 0:
                    if (searched := len(unread)) >= MAX_ANSWER_BYTES:
                        raise ValueError("the answer is too long")
                    if not (chunk := await self.read(64 * 1024)):
                        raise EOFError
                    unread += chunk
            async for answer in pace.each([bytes(unread[:end])]):
                answers.append(validated(job, answer))
            del unread[: end + 1]


class Pool:
    """Each account has at most two places in the queue for a child, so accounts take turns."""

    def __init__(self) -> None:
        self._turns = WeakValueDictionary[str, asyncio.Semaphore]()
        self.paces = defaultdict[str, Pace](Pace)
        self._busy = asyncio.Semaphore(MAX_BUSY)
        # The longest idle comes first, each with the timer that ends it.
        self._idle: dict[_TextChild, asyncio.TimerHandle] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Loads the libraries ahead of the first job, and ends the children afterwards."""
        fork_server_for(PROGRAM, True)
        try:
            yield
        finally:
            for child in list(self._idle):
                self._end(child)

    def _end(self, child: _TextChild) -> None:
        self._idle.pop(child).cancel()
        child.kill()

    def _take(self, account: str) -> _TextChild:
        for child in reversed(self._idle):
            if child.account == account:
                self._idle.pop(child).cancel()
                return child
        return _TextChild(account)

    def _put_back(self, child: _TextChild) -> None:
        loop = asyncio.get_running_loop()
        if loop.time() >= child.ends_at:
            child.kill()
            return
        self._idle[child] = loop.call_at(child.ends_at, self._end, child)
        if len(self._idle) > MAX_IDLE:
            self._end(next(iter(self._idle)))

    async def ask(self, account: str, jobs: Sequence[Job], needed: int) -> list[list[Any]]:
        """The answers until a job fails. Raises TextFailure if they are fewer than `needed`."""
        answers: list[list[Any]] = []
        turn = self._turns.setdefault(account, asyncio.Semaphore(MAX_BUSY_FOR_AN_ACCOUNT))
        async with turn, self._busy:
            child = None
            try:
                child = self._take(account)
                await child.ask(jobs, answers, self.paces[account])
            except (OSError, EOFError, ValueError) as error:
                # Only the classes: an error's text could quote the answer.
                job, cause = type(jobs[len(answers)]).__name__, type(error).__name__
                _log.warning("the text job %s failed: %s", job, cause)
                if child:
                    await child.close()
            except BaseException:
                if child:
                    child.kill()
                raise
            else:
                self._put_back(child)
        if len(answers) < needed:
            raise TextFailure
        return answers
