"""One transaction. Its writes are gathered, and its reads can share a trip to the database."""

import asyncio
import json
import secrets
import time
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, Protocol, TypeVar, overload

import sqlalchemy as sa
from opentelemetry.trace import Span
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection

from . import tables
from .postgres_statements import Asked, Connection, Result
from .writes import Writes

T = TypeVar("T")
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")
Row = sa.Row[*tuple[Any, ...]]
# A call of a function that waits for nothing but its unit's statements.
Read = Coroutine[Any, Any, T]
# `mask` and `retrieve` are done by the broker itself. The others are messages.
Stage = Literal["parse", "mask", "embed", "retrieve", "query", "extract", "draft", "order", "lease"]
# A transaction that stays idle for too long is ended, which reads as an outage.
_MAX_IDLE_SECONDS = 10
_NAMES = sa.func.unnest(sa.bindparam("names", type_=sa.ARRAY(sa.Text))).column_valued("name")
_KEYS = sa.func.hashtextextended(_NAMES, 0)
_LOCK = sa.select(sa.func.count(sa.func.pg_advisory_xact_lock(_KEYS)))
_LOCK_SHARED = sa.select(sa.func.count(sa.func.pg_advisory_xact_lock_shared(_KEYS)))


def new_id(
    kind: Literal["doc", "task", "act", "alrt", "dead", "note", "hold", "era", "att", "rld"],
) -> str:
    """Sorts by age, which gives lists their order and keeps index writes together."""
    return f"{kind}_{time.time_ns() // 1_000:014x}{secrets.token_hex(9)}"


def first_id_at(kind: str, seconds: float) -> str:
    """It sorts before each id that is made from then on."""
    return f"{kind}_{int(seconds * 1e6):014x}"


def new_step_id() -> str:
    """Unguessable: knowing a step's id is what entitles a worker to answer it."""
    return f"step_{secrets.token_hex(16)}"


@cache
def _row_of(table: sa.Table) -> Callable[[Iterable[Any]], Row]:
    return sa.result_tuple(table.c.keys())


def as_row(table: sa.Table, values: Mapping[str, Any]) -> Row:
    """A row that is being inserted, as a read would give it."""
    return _row_of(table)([values.get(column.key) for column in table.c])


class Statements(Protocol):
    async def execute(self, statement: Any, values: Any) -> Result: ...


@dataclass(frozen=True)
class _Waiting:
    """What a read hands to `Unit.together`, in place of making a trip of its own."""

    asked: Sequence[Asked]

    def __await__(self) -> Generator["_Waiting", list[Result], list[Result]]:
        return (yield self)


@cache
def _insert_if_new(table: sa.Table, postgres: bool) -> sa.Executable:
    insert = postgresql.insert(table) if postgres else sqlite.insert(table)
    return insert.on_conflict_do_nothing()


class Unit:
    """Reads run at once. Gathered writes run at `flush`, and so are not seen by earlier reads."""

    def __init__(self, connection: Statements | AsyncConnection, postgres: bool = True) -> None:
        self._connection = connection
        self.postgres = postgres
        self.now = time.time()
        self.lazy = False
        self._spoke_at = time.monotonic()
        self._writes = Writes()
        self._sharing_trips = False
        # Those not yet flushed. Each that is still here then wakes its stage.
        self.new_steps: list[dict[str, Any]] = []
        # Work that must read before it can say what else to write.
        self.before_flush: list[Callable[[], Awaitable[None]]] = []
        # For after the commit: stages to wake, ids that changed, and spans to end. The spans of
        # a transaction that fails are never ended, so a trace shows only what really happened.
        self.after_commit: list[Callable[[], None]] = []
        self.stages: set[str] = set()
        self.changed: set[str] = set()
        self.spans: list[Span] = []
        # For the metrics, which likewise count only what commits.
        self.finished: list[Row] = []
        self.events: list[tuple[str, dict[str, Any]]] = []
        # An action's row as it was, its new state, and the code of the cause.
        self.moves: list[tuple[Row, str, str]] = []
        # By worker and cause.
        self.dead_letters: list[tuple[str, str]] = []

    async def execute(
        self, statement: sa.Executable, values: Any = None
    ) -> Result | sa.CursorResult[Any]:
        if self._sharing_trips:
            return (await _Waiting([(statement, values)]))[0]
        return await self._connection.execute(statement, values)

    async def rows(self, statement: sa.Executable, values: Any = None) -> Sequence[Row]:
        return (await self.execute(statement, values)).all()

    async def ping(self) -> None:
        await self.execute(sa.select(1))

    @overload
    async def together(self, a: Read[A], b: Read[B], /) -> tuple[A, B]: ...
    @overload
    async def together(self, a: Read[A], b: Read[B], c: Read[C], /) -> tuple[A, B, C]: ...
    @overload
    async def together(
        self, a: Read[A], b: Read[B], c: Read[C], d: Read[D], /
    ) -> tuple[A, B, C, D]: ...
    @overload
    async def together(
        self, a: Read[A], b: Read[B], c: Read[C], d: Read[D], e: Read[E], /
    ) -> tuple[A, B, C, D, E]: ...
    async def together(self, *reads: Read[Any]) -> tuple[Any, ...]:
        """Run reads that do not depend on each other. See `each`."""
        return tuple(await self.each(reads))

    async def each(self, reads: Iterable[Read[T]]) -> list[T]:
        """On PostgreSQL, the first queries of all these share a trip, then the second, and so on.

        The queries of one trip see the database as it was when the trip began. So take a lock in
        one trip, and read what it guards in a later one.
        """
        running = list(reads)
        try:
            if not isinstance(self._connection, Connection):
                return [await read for read in running]
            results: dict[int, T] = {}
            answers: dict[int, list[Result] | None] = dict.fromkeys(range(len(running)))
            while waiting := self._advance(running, answers, results):
                asked = [one for each in waiting.values() for one in each.asked]
                trip = _Waiting if self._sharing_trips else self._connection.execute_together
                found = iter(await trip(asked))
                answers = {at: [next(found) for _ in each.asked] for at, each in waiting.items()}
            return [results[at] for at in range(len(running))]
        finally:
            for read in running:
                read.close()

    def _advance(
        self, reads: list[Read[T]], answers: dict[int, list[Result] | None], results: dict[int, T]
    ) -> dict[int, _Waiting]:
        """Give each read its answer, and run it to its next statement or its end."""
        waiting, before, self._sharing_trips = {}, self._sharing_trips, True
        try:
            for at, answer in answers.items():
                try:
                    waiting[at] = reads[at].send(answer)
                except StopIteration as end:
                    results[at] = end.value
        finally:
            self._sharing_trips = before
        if not all(isinstance(each, _Waiting) for each in waiting.values()):
            raise TypeError("a read that shares its trips waited for something else")
        return waiting

    async def compute(self, work: Callable[..., T], *arguments: Any) -> T:
        """Run pure work off the event loop, and keep the transaction alive meanwhile."""
        running = asyncio.get_running_loop().run_in_executor(None, work, *arguments)
        while not running.done():
            await asyncio.wait([running], timeout=_MAX_IDLE_SECONDS)
            if time.monotonic() - self._spoke_at >= _MAX_IDLE_SECONDS:
                await self.ping()
                self._spoke_at = time.monotonic()
        return running.result()

    async def insert_if_new(self, table: sa.Table, **values: Any) -> bool:
        """Insert now, unless the key exists. Waits for a racing transaction to end."""
        new = (await self.execute(_insert_if_new(table, self.postgres), values)).rowcount == 1
        if new and table is tables.dead_letters:
            self.dead_letters.append((values["worker"], values["cause"]))
        return new

    async def lock(self, *names: str, shared: bool = False) -> None:
        """Hold named locks until the transaction ends. SQLite's transactions take turns."""
        if self.postgres and names:
            await self.execute(_LOCK_SHARED if shared else _LOCK, {"names": sorted(set(names))})

    def commit_lazily(self) -> None:
        """Do not wait for the disk. Only for work that is harmless to do again after a crash."""
        self.lazy = True

    def insert(self, table: sa.Table, **values: Any) -> None:
        self._writes.insert(table, values)

    def update(self, table: sa.Table, id_: str, **values: Any) -> None:
        """A row that still waits to be inserted is inserted with these values."""
        self._writes.update(table, id_, values)

    def record(
        self, account: str, event: str, subject: str, actor: str | None = None, **detail: Any
    ) -> None:
        """Add a ledger row. It may hold ids, codes, counts, revisions and keyed digests only."""
        self.insert(
            tables.ledger,
            account=account,
            at=self.now,
            event=event,
            subject=subject,
            actor=actor,
            detail=json.dumps(detail, sort_keys=True),
        )
        self.events.append((event, detail))

    def add_step(
        self,
        stage: Stage,
        account: str,
        subject: str,
        traceparent: str,
        message: str = "",
        context: str = "",
        size: int = 0,
        delay: float = 0,
    ) -> None:
        """Queue work. `context` is what the broker needs to check the answer; it is not sent."""
        step = {
            "id": new_step_id(),
            "account": account,
            "stage": stage,
            "subject": subject,
            "message": message,
            "context": context,
            "size": size or len(message),
            "traceparent": traceparent,
            "sent_at": None,
            "due_at": self.now + delay,
            "tries": 0,
            "attempts": 0,
            "created_at": self.now,
        }
        self._writes.insert(tables.steps, step)
        self.new_steps.append(step)

    def finish_step(self, step: Row) -> None:
        """Use up a locked step, which frees a place in its stage's window."""
        self._writes.delete(tables.steps, step.id)
        self.finished.append(step)

    async def flush(self) -> None:
        while self.before_flush:
            await self.before_flush.pop(0)()
        self.stages.update(step["stage"] for step in self.new_steps)
        writes, self._writes, self.new_steps = self._writes, Writes(), []
        if not writes:
            return
        if isinstance(self._connection, Connection):
            for sql, arguments in writes.for_postgresql(self.lazy):
                await self._connection.driver.execute(sql, *arguments)
        else:
            for statement, rows in writes.for_sqlite():
                await self.execute(statement, rows)
