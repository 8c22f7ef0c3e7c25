"""What was made from what. An item is a document's id, a task's id, or a record's KIND/ID.

A record leads to all that is filed on it, a document to the tasks that were shown it, and a task
to its lookups' results and the copies of its sent mail. Erased items still lead on.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Literal

import sqlalchemy as sa

from ...core.access import LIBRARY
from ..reads import Query
from ..tables import actions, documents, exposures, records, tasks
from ..unit import Row, Unit

Kind = Literal["record", "document", "task"]
KINDS: tuple[Kind, ...] = ("record", "document", "task")
IDS: sa.BindParameter[Any] = sa.bindparam("ids", expanding=True)
# Not "account", which an UPDATE would take for the column.
OWNER: sa.BindParameter[str] = sa.bindparam("owner")
_AT_A_TIME = 1_000

a, d, e, r, t = actions.c, documents.c, exposures.c, records.c, tasks.c
_HOME = "record:"
_SHOWN = sa.select(e.document_id, e.task_id).where(e.account == OWNER)
_GAVE = sa.select(a.task_id, a.result_id).where(a.account == OWNER, a.result_id.is_not(None))
_FILED = [sa.select(c.record, c.id).where(c.account == OWNER) for c in (d, t)]
_UPWARDS: tuple[tuple[Kind, Query], ...] = (
    ("task", _SHOWN.where(e.task_id.in_(IDS))),
    ("document", _GAVE.where(a.result_id.in_(IDS))),
    ("document", _FILED[0].where(d.id.in_(IDS), d.record.is_not(None))),
    ("task", _FILED[1].where(t.id.in_(IDS), t.record.is_not(None))),
)
_UNERASED: dict[Kind, Query] = {
    "record": sa.select(r.key).where(r.account == OWNER, r.key.in_(IDS), r.erased_at.is_(None)),
    "document": sa.select(d.id).where(d.account == OWNER, d.id.in_(IDS), d.erased_at.is_(None)),
    "task": sa.select(t.id).where(t.account == OWNER, t.id.in_(IDS), t.erased_at.is_(None)),
}


def kind_of(item: str) -> Kind:
    return "record" if "/" in item else "document" if item.startswith("doc_") else "task"


def only(kind: Kind, items: Iterable[str]) -> list[str]:
    return sorted(item for item in items if kind_of(item) == kind)


def slices(ids: Iterable[str]) -> Iterator[list[str]]:
    """A statement takes only so many parameters."""
    ordered = sorted(ids)
    return (ordered[at : at + _AT_A_TIME] for at in range(0, len(ordered), _AT_A_TIME))


async def among(
    unit: Unit, account: str, statement: sa.Executable, ids: Iterable[str]
) -> list[Row]:
    """Run a statement that has IDS and OWNER in it, and give its rows if it has any."""
    rows: list[Row] = []
    for some in slices(ids):
        result = await unit.execute(statement, {"owner": account, "ids": some})
        rows += result.all() if result.returns_rows else ()
    return rows


def own(column: sa.Column[str]) -> sa.ColumnElement[bool]:
    """For `among`: the account's rows whose column holds one of the ids."""
    return sa.and_(column.table.c.account == OWNER, column.in_(IDS))


async def unerased(unit: Unit, account: str, items: Collection[str]) -> set[str]:
    return {
        row[0]
        for kind, query in _UNERASED.items()
        for row in await among(unit, account, query, only(kind, items))
    }


async def made_from(unit: Unit, account: str, items: Iterable[str]) -> set[str]:
    """These items, and all that they lead to."""
    reached = new = set(items)
    while new:
        homes = [_HOME + key for key in only("record", new)]
        rows = [
            *await among(unit, account, _FILED[0].where(d.home.in_(IDS)), homes),
            *await among(unit, account, _FILED[1].where(t.home.in_(IDS)), homes),
            *await among(
                unit, account, _SHOWN.where(e.document_id.in_(IDS)), only("document", new)
            ),
            *await among(unit, account, _GAVE.where(a.task_id.in_(IDS)), only("task", new)),
        ]
        new = {row[1] for row in rows} - reached
        reached = reached | new
    return reached


async def authors(unit: Unit, account: str, items: Iterable[str]) -> dict[str, str]:
    """By document, the task that gave it. A sent mail's text is in its action too."""
    rows = await among(unit, account, _GAVE.where(a.result_id.in_(IDS)), only("document", items))
    return {row.result_id: row.task_id for row in rows}


async def ancestors(unit: Unit, account: str, items: Iterable[str]) -> Mapping[str, set[str]]:
    """These items and all that leads to them, each with the next steps on the way."""
    leads: dict[str, set[str]] = defaultdict(set, {item: set() for item in items})
    new = set(leads)
    while new:
        known = set(leads)
        for kind, query in _UPWARDS:
            for parent, item in await among(unit, account, query, only(kind, new)):
                leads[parent].add(item)
        new = leads.keys() - known
    return leads


async def versions(unit: Unit, account: str, id_: str) -> dict[str, bool]:
    """An article's other versions, each with whether it is older."""
    it = documents.alias().c
    # An erased version has lost its external id, and a retired one does not pass on its number.
    same = sa.or_(
        d.external_id == it.external_id,
        sa.func.coalesce(d.first_number, d.number) == sa.func.coalesce(it.first_number, it.number),
    )
    query = sa.select(d.id, d.number < it.number).where(
        it.account == account, it.id == id_, it.home == LIBRARY
    )
    query = query.where(d.account == account, d.home == it.home, d.id != id_, same)
    return {row[0]: row[1] for row in await unit.rows(query)}


async def copies(unit: Unit, account: str, id_: str) -> list[str] | None:
    """The unerased documents with this one's bytes. None if there is no such document."""
    rows = await unit.rows(sa.select(d.sha256).where(d.account == account, d.id == id_))
    if not rows:
        return None
    alike = sa.select(d.id).where(d.account == account, d.sha256 == rows[0].sha256)
    return [row.id for row in await unit.rows(alike.where(d.erased_at.is_(None)))]


async def lookup_results(unit: Unit, account: str, items: Iterable[str]) -> list[str]:
    """The documents that these tasks' lookups and continuing actions have filed."""
    rows = await among(
        unit, account, _GAVE.where(a.task_id.in_(IDS), a.message_id.is_(None)), only("task", items)
    )
    return [row.result_id for row in rows]


async def redrafts_of(unit: Unit, account: str, task_id: str) -> set[str]:
    """The unerased redraft of this task, the redraft of that, and so on."""
    later = sa.select(t.redrafted_by).where(t.account == account, t.redrafted_by.is_not(None))
    chain = later.where(t.id == task_id).cte("chain", recursive=True)
    chain = chain.union(later.where(t.id == chain.c.redrafted_by))
    return await unerased(unit, account, [row[0] for row in await unit.rows(sa.select(chain))])
