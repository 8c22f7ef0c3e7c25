"""The checks on an article's external id: its spelling, its audience, and an earlier erasure."""

import unicodedata

import sqlalchemy as sa

from ..core.access import LIBRARY
from ..core.base import Refusal
from ..erasure.erased_ids import article_digest
from ..store import reads
from ..store.tables import documents
from ..store.unit import Unit
from ..text.invisible import without_invisible
from .caller import Caller

d = documents.c
_OWN = d.account == sa.bindparam("account")
_CURRENT = (
    sa.select(d.external_id, d.audience, d.state)
    .where(_OWN, d.external_id.in_(sa.bindparam("spellings", expanding=True)))
    .where(d.retired_at.is_(None))
    .order_by(d.number.desc())
)
_ERASED_ID, _KEPT_ID = (
    sa.select(d.number).where(_OWN, column == sa.bindparam("id")).order_by(d.number.desc())
    for column in (d.erased_id, d.external_id)
)
_COPIES = sa.select(d.home, d.erased_at).where(
    _OWN, d.sha256.in_(sa.bindparam("hashes", expanding=True))
)


async def stored_id(caller: Caller, unit: Unit, typed: str, default_audience: str | None) -> str:
    """The id as its current version spells it, or else composed. It is a path, so case matters.

    `default_audience` is what the new version gets, if its publisher named none.
    """
    spellings = [typed, *(unicodedata.normalize(form, typed) for form in ("NFC", "NFD"))]
    rows = await unit.rows(_CURRENT, {"account": caller.session.account, "spellings": spellings})
    id_ = next((each for each in spellings if any(r.external_id == each for r in rows)), None)
    if id_ is None:
        unseen: list[str] = []
        without_invisible(typed, unseen.append)
        if unseen:
            detail = f"The external id holds the invisible character {unseen[0]}. Remove it."
            raise Refusal("invalid", "invalid_external_id", detail)
        return spellings[1]
    await reads.check_may_replace(unit, caller.session, id_)
    had = next((r.audience for r in rows if r.external_id == id_ and r.state != "failed"), None)
    if default_audience and had not in (None, default_audience):
        detail = f"This article is for {had}. Give `audience`, to keep that or to change it."
        raise Refusal("invalid", "audience_required", detail)
    return id_


async def check_not_erased(caller: Caller, unit: Unit, id_: str, hashes: list[str]) -> None:
    """Neither an erased article's id nor, under another id, its file comes back unasked.

    `hashes` are the file's hash, and the keyed digest that an erasure leaves of it.
    """
    account = caller.session.account
    digest = article_digest(caller.broker, account, id_)
    if erased := await unit.rows(_ERASED_ID, {"account": account, "id": digest}):
        kept = await unit.rows(_KEPT_ID, {"account": account, "id": id_})
        # Erasing an old version does not end an article.
        if not kept or kept[0].number < erased[0].number:
            raise _erased("This article")
    found = await unit.rows(_COPIES, {"account": account, "hashes": hashes})
    copies = [each for each in found if each.home == LIBRARY]
    if copies and all(each.erased_at is not None for each in copies):
        raise _erased("An article with this very content")


def _erased(what: str) -> Refusal:
    remedy = "Delete it where it came from, or publish it again with `recreate`."
    return Refusal("conflict", "erased", f"{what} has been erased. {remedy}")
