"""Reads one account's chain, for the API, the console and an export with no broker."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sluicegate_contracts import Checkpoint

from ..core.base import Value
from ..store import ledger
from ..store.unit import Unit
from . import soundness
from .chain import Entry, moment

PAGE = 2_000


@dataclass(frozen=True)
class Status:
    """How far an account's chain has come. It is read, and not verified.

    With sealed rows and no `checkpoint`, the last one is damaged or gone.
    """

    sealed: int
    unsealed: int
    checkpoint: Checkpoint | None

    @property
    def checkpoint_at(self) -> float | None:
        return datetime.fromisoformat(self.checkpoint.at).timestamp() if self.checkpoint else None


class LedgerPage(Value):
    """Rows in order. `next` is the `after` of the page that follows."""

    items: list[Entry]
    next: int | None
    account: str
    sealed: int
    unsealed: int
    checkpoint: Checkpoint | None


async def status(unit: Unit, account: str) -> Status:
    sealed, unsealed, text = await ledger.progress(unit, account)
    return Status(sealed or 0, unsealed, soundness.parsed(text))


def _text(value: Any) -> Any:
    return repr(value) if isinstance(value, bytes) else value


async def page(unit: Unit, account: str, after: int, most: int = PAGE) -> LedgerPage:
    """Rows go out as they are stored, whatever was done to them: to judge them is for `verify`."""
    now = await status(unit, account)
    rows = await ledger.sealed(unit, account, after + 1, now.sealed, most)
    items = [
        Entry.model_construct(
            sequence=row.sequence,
            at=moment(row.at) if soundness.is_time(row.at) else repr(row.at),
            event=_text(row.event),
            subject=_text(row.subject),
            actor=_text(row.actor),
            detail=_text(row.detail),
            link=_text(row.link) or "",
        )
        for row in rows
    ]
    return LedgerPage(
        items=items,
        next=rows[-1].sequence if rows and rows[-1].sequence < now.sealed else None,
        account=account,
        sealed=now.sealed,
        unsealed=now.unsealed,
        checkpoint=now.checkpoint,
    )
