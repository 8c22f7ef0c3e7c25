"""What is known of a document. `content` is there only if `store.reads` opens it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from ..app.caller import Caller
from ..core.base import Refusal, not_found
from ..store import reads
from ..store.reach import DOCUMENTS
from ..store.tables import documents
from ..store.unit import Row, Unit

d = documents.c
MOST_COPIES = 10


@dataclass(frozen=True)
class Dossier:
    """`document` is a row of `reach.DOCUMENTS`."""

    document: Row
    content: Row | None


async def of_each(caller: Caller, unit: Unit, ids: Collection[str]) -> dict[str, Dossier]:
    found = {}
    for row in await unit.rows(DOCUMENTS.where(d.account == caller.session.account, d.id.in_(ids))):
        try:
            content = None if row.erased_at else await reads.document(unit, caller.session, row.id)
        except Refusal:
            content = None
        found[row.id] = Dossier(row, content)
    return found


async def of(caller: Caller, unit: Unit, id_: str) -> Dossier:
    if found := await of_each(caller, unit, [id_]):
        return found[id_]
    raise not_found("document")


async def some_copies(unit: Unit, document: Row) -> Sequence[Row]:
    """More than `MOST_COPIES` means that some were left out."""
    named = documents.alias("named").c
    sha256 = sa.select(named.sha256).where(named.id == document.id).scalar_subquery()
    alike = (d.account == document.account, d.sha256 == sha256, d.erased_at.is_(None))
    return await unit.rows(DOCUMENTS.where(*alike, d.id != document.id).limit(MOST_COPIES + 1))
