"""Finds the records, documents and tasks that name a person, by reading them.

The full-text index would not do: it stems words, and covers passages alone.
"""

import json
from collections.abc import (
    AsyncIterator,
    Callable,
    Collection,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ..store.erasure.lineage import Kind, only, slices, unerased
from ..store.reads import Query
from ..store.record_ids import alike
from ..store.tables import actions, documents, files, passages, records, tasks
from ..store.unit import Row, Unit
from ..text.record_ids import folded
from .names import Names
from .pasted import Reading

Begin = Callable[[], AbstractAsyncContextManager[Unit]]
a, d, p, r, t = actions.c, documents.c, passages.c, records.c, tasks.c
_SEAM_CHARS = 120
_TO_ASCII = bytes(byte if byte < 128 and byte not in b"%\\" else 0 for byte in range(256))


def _parsed(*columns: str | None) -> list[Any]:
    return [json.loads(column or "null") for column in columns]


def _of_record(row: Row) -> dict[str, str]:
    record = json.loads(row.record)
    return {"_id": record["id"], **record["fields"]}


def _of_document(row: Row) -> object:
    terms = [row.licence, row.permitted_use]
    # With its extension, a file named after an address would read as another address.
    names = [row.name, row.name.rpartition(".")[0], row.external_id]
    return [names, terms, _parsed(row.thread, row.warnings, row.error)]


def _of_passage(row: Row) -> object:
    """Also where it meets the next one, since the cut may go through a name."""
    if row.following is None:
        return row.text, row.location
    # With a letter added where it is cropped, half a word is not taken for a whole one.
    end = "x" * (len(row.text) > _SEAM_CHARS) + row.text[-_SEAM_CHARS:]
    start = row.following + "x" * (len(row.following) == _SEAM_CHARS)
    return row.text, row.location, f"{end}\n{start}", end + start


def _of_file(row: Row) -> object:
    if b"\0" in row.content:
        # Not a text file. Normalizing all the letters that its bytes would make is slow.
        return row.content.translate(_TO_ASCII).decode()
    return [row.content.decode(codec, "replace") for codec in ("utf-8", "cp1252")]


def _of_task(row: Row) -> object:
    """Not its session or its tools' descriptions, which are the operator's own."""
    grant, exposure, briefing = _parsed(row.frozen_grant, row.exposure, row.briefing)
    return [
        row.instruction,
        row.text,
        _parsed(row.findings, row.notices, row.error),
        grant["record"] and [grant["record"]["id"], grant["record"]["fields"]],
        [tool["pins"] for tool in grant["tools"].values()],
        [[each["name"], each["warnings"]] for each in exposure["documents"]],
        exposure["facts"],
        exposure["thread"],
        briefing and [each["value"] for each in briefing["kept"].values()],
    ]


def _of_action(row: Row) -> object:
    decision, *others = _parsed(row.decision, row.marks, row.cause)
    # A denied proposal's keys are the model's text too.
    return [decision, list(decision["arguments"]), others, row.reference]


@dataclass(frozen=True)
class _Place:
    """Somewhere that a name can stand. `item` is what a row belongs to, and `order` is unique."""

    kind: Kind
    item: sa.Column[str]
    order: sa.Column[Any]
    query: Query
    read: Callable[[Row], object]
    page: int = 200


_RECORDS = _Place(
    "record", r.key, r.key, sa.select(records).where(r.erased_at.is_(None)), _of_record
)
_LATER = passages.alias("later").c
# Hidden passages stand between the visible ones, and run on among themselves.
_FOLLOWING = (
    sa.select(sa.func.substr(_LATER.text, 1, _SEAM_CHARS))
    .where(_LATER.document_id == p.document_id, _LATER.position > p.position)
    .where(_LATER.hidden.is_not_distinct_from(p.hidden))
    .order_by(_LATER.position)
    .limit(1)
)
_PASSAGES = sa.select(passages, _FOLLOWING.scalar_subquery().label("following"))
_UNREAD = sa.select(files).join(documents).where(d.state != "ready")
# What a record's earlier customer sent need not name them, and the record no longer does.
_CUSTOMERS = _Place(
    "document",
    d.id,
    d.number,
    sa.select(d.id, d.number, d.record, d.customer).where(d.customer.is_not(None)),
    lambda row: row.customer,
    2_000,
)
_PLACES = (
    _RECORDS,
    _Place("document", d.id, d.number, sa.select(documents), _of_document),
    _Place("document", p.document_id, p.id, _PASSAGES, _of_passage, 2_000),
    # With no passages to go by, its bytes are read as text.
    _Place("document", files.c.document_id, files.c.document_id, _UNREAD, _of_file, 1),
    _CUSTOMERS,
    _Place("task", t.id, t.id, sa.select(tasks).where(t.erased_at.is_(None)), _of_task),
    _Place("task", a.task_id, a.id, sa.select(actions), _of_action),
)


async def _naming(begin: Begin, place: _Place, query: Query, names: Names) -> AsyncIterator[Row]:
    """A page to a transaction, so that a long search holds nobody up."""

    def sift(rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if names.stand_in(place.read(row))]

    page = query = query.order_by(place.order).limit(place.page)
    while True:
        async with begin() as unit:
            rows = await unit.rows(page)
            found = await unit.compute(sift, rows) if rows else []
        for row in found:
            yield row
        if len(rows) < place.page:
            return
        page = query.where(place.order > getattr(rows[-1], place.order.name))


async def _by_id(
    begin: Begin, account: str, reading: Reading, within: Collection[str] | None = None
) -> dict[str, bool]:
    ids = reading.all_ids()
    if not ids:
        return {}
    async with begin() as unit:
        found = {id_: ids[id_] for id_ in await unerased(unit, account, ids)}
        # An id that only looks like the typed one may be meant, or may be another record's.
        missing = {*map(folded, only("record", ids))} - {*map(folded, only("record", found))}
        if within is None:
            within = [key for each in missing for key in await alike(unit, account, each, False)]
    return {key: False for key in only("record", within) if folded(key) in missing} | found


async def records_naming(begin: Begin, account: str, reading: Reading) -> list[str]:
    query, names = _RECORDS.query.where(r.account == account), Names(reading.all_terms())
    found = {row.key async for row in _naming(begin, _RECORDS, query, names)}
    return only("record", found.union(await _by_id(begin, account, reading)))


def _addresses(texts: Iterable[str]) -> set[str]:
    return {each.casefold() for each in texts if "@" in each and " " not in each}


def _of_one_person(reading: Reading, named: Mapping[str, Collection[str]]) -> Iterator[str]:
    """Of the records with these values, those that the reading does not share with other people.

    What was picked out of a longer text as a name may be a subject or a status. So it does not make
    a record theirs that has a mail address, if that is not the only address in question.
    """
    addresses = _addresses(reading.sure)
    given = Names([*reading.lines, *addresses])
    is_one = len(addresses.union(*map(_addresses, named.values()))) == 1
    return (key for key, v in named.items() if is_one or not _addresses(v) or given.include(*v))


async def find(
    begin: Begin, account: str, reading: Reading, within: Collection[str] | None = None
) -> dict[str, bool]:
    """Each item that names the person or is given by its id, with whether it is surely their own.

    A record is their own if its id, the whole of a field or two whole fields give a sure name.
    """
    names, sure = Names(reading.all_terms()), Names(reading.all_terms(only_sure=True))
    found, records_ = await _by_id(begin, account, reading, within), dict[str, Collection[str]]()
    for place in _PLACES:
        query = place.query.where(place.item.table.c.account == account)
        queries = [query]
        if within is not None:
            queries = [query.where(place.item.in_(ids)) for ids in slices(only(place.kind, within))]
        for each in queries:
            async for row in _naming(begin, place, each, names):
                item = getattr(row, place.item.name)
                if place is _RECORDS and sure.include(*(values := _of_record(row).values())):
                    records_[item] = values
                # On a record of their own, a customer's document goes or is spared with that.
                if place is not _CUSTOMERS:
                    found.setdefault(item, False)
                elif not found.get(row.record):
                    found[item] = sure.include(row.customer) or found.get(item, False)
        if place is _RECORDS:
            found |= dict.fromkeys(_of_one_person(reading, records_), True)
    return found
