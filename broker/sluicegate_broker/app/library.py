"""What a curator needs to keep a library: its list, and retiring an article."""

from typing import Annotated

from pydantic import Field, field_validator

from sluicegate_contracts._fields import Line

from ..pipeline import ingestion
from ..store import reads
from .caller import Caller, for_roles
from .inputs import Paging, checked_id
from .views import DocumentView, Page


class LibraryQuery(Paging):
    collection: Annotated[Line, Field(min_length=1, max_length=255)] | None = None

    @field_validator("collection")
    @classmethod
    def _is_a_first_part(cls, collection: str) -> str:
        if "/" in collection:
            raise ValueError("must be the part of an external id before its first /")
        return collection


@for_roles("curator")
async def page(caller: Caller, query: LibraryQuery) -> Page[DocumentView]:
    async with caller.transaction() as unit:
        rows = await reads.library(
            unit, caller.session, query.collection, query.before, query.limit
        )
    return Page(
        items=list(map(DocumentView.of, rows)),
        next=rows[-1].id if len(rows) == query.limit else None,
    )


@for_roles("curator")
async def retire(caller: Caller, id_: str) -> DocumentView:
    """Repeating it changes nothing, so it has no use for an idempotency key."""
    async with caller.transaction() as unit:
        row = await reads.lock_article(unit, caller.session, checked_id(id_, "document"))
        if row.retired_at is None:
            ingestion.retire(unit, row, caller.actor)
    return DocumentView.of(row).model_copy(update={"current": False})
