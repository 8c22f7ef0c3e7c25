"""A document's text as the parser read it, and its original as a download only."""

from typing import Annotated
from urllib.parse import quote

import sqlalchemy as sa
from fastapi import APIRouter, Response
from pydantic import Field

from sluicegate_contracts._messages import MAX_PASSAGES

from ...app import holds
from ...app.inputs import checked_id, validated
from ...app.views import DocumentView
from ...core.base import Refusal, Value, not_found
from ...store import reads
from ...store.tables import files
from .visit import MAX_FILES, Visit, Visitor

router = APIRouter()
_PAGE = 50


class _Reading(Value):
    hidden: bool | None = None
    start: Annotated[int, Field(ge=0, le=MAX_PASSAGES)] = 0


def _may_download(visit: Visit, document: DocumentView) -> bool:
    """A recalled file is kept from all but those who look into it."""
    return not document.recalled or visit.has("admin", "auditor", "curator")


@router.get("/documents")
async def uploaded(visit: Visitor) -> Response:
    ids = [checked_id(id_, "document") for id_ in visit.query.get("ids", "").split()[:MAX_FILES]]
    if not ids:
        return visit.go("/work")
    async with visit.caller.transaction() as unit:
        rows = [await reads.document(unit, visit.session, id_) for id_ in ids]
    return visit.page("documents/uploaded.html", documents=[DocumentView.of(row) for row in rows])


@router.get("/documents/{id_}")
async def show(visit: Visitor, id_: str) -> Response:
    asked = validated(
        _Reading, {name: visit.query[name] for name in visit.query.keys() & {"hidden", "start"}}
    )
    async with visit.caller.transaction() as unit:
        row = await reads.document(unit, visit.session, checked_id(id_, "document"))
        found = await reads.passages_of(
            unit, visit.session, id_, asked.hidden, asked.start, _PAGE + 1
        )
    document = DocumentView.of(row)
    return visit.page(
        "documents/document.html",
        document=document,
        row=row,
        holds=await holds.on_item(visit.caller, id_),
        passages=found[:_PAGE],
        next_start=found[-1].position if len(found) > _PAGE else None,
        asked=asked,
        may_download=_may_download(visit, document),
    )


@router.get("/documents/{id_}/original")
async def download(visit: Visitor, id_: str) -> Response:
    async with visit.caller.transaction() as unit:
        row = await reads.document(unit, visit.session, checked_id(id_, "document"))
        if not _may_download(visit, DocumentView.of(row)):
            raise Refusal("forbidden", "document_recalled", "This file has been recalled.")
        query = sa.select(files.c.content).filter_by(account=row.account, document_id=id_)
        content = (await unit.execute(query)).scalar()
    if content is None:
        raise not_found("file")
    saving = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(row.name, safe='')}"}
    return Response(content, headers=saving, media_type="application/octet-stream")
