"""Whether the database takes writes. One whose disk is full still answers every read."""

import logging
import secrets
import shutil
import sqlite3
from pathlib import Path

import sqlalchemy as sa

from .tables import deployment
from .unit import Unit

_log = logging.getLogger("sluicegate.store")
FULL, _READ_ONLY, FAILING = "its disk is full", "it is read-only", "its disk refuses writes"
_OF_POSTGRESQL = {"53100": FULL, "25006": _READ_ONLY, "58030": FAILING}
_OF_SQLITE = {
    sqlite3.SQLITE_FULL: FULL,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_IOERR: FAILING,
}
# The room that there must be for it to count as writable again.
_ROOM_BYTES = 1024 * 1024
_room = sa.table("room_to_write", sa.column("filler"))


def fault_of(error: BaseException) -> str | None:
    """Why the database cannot be written, if that is what the error says."""
    inner = getattr(error, "orig", error)
    # The low byte of SQLite's code is its kind.
    kind = getattr(inner, "sqlite_errorcode", 0) & 0xFF
    return _OF_SQLITE.get(kind) or _OF_POSTGRESQL.get(getattr(inner, "sqlstate", ""))


class Writability:
    """What one replica has seen. It is kept in memory, since no row could say it."""

    def __init__(self) -> None:
        # Why the database cannot be written, in our own words. None while it can.
        self.fault: str | None = None

    def _found(self, fault: str | None) -> None:
        if fault and not self.fault:
            _log.error("the database cannot be written: %s, see docs/operating.md", fault)
        self.fault = fault or self.fault

    def note(self, error: BaseException) -> None:
        """For the error with which a transaction ended."""
        self._found(fault_of(error))

    def has_room_beside(self, file: Path) -> bool:
        """SQLite goes on for a while in the space that its log already has."""
        has_room = shutil.disk_usage(file.parent).free >= _ROOM_BYTES
        self._found(None if has_room else FULL)
        return has_room

    async def try_writing(self, unit: Unit) -> bool:
        """It leaves nothing behind. Says whether its commit will show that a fault is over."""
        name = f"probe:{secrets.token_hex(8)}"
        await unit.execute(deployment.insert().values(name=name, value=""))
        await unit.execute(deployment.delete().filter_by(name=name))
        if had_fault := self.fault is not None:
            # A small write can fit into a page that a full disk already holds. A new table cannot.
            await unit.lock(_room.name)
            await unit.execute(sa.text(f"CREATE TABLE {_room.name} (filler text)"))
            await unit.execute(_room.insert().values(filler=secrets.token_urlsafe(_ROOM_BYTES)))
            await unit.execute(sa.text(f"DROP TABLE {_room.name}"))
        return had_fault

    def clear(self) -> None:
        _log.warning("the database can be written again")
        self.fault = None
