"""The checks on an article's external id: its spelling, its audience, and an earlier erasure."""

import unicodedata

from ..core.access import LIBRARY
from ..core.base import Refusal
from ..erasure.erased_ids import article_digest
from ..store import documents, reads
from ..store.unit import Unit
from ..text.invisible import without_invisible
from .caller import Caller


async def stored_id(caller: Caller, unit: Unit, typed: str, default_audience: str | None) -> str:
    """The id as its current version spells it, or else composed. It is a path, so case matters.

    `default_audience` is what the new version gets, if its publisher named none.
    """
    spellings = [typed, *(unicodedata.normalize(form, typed) for form in ("NFC", "NFD"))]
    rows = await documents.current_versions(unit, caller.session.account, spellings)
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
    erased = await documents.last_erased_version(unit, account, digest) if digest else None
    if erased is not None:
        kept = await documents.last_kept_version(unit, account, id_)
        # Erasing an old version does not end an article.
        if kept is None or kept < erased:
            raise _erased("This article")
    found = await documents.with_hashes(unit, account, hashes)
    copies = [each for each in found if each.home == LIBRARY]
    if copies and all(each.erased_at is not None for each in copies):
        raise _erased("An article with this very content")


def _erased(what: str) -> Refusal:
    remedy = "Delete it where it came from, or publish it again with `recreate`."
    return Refusal("conflict", "erased", f"{what} has been erased. {remedy}")
