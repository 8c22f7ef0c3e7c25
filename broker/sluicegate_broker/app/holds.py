"""Previewing, placing, reading and releasing legal holds."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from sluicegate_contracts._fields import Id, Line

from ..core.base import Value, not_found
from ..erasure import hold_history, pasted, retention, subjects, wiping
from ..erasure.finding import records_naming
from ..erasure.holds import Scope, by_hold, coverage
from ..erasure.receipts import public_id
from ..erasure.subjects import Subject
from ..erasure.tombstones import GONE
from ..store import audit, reads
from ..store.erasure import holds as stored
from ..store.erasure import lineage
from ..store.tables import holds
from ..store.unit import Row, Unit, new_id
from .caller import Caller, for_roles
from .inputs import Paging, checked_id
from .record_ids import stored_key
from .views import Page, moment

_NOTHING = "It covers nothing now. Check the spelling. It would cover what arrives later."


class HoldSubject(Subject):
    # The whole of the caller's own account.
    everything: StrictBool = False

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if len(self.kinds) + self.everything != 1:
            raise ValueError("give one of document, record, person and everything")
        return self


class HoldRequest(HoldSubject):
    reason: Annotated[Line, Field(min_length=1, max_length=500)]


class HoldRelease(Value):
    reason: Annotated[Line, Field(max_length=500)] = ""


class HoldQuery(Paging):
    state: Literal["standing", "released"] = "standing"
    # Only the holds on this document, task or action.
    item: Id | None = None


class NamedItem(Value):
    id: str
    kind: lineage.Kind
    # Null unless the session may open it.
    name: str | None


class ItemCounts(Value):
    records: int
    documents: int
    tasks: int


class Coverage(Value):
    covers: ItemCounts
    # The names, addresses and ids that were read from a person's texts.
    searched: list[str]
    notes: list[str]


class HoldPreview(Coverage):
    # Those of a whole account are only counted.
    items: list[NamedItem]


class HoldView(Coverage):
    id: str
    kind: str
    state: Literal["in_force", "covers_nothing", "released"]
    # A document's id, a person's names, or a record: by its key if the session may open it.
    subject: list[str]
    reason: str
    placed_by: str
    created_at: datetime
    released_by: str | None
    released_at: datetime | None
    release_reason: str | None


class HoldDetail(HoldView):
    items: list[NamedItem]


async def named(caller: Caller, unit: Unit, items: Collection[str]) -> dict[str, NamedItem]:
    """Records, then documents, then tasks. Guarantee 6 holds for an admin too."""
    names: dict[str, str] = {}
    for some in lineage.slices(items):
        names |= await reads.titles(unit, caller.session, some)
        names |= {key: key for key in await reads.open_records(unit, caller.session, some)}
    account = caller.session.account
    return {
        item: NamedItem(id=public_id(caller.broker, account, item), kind=kind, name=names.get(item))
        for kind in lineage.KINDS
        for item in lineage.only(kind, items)
    }


def _counts(by_kind: Mapping[lineage.Kind, int]) -> ItemCounts:
    return ItemCounts(**{f"{kind}s": by_kind.get(kind, 0) for kind in lineage.KINDS})


async def _described(caller: Caller, unit: Unit, scope: Scope, items: Collection[str]) -> Coverage:
    if scope.kind == "account":
        counts = _counts(await stored.count_everything(unit, caller.session.account))
        return Coverage(covers=counts, searched=[], notes=[])
    reading = pasted.read(scope.person)
    return Coverage(
        covers=_counts(Counter(map(lineage.kind_of, items))),
        searched=reading.searched,
        notes=[*subjects.notes(reading, items), *([] if items else [_NOTHING])],
    )


async def _view(caller: Caller, unit: Unit, row: Row, items: Collection[str]) -> HoldView:
    scope = Scope.of(row)
    subject = [row.subject] if row.subject else []
    if row.kind == "person":
        subject = scope.person or [GONE]
    elif row.kind == "record" and not await reads.open_records(unit, caller.session, subject):
        subject = [public_id(caller.broker, row.account, row.subject)]
    state = "in_force" if items or row.kind == "account" else "covers_nothing"
    if row.released_at:
        state, covered = "released", Coverage(covers=_counts({}), searched=[], notes=[])
    else:
        covered = await _described(caller, unit, scope, items)
    return HoldView(
        **dict(covered),
        id=row.id,
        kind=row.kind,
        state=state,
        subject=subject,
        reason=row.reason,
        placed_by=row.placed_by,
        created_at=moment(row.created_at),
        released_by=row.released_by,
        released_at=moment(row.released_at) if row.released_at else None,
        release_reason=row.release_reason,
    )


async def _covered(caller: Caller, rows: Sequence[Row]) -> dict[str, set[str]]:
    scopes = {row.id: Scope.of(row) for row in rows if not row.released_at}
    covered = await coverage(caller.transaction, caller.session.account, list(scopes.values()))
    return {row.id: set() for row in rows} | dict(zip(scopes, covered, strict=True))


async def _row(caller: Caller, unit: Unit, id_: str) -> Row:
    if (row := await stored.by_id(unit, caller.session.account, checked_id(id_, "hold"))) is None:
        raise not_found("hold")
    return row


async def _with_coverage(caller: Caller, id_: str) -> tuple[Row, set[str]]:
    async with caller.transaction() as unit:
        row = await _row(caller, unit, id_)
    return row, (await _covered(caller, [row]))[id_]


async def matches(caller: Caller, asked: Subject) -> dict[str, subjects.Why]:
    """For a hold or an erasure. A record's id is read as every other way in reads it."""
    if asked.record:
        async with caller.transaction() as unit:
            asked = asked.model_copy(
                update={"record": await stored_key(caller, unit, asked.record)}
            )
    return await subjects.matches(caller.broker, caller.transaction, caller.session.account, asked)


async def _scope(caller: Caller, asked: HoldSubject) -> Scope:
    if asked.everything:
        return Scope("account", "")
    account = caller.session.account
    if asked.person:
        theirs = await records_naming(caller.transaction, account, pasted.read(asked.person))
        return Scope("person", json.dumps(asked.person), json.dumps(theirs))
    found = await matches(caller, asked)
    return Scope(asked.kinds[0], next(item for item, why in found.items() if why == "named"))


@for_roles("admin")
async def preview(caller: Caller, asked: HoldSubject) -> HoldPreview:
    account, scope = caller.session.account, await _scope(caller, asked)
    (items,) = await coverage(caller.transaction, account, [scope])
    async with caller.transaction() as unit:
        # A search tells an admin what closed documents hold, so each one is on record.
        detail = {"kind": scope.kind, "found": len(items)}
        unit.record(account, "hold.previewed", caller.actor, caller.actor, **detail)
        listed = list((await named(caller, unit, items)).values())
        return HoldPreview(**dict(await _described(caller, unit, scope, items)), items=listed)


async def _place(caller: Caller, asked: HoldRequest) -> str:
    """Gives its id, which is that of the same hold if the caller has already placed it."""
    account, scope = caller.session.account, await _scope(caller, asked)
    hold = {"account": account, "reason": asked.reason, "placed_by": caller.session.user}
    # Alone, so that no erasure which began before the hold can end after it.
    async with caller.alone() as unit:
        twin = await stored.in_force_with(unit, **hold, kind=scope.kind, subject=scope.subject)
        id_ = twin or new_id("hold")
        if earlier := await caller.repeat_of(unit, id_, asked.model_dump()):
            return earlier
        if not twin:
            unit.insert(holds, id=id_, **hold, **scope._asdict(), created_at=unit.now)
            covers = asked.document or caller.broker.pseudonym(account, scope.subject)
            unit.record(account, "hold.placed", id_, caller.actor, kind=scope.kind, covers=covers)
    return id_


@for_roles("admin")
async def place(caller: Caller, asked: HoldRequest) -> HoldView:
    row, items = await _with_coverage(caller, await _place(caller, asked))
    async with caller.transaction() as unit:
        return await _view(caller, unit, row, items)


@for_roles("admin")
async def release(caller: Caller, id_: str, asked: HoldRelease) -> HoldView:
    """A second release changes nothing."""
    account, (_, items) = caller.session.account, await _with_coverage(caller, id_)
    async with caller.alone() as unit:
        row = await _row(caller, unit, id_)
        if not row.released_at:
            unit.update(holds, id_, released_at=unit.now, released_by=caller.session.user)
            unit.update(holds, id_, release_reason=asked.reason or None)
            if row.kind == "person":
                unit.update(holds, id_, records=json.dumps(sorted(items)))
            unit.record(account, "hold.released", id_, caller.actor, kind=row.kind)
            unit.changed.add(retention.SIGNAL)
            await unit.flush()
            await wiping.drop_values_of_expired(unit, account, lineage.only("task", items))
            if not items:
                # No erasure of anything else would ever take the name from here.
                hold_history.forget_subject(caller.broker, unit, await _row(caller, unit, id_))
            await unit.flush()
        return await _view(caller, unit, await _row(caller, unit, id_), ())


async def on_item(caller: Caller, id_: str) -> list[str]:
    """The ids of the holds on a document, task or action. None for who may not know of holds."""
    if caller.session.roles.isdisjoint(("admin", "auditor")):
        return []
    account = caller.session.account
    async with caller.transaction() as unit:
        item = await audit.task_of(unit, account, id_) or id_
        kept = await by_hold(unit, account, await lineage.unerased(unit, account, [item]))
    return [hold for hold, items in kept.items() if items]


@for_roles("admin", "auditor")
async def page(caller: Caller, asked: HoldQuery) -> Page[HoldView]:
    account, released = caller.session.account, asked.state == "released"
    among = await on_item(caller, asked.item) if asked.item else None
    async with caller.transaction() as unit:
        rows = await stored.page(unit, account, released, among, asked.before, asked.limit)
    covered = await _covered(caller, rows)
    async with caller.transaction() as unit:
        items = [await _view(caller, unit, row, covered[row.id]) for row in rows]
    return Page(items=items, next=rows[-1].id if len(rows) == asked.limit else None)


@for_roles("admin", "auditor")
async def get(caller: Caller, id_: str) -> HoldDetail:
    row, items = await _with_coverage(caller, id_)
    async with caller.transaction() as unit:
        listed = list((await named(caller, unit, items)).values())
        return HoldDetail(**dict(await _view(caller, unit, row, items)), items=listed)
