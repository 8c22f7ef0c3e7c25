"""GET /v1/library, and POST /v1/documents/{id}/retire: what a curator needs to keep a library."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field, field_validator

from sluicegate_contracts._fields import Line

from ..entry.web.bodies import validated
from ..pipeline.ingestion import retire
from ..store import reads
from .caller import Authenticated, Paging, checked_id
from .views import DocumentView, Page

router = APIRouter()


class _LibraryQuery(Paging):
    collection: Annotated[Line, Field(min_length=1, max_length=255)] | None = None

    @field_validator("collection")
    @classmethod
    def _is_a_first_part(cls, collection: str) -> str:
        if "/" in collection:
            raise ValueError("must be the part of an external id before its first /")
        return collection


@router.get("/v1/library")
async def list_library(call: Authenticated) -> Page[DocumentView]:
    call.session.require("curator")
    query = validated(_LibraryQuery, dict(call.request.query_params))
    async with call.transaction() as unit:
        rows = await reads.library(unit, call.session, query.collection, query.before, query.limit)
    return Page(
        items=list(map(DocumentView.of, rows)),
        next=rows[-1].id if len(rows) == query.limit else None,
    )


@router.post("/v1/documents/{id_}/retire")
async def retire_document(call: Authenticated, id_: str) -> DocumentView:
    """Repeating it changes nothing, so it has no use for an Idempotency-Key."""
    call.session.require("curator")
    async with call.transaction() as unit:
        row = await reads.lock_article(unit, call.session, checked_id(id_, "document"))
        if row.retired_at is None:
            retire(unit, row, call.actor)
    return DocumentView.of(row).model_copy(update={"current": False})
