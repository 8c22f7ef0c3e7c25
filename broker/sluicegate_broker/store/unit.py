"""One transaction. Writes are gathered, and go out as one statement for each table and shape."""

import asyncio
import json
import secrets
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any, Literal, Protocol, TypeVar

import sqlalchemy as sa
from opentelemetry.trace import Span
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection

from . import tables
from .postgres_statements import Result

T = TypeVar("T")
Row = sa.Row[*tuple[Any, ...]]
# `retrieve` is done by the broker itself. The others are messages.
Stage = Literal["parse", "embed", "retrieve", "query", "extract", "draft", "order", "lease"]
# A statement that times out reads as an outage, and would be tried again for ever.
_ROWS_A_STATEMENT = 2_000
# So does a transaction that stays idle for too long.
_MAX_IDLE_SECONDS = 10
_LAZY = sa.text("SELECT set_config('synchronous_commit', 'off', true)")
_LOCK = sa.text("SELECT pg_advisory_xact_lock(hashtextextended(:name, 0))")
_LOCK_SHARED = sa.text("SELECT pg_advisory_xact_lock_shared(hashtextextended(:name, 0))")


def new_id(kind: Literal["doc", "task", "act", "alrt", "dead", "note", "hold", "era"]) -> str:
    """Sorts by age, which gives lists their order and keeps index writes together."""
    return f"{kind}_{time.time_ns() // 1_000:014x}{secrets.token_hex(9)}"


def new_step_id() -> str:
    """Unguessable: knowing a step's id is what entitles a worker to answer it."""
    return f"step_{secrets.token_hex(16)}"


class Statements(Protocol):
    async def execute(self, statement: Any, values: Any) -> Result: ...


class Unit:
    """Reads run at once. Gathered writes run at `flush`, and so are not seen by earlier reads."""

    def __init__(self, connection: Statements | AsyncConnection, postgres: bool = True) -> None:
        self._connection = connection
        self.postgres = postgres
        self.now = time.time()
        self._spoke_at = time.monotonic()
        self._inserts: dict[sa.Table, list[dict[str, Any]]] = defaultdict(list)
        self._updates: dict[sa.Table, dict[str, dict[str, Any]]] = defaultdict(dict)
        self._finished_steps: list[str] = []
        # Work that must read before it can say what else to write.
        self.before_flush: list[Callable[[], Awaitable[None]]] = []
        # For after the commit: stages to wake, ids that changed, and spans to end. The spans of
        # a transaction that fails are never ended, so a trace shows only what really happened.
        self.stages: set[str] = set()
        self.changed: set[str] = set()
        self.spans: list[Span] = []
        self.answered_through: dict[str, float] = {}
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
        return await self._connection.execute(statement, values)

    async def rows(self, statement: sa.Executable, values: Any = None) -> Sequence[Row]:
        return (await self.execute(statement, values)).all()

    async def ping(self) -> None:
        await self.execute(sa.select(1))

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
        insert = (postgresql if self.postgres else sqlite).insert(table)
        result = await self.execute(insert.values(**values).on_conflict_do_nothing())
        new = result.rowcount == 1
        if new and table is tables.dead_letters:
            self.dead_letters.append((values["worker"], values["cause"]))
        return new

    async def lock(self, name: str, shared: bool = False) -> None:
        """Hold a named lock until the transaction ends. SQLite's transactions take turns."""
        if self.postgres:
            await self.execute(_LOCK_SHARED if shared else _LOCK, {"name": name})

    async def commit_lazily(self) -> None:
        """Do not wait for the disk. Only for work that is harmless to do again after a crash."""
        if self.postgres:
            await self.execute(_LAZY)

    def insert(self, table: sa.Table, **values: Any) -> None:
        self._inserts[table].append(values)

    def amend(self, table: sa.Table, id_: str, **values: Any) -> None:
        """In `before_flush`, give more columns to a row that waits to be inserted.

        The API's role may insert columns that it may not update.
        """
        for row in self._inserts[table]:
            row.update(values if row["id"] == id_ else dict.fromkeys(values.keys() - row.keys()))

    def update(self, table: sa.Table, id_: str, **values: Any) -> None:
        self._updates[table].setdefault(id_, {}).update(values)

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
        self.insert(
            tables.steps,
            id=new_step_id(),
            account=account,
            stage=stage,
            subject=subject,
            message=message,
            context=context,
            size=size or len(message),
            traceparent=traceparent,
            sent_at=None,
            due_at=self.now + delay,
            tries=0,
            attempts=0,
            created_at=self.now,
        )
        self.stages.add(stage)

    def finish_step(self, step: Row) -> None:
        """Use up a locked step, which frees a place in its stage's window."""
        self._finished_steps.append(step.id)
        self.finished.append(step)

    async def flush(self) -> None:
        while self.before_flush:
            await self.before_flush.pop(0)()
        if self._finished_steps:
            await self.execute(_FINISH, {"ids": self._finished_steps})
        for table in _PARENTS_FIRST:
            rows = self._inserts.pop(table, [])
            for at in range(0, len(rows), _ROWS_A_STATEMENT):
                await self.execute(_INSERT[table], rows[at : at + _ROWS_A_STATEMENT])
            by_shape: dict[frozenset[str], list[dict[str, Any]]] = defaultdict(list)
            for id_, values in sorted(self._updates.pop(table, {}).items()):
                by_shape[frozenset(values)].append({"target": id_, **values})
            for rows in by_shape.values():
                await self.execute(_update_by_id(table), rows)
        self._finished_steps = []


_PARENTS_FIRST = tables.metadata.sorted_tables
# Built once, since building a statement and its cache key costs about as much as running it.
_FINISH = tables.steps.delete().where(tables.steps.c.id.in_(sa.bindparam("ids", expanding=True)))
# Inline, since nothing needs the new rows' numbers.
_INSERT = {table: table.insert().inline() for table in _PARENTS_FIRST}


@cache
def _update_by_id(table: sa.Table) -> sa.Update:
    return table.update().where(table.c.id == sa.bindparam("target"))
