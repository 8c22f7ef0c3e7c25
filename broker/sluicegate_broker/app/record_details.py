"""One record, and what is filed on it: its thread, its files and its tasks."""

from datetime import datetime

from ..core.base import Value, not_found
from ..store import reads, record_lists
from ..store.unit import Row, Unit
from ..text.record_ids import composed
from . import tasks, threads
from .caller import Caller
from .inputs import Paging
from .record_ids import record_key
from .record_search import required_kinds
from .record_views import StoredRecord, views_of
from .views import DocumentView, Page, TaskView


class MessageView(Value):
    """`sender` and `subject` are only what its headers say. Hidden text is in no part of it."""

    id: str
    outgoing: bool
    written_at: datetime
    sender: str | None
    subject: str | None
    stretches: list[threads.Stretch]
    attachments: list[str]
    cut_short: bool
    document: DocumentView


async def _opened(caller: Caller, unit: Unit, kind: str, id_: str) -> Row:
    """One that is closed, erased or of a kind that the caller does not work on is not found."""
    kinds, typed = required_kinds(caller), record_key(caller, kind, id_)
    for key in dict.fromkeys((typed, composed(typed))) if kind in kinds else ():
        if row := await record_lists.one(unit, caller.session, key):
            return row
    raise not_found(kind)


async def get(caller: Caller, kind: str, id_: str) -> StoredRecord:
    async with caller.transaction() as unit:
        (view,) = await views_of(caller, unit, [await _opened(caller, unit, kind, id_)])
    return view


async def messages(caller: Caller, kind: str, id_: str, paging: Paging) -> Page[MessageView]:
    async with caller.transaction() as unit:
        key = (await _opened(caller, unit, kind, id_)).key
    found = await threads.messages(caller, key, paging.before, paging.limit)
    return Page(
        items=[MessageView.model_validate(each, from_attributes=True) for each in reversed(found)],
        next=found[0].id if len(found) == paging.limit else None,
    )


async def files(caller: Caller, kind: str, id_: str, paging: Paging) -> Page[DocumentView]:
    async with caller.transaction() as unit:
        key = (await _opened(caller, unit, kind, id_)).key
        rows = await record_lists.files(unit, caller.session, key, paging.before, paging.limit + 1)
    items = [DocumentView.of(row) for row in rows[: paging.limit]]
    return Page(items=items, next=items[-1].id if len(rows) > paging.limit else None)


async def tasks_on(caller: Caller, kind: str, id_: str, paging: Paging) -> Page[TaskView]:
    session = caller.session
    async with caller.transaction() as unit:
        key = (await _opened(caller, unit, kind, id_)).key
        found = await record_lists.tasks_on(unit, session, key, paging.before, paging.limit + 1)
        rows = found[: paging.limit]
        actions = await reads.actions_of(unit, session, rows)
        items = await tasks.views_of(caller, unit, rows, actions)
    return Page(items=items, next=rows[-1].id if len(found) > paging.limit else None)
