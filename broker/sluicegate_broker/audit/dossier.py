"""What is known of a document. `content` is there only if `store.reads` opens it."""

from collections.abc import Collection
from dataclasses import dataclass

from ..core.access import Session
from ..core.base import Refusal, not_found
from ..store import audit, reads
from ..store.unit import Row, Unit


@dataclass(frozen=True)
class Dossier:
    """`document` is a row of `reach.DOCUMENTS`."""

    document: Row
    content: Row | None


async def of_each(unit: Unit, session: Session, ids: Collection[str]) -> dict[str, Dossier]:
    found = {}
    for row in await audit.documents_among(unit, session.account, ids):
        try:
            content = None if row.erased_at else await reads.document(unit, session, row.id)
        except Refusal:
            content = None
        found[row.id] = Dossier(row, content)
    return found


async def of(unit: Unit, session: Session, id_: str) -> Dossier:
    if found := await of_each(unit, session, [id_]):
        return found[id_]
    raise not_found("document")
