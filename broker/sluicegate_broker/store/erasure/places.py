"""Each place where a person's name can be stored, to be read a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ..reads import Query
from ..tables import actions, documents, files, passages, records, tasks
from ..unit import Row, Unit
from .lineage import Kind

a, d, f, p, r, t = actions.c, documents.c, files.c, passages.c, records.c, tasks.c
# How much of the next passage comes with each one, as `following`.
SEAM_CHARS = 120


@dataclass(frozen=True, eq=False)
class Place:
    """`item` is what a row belongs to, and `order` is unique."""

    kind: Kind
    item: sa.Column[str]
    order: sa.Column[Any]
    query: Query
    page_rows: int = 200

    def item_of(self, row: Row) -> str:
        return str(getattr(row, self.item.name))

    async def page(
        self, unit: Unit, account: str, items: Sequence[str] | None, after: Row | None
    ) -> Sequence[Row]:
        """The rows of these items, or with None of the whole account."""
        query = self.query.where(self.item.table.c.account == account)
        if items is not None:
            query = query.where(self.item.in_(items))
        if after is not None:
            query = query.where(self.order > getattr(after, self.order.name))
        return await unit.rows(query.order_by(self.order).limit(self.page_rows))


_LATER = passages.alias("later").c
# Hidden passages stand between the visible ones, and run on among themselves.
_FOLLOWING = (
    sa.select(sa.func.substr(_LATER.text, 1, SEAM_CHARS))
    .where(_LATER.document_id == p.document_id, _LATER.position > p.position)
    .where(_LATER.hidden.is_not_distinct_from(p.hidden))
    .order_by(_LATER.position)
    .limit(1)
)
_PASSAGES = sa.select(passages, _FOLLOWING.scalar_subquery().label("following"))
_UNREAD = sa.select(files).join(documents).where(d.state != "ready")
_CUSTOMERS = sa.select(d.id, d.number, d.record, d.customer).where(d.customer.is_not(None))

RECORDS = Place("record", r.key, r.key, sa.select(records).where(r.erased_at.is_(None)))
DOCUMENTS = Place("document", d.id, d.number, sa.select(documents))
PASSAGES = Place("document", p.document_id, p.id, _PASSAGES, 2_000)
UNREAD_FILES = Place("document", f.document_id, f.document_id, _UNREAD, 1)
CUSTOMERS = Place("document", d.id, d.number, _CUSTOMERS, 2_000)
TASKS = Place("task", t.id, t.id, sa.select(tasks).where(t.erased_at.is_(None)))
ACTIONS = Place("task", a.task_id, a.id, sa.select(actions))
