"""Connections and transactions, for PostgreSQL and for SQLite."""

import asyncio
import logging
import shutil
import sqlite3
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    nullcontext,
    suppress,
)
from functools import partial
from pathlib import Path
from typing import Any

import asyncpg
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from sluicegate_infra import metrics
from sluicegate_infra.settings import SetupError
from sluicegate_infra.tasks import running

from . import commit_metrics, postgres, schema, sqlite_driver, vectors
from .open_tasks import OpenTasks
from .postgres import Postgres
from .signals import Signals
from .unit import Unit
from .writability import FAILING, FULL, Writability, fault_of

_log = logging.getLogger("sluicegate.store")
# Of a pool of 30. The rest are kept for the flow, which has leases to get out in time.
_API_CONNECTIONS, _ACCOUNT_CONNECTIONS = 14, 8
_API_WAIT_SECONDS = 30
_FAILURES = (sa.exc.DBAPIError, sa.exc.TimeoutError, *postgres.FAILURES)
_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON")
_GROWING = ("actions", "tasks")
_ANALYZE_SECONDS = 600
_FLOW = "flow"
_BYTES_IN_USE = (
    "SELECT (page_count - freelist_count) * page_size"
    " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)
_FULL = "The database's disk is full, or too nearly so. Free some space on it."
_UNWRITABLE = (
    "The database's file cannot be read or written. Check that its disk is not full or failing, "
    "and that no quota or limit on file size applies."
)


class StoreUnavailable(Exception):
    """The database failed, through no fault of the data. The same work can be tried again."""

    def __init__(self, cause: str = "The database is unavailable.") -> None:
        super().__init__()
        self.cause = cause


def _unavailable(error: Exception) -> StoreUnavailable:
    cause = {FULL: _FULL, FAILING: _UNWRITABLE}.get(fault_of(error) or "")
    return StoreUnavailable(cause) if cause else StoreUnavailable()


def _is_outage(error: Exception) -> bool:
    if isinstance(error, sa.exc.IntegrityError | sa.exc.DataError):
        return False
    # PostgreSQL's classes for bad data, broken constraints and exceeded limits.
    state = getattr(getattr(error, "orig", error), "sqlstate", None) or ""
    return not state.startswith(("22", "23", "54"))


async def _empty_log(driver: sqlite_driver.Connection) -> bool:
    ((busy, *_),) = await driver.execute_fetchall("PRAGMA wal_checkpoint(TRUNCATE)")
    return not busy


class Store:
    """Hands out transactions, and signals what they changed once they have committed."""

    def __init__(self, engine: AsyncEngine | Postgres, has_vectors: bool) -> None:
        self._engine = engine
        self.has_vectors = has_vectors
        self.signals = Signals()
        self.open_tasks = OpenTasks()
        self.writability = Writability()
        # The stages whose publisher may be waiting for room in a window.
        self.held_back: set[str] = set()
        # Set once another release has migrated the database. No transaction starts after that.
        self.outdated = asyncio.Event()
        # The subject and time of a ledger row for the last action that this replica moved. A
        # database without that row has lost commits.
        self.last_move: tuple[str, float] | None = None
        # By stage: when the newest step was sent whose answer this replica has handled.
        self.answered_through: dict[str, float] = {}
        # SQLite has no row locks, so its transactions take turns.
        self._turn = asyncio.Lock()
        self._begin = (
            engine.begin if isinstance(engine, Postgres) else partial(self._in_turn, engine)
        )
        self._api_turn = asyncio.Semaphore(_API_CONNECTIONS)
        self._account_turn = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(_ACCOUNT_CONNECTIONS)
        )

    @asynccontextmanager
    async def _in_turn(self, engine: AsyncEngine, *_: object) -> AsyncIterator[Unit]:
        async with self._turn, engine.begin() as connection:
            unit = Unit(connection)
            yield unit
            await unit.flush()

    @asynccontextmanager
    async def _as_one_of_the_api(self, account: str) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            async with asyncio.timeout(_API_WAIT_SECONDS):
                await stack.enter_async_context(self._account_turn[account])
                await stack.enter_async_context(self._api_turn)
            yield

    @asynccontextmanager
    async def transaction(
        self, account: str | None = None, urgent: bool = False, in_flow: bool = False
    ) -> AsyncIterator[Unit]:
        """With an account, PostgreSQL itself hides and refuses every other account's rows.

        It then waits its turn among the API's requests, unless it is `urgent`.
        """
        share = nullcontext() if account is None or urgent else self._as_one_of_the_api(account)
        lock = _FLOW if in_flow else None if account is None else f"account:{account}"
        try:
            async with share, self._begin(account, lock) as unit:
                yield unit
        except _FAILURES as error:
            self.writability.note(error)
            if _is_outage(error):
                raise _unavailable(error) from error
            raise
        if unit.moves:
            self.last_move = (unit.moves[-1][0].id, unit.now)
        for stage, sent_at in unit.answered_through.items():
            self.answered_through[stage] = max(sent_at, self.answered_through.get(stage, 0))
        for span in unit.spans:
            span.end()
        freed = self.held_back.intersection(step.stage for step in unit.finished)
        self.signals.send(unit.stages | freed | unit.changed)
        if metrics.exported():
            try:
                commit_metrics.count(unit)
            except Exception:
                # The caller would take it for a failed commit, and do the work again.
                _log.exception("a transaction could not be counted")

    def in_flow(self) -> AbstractAsyncContextManager[Unit]:
        """For work that reads content and stores more, and so must not overlap `alone`."""
        return self.transaction(in_flow=True)

    @asynccontextmanager
    async def alone(self, account: str) -> AsyncIterator[Unit]:
        """As the tables' owner, while the flow and the account's requests wait. Keep it short.

        Nothing that was read before it can be written back after it, which a recall and an
        erasure both need.
        """
        async with self.transaction() as unit:
            await unit.lock(f"account:{account}")
            await unit.lock(_FLOW)
            unit.now = time.time()
            yield unit

    async def compact(self) -> bool:
        """Rewrite SQLite's file and empty its log, where deleted bytes would otherwise linger.

        False if another process is reading, which keeps the log from being emptied.
        """
        if not isinstance(self._engine, AsyncEngine):
            return True
        path = Path(self._engine.url.database or "")
        try:
            async with self._turn, self._engine.connect() as connection:
                # Past SQLAlchemy, since none of this can run in a transaction.
                driver: Any = (await connection.get_raw_connection()).driver_connection
                # First, since it takes next to no room, and overwrites most of what was deleted.
                if not await _empty_log(driver):
                    return False
                # The new file is written to the log. To try in vain would fill the disk.
                ((needed,),) = await driver.execute_fetchall(_BYTES_IN_USE)
                if shutil.disk_usage(path).free < needed:
                    raise StoreUnavailable(_FULL)
                try:
                    await driver.executescript("VACUUM")
                finally:
                    emptied = await _empty_log(driver)
                return emptied
        except (sqlite3.OperationalError, *_FAILURES) as error:
            raise _unavailable(error) from error

    async def check_writable(self) -> None:
        """Find out while nothing else writes, and notice when a fault is over."""
        file = self._engine.url.database if isinstance(self._engine, AsyncEngine) else None
        if file and not self.writability.has_room_beside(Path(file)):
            return
        async with self.transaction() as unit:
            had_fault = await self.writability.try_writing(unit)
        if had_fault:
            self.writability.clear()

    async def analyze(self) -> None:
        """Unless told, SQLite's planner takes an account to have about ten rows in a table."""
        async with self.transaction() as unit:
            # With a limit it is quick, and keeps no sample of the values.
            await unit.execute(sa.text("PRAGMA analysis_limit = 1000"))
            for table in _GROWING:
                # Figures from a table that is still small would mislead it more than none.
                if await unit.rows(sa.text(f"SELECT 1 FROM {table} LIMIT 1 OFFSET 1000")):  # noqa: S608
                    await unit.execute(sa.text(f"ANALYZE {table}"))


async def _keep_analyzing(store: Store) -> None:
    while True:
        with suppress(StoreUnavailable):
            await store.analyze()
        await asyncio.sleep(_ANALYZE_SECONDS)


def _sqlite(path: Path) -> AsyncEngine:
    vectors.sqlite_vec_by()  # Before the first connection, which may get the extension from it.
    engine = create_async_engine(
        sa.URL.create("sqlite+aiosqlite", database=str(path)),
        hide_parameters=True,
        connect_args={"isolation_level": None, "async_creator_fn": sqlite_driver.Connection},
    )

    @sa.event.listens_for(engine.sync_engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        for pragma in _PRAGMAS:
            connection.cursor().execute(f"PRAGMA {pragma}")
        connection.run_async(vectors.load_sqlite_vec)

    @sa.event.listens_for(engine.sync_engine, "begin")
    def begin(connection: sa.Connection) -> None:
        # Left to itself, the driver would begin only at the first write, after our reads.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine


def migrating_engine(url: str) -> AsyncEngine:
    return create_async_engine(
        "postgresql+asyncpg://",
        # A migration, or the wait for another replica's, takes as long as it takes.
        async_creator=lambda: postgres.connect(url, command_timeout=None),
        hide_parameters=True,
        poolclass=sa.NullPool,
    )


async def _migrate(engine: AsyncEngine, may_migrate: bool) -> tuple[str, bool]:
    """The schema's revision, and whether it has an index of vectors."""
    async with engine.begin() as connection:
        revision = await connection.run_sync(schema.upgrade, may_migrate)
        return revision, await connection.run_sync(vectors.prepare)


@asynccontextmanager
async def open_store(
    database: str | Path,
    inspect: Callable[[asyncpg.Connection], Awaitable[None]] | None = None,
    may_migrate: bool = True,
) -> AsyncIterator[Store]:
    """Open a PostgreSQL URL or an SQLite file, and bring its schema up to date.

    `inspect` sees each new connection to PostgreSQL before any transaction does.
    """

    async def admit(connection: asyncpg.Connection) -> None:
        try:
            await schema.admit(connection, revision)
        except schema.Outdated:
            store.outdated.set()
            raise
        if inspect:
            await inspect(connection)

    async with AsyncExitStack() as stack:
        engine: AsyncEngine | Postgres
        if isinstance(database, Path):
            engine = migrating = _sqlite(database)
            stack.push_async_callback(engine.dispose)
        else:
            engine, migrating = Postgres(database, admit), migrating_engine(database)
            stack.push_async_callback(engine.close)
        try:
            revision, has_vectors = await _migrate(migrating, may_migrate)
        except (*_FAILURES, ValueError) as error:
            cause = type(getattr(error, "orig", error)).__name__
            where = database if isinstance(database, Path) else "SLUICEGATE_DATABASE_URL"
            raise SetupError(f"{where}: cannot open the database ({cause})") from None
        if not has_vectors:
            needs = "sqlite-vec" if isinstance(database, Path) else "pgvector 0.8 or newer"
            _log.warning("retrieval is full-text only: the database lacks %s", needs)
        store = Store(engine, has_vectors)
        if isinstance(engine, Postgres):
            await stack.enter_async_context(running(engine.hear_other_replicas(store.signals)))
        else:
            await stack.enter_async_context(running(_keep_analyzing(store)))
        yield store
