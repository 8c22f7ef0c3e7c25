"""POST /v1/documents, GET /v1/documents/{id}, and GET its /passages"""

import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter
from pydantic import Field, field_validator

from sluicegate_contracts._fields import Line
from sluicegate_contracts._messages import MAX_PASSAGES

from ..core.access import LIBRARY, Audience, Labels, label
from ..core.base import Refusal, Value, not_found
from ..core.records import Record
from ..entry.web.bodies import file_and_fields, validated
from ..store import reads
from ..store.intake import add_document
from ..store.tables import documents
from ..store.unit import Unit, new_id
from ..text.vouching import is_mail
from . import external_ids
from .caller import Authenticated, Call, Caller, checked_id
from .record_ids import record_key, stored_record
from .views import DocumentView, PassagePage, PassageView

router = APIRouter()
_RECALLED = (
    sa.select(documents.c.id)
    .filter_by(account=sa.bindparam("account"))
    .where(documents.c.sha256.in_(sa.bindparam("hashes", expanding=True)))
    .where(documents.c.recalled_at.is_not(None), documents.c.recalled_as.is_distinct_from("made"))
    .limit(1)
)
# The state is written out, so that the planner sees that the partial index has it.
_PARSING = (
    sa.select(documents.c.account)
    .filter_by(account=sa.bindparam("account"))
    .where(sa.text("state = 'parsing'"))
    .offset(sa.bindparam("skipped"))
    .limit(1)
)


class _Form(Value):
    file: str
    record: str | None = None
    audience: Audience | None = None
    publish: bool = False
    message: bool | None = None
    never_reproduce: bool = False
    external_id: Annotated[Line, Field(max_length=512)] | None = None
    recreate: bool = False
    licence: Annotated[Line, Field(max_length=256)] | None = None
    permitted_use: Annotated[Line, Field(max_length=1_000)] | None = None
    delete_by: date | None = None

    @field_validator("delete_by", mode="before")
    @classmethod
    def _is_written_as_a_day(cls, given: str) -> str:
        # Left to itself, Pydantic reads a bare number as a timestamp.
        if not re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", given):
            raise ValueError("must be a day, written as YYYY-MM-DD")
        return given

    @property
    def deadline(self) -> float | None:
        day = self.delete_by
        return None if day is None else datetime.combine(day, time(), UTC).timestamp()

    @property
    def from_customer(self) -> bool:
        """Told by the request, never by a From line. A mail put on a record is one by default."""
        if self.message is not None:
            return self.message
        shared = self.record is not None and self.audience in (None, "record") and not self.publish
        return shared and is_mail(self.file)


class _PassageQuery(Value):
    hidden: bool | None = None
    start: Annotated[int, Field(ge=0, le=MAX_PASSAGES)] = 0
    limit: Annotated[int, Field(ge=1, le=200)] = 50


@dataclass(frozen=True)
class _Place:
    """Where a checked upload goes, and as what."""

    labels: Labels
    record: str | None
    customer: str | None
    external_id: str | None


async def _usable_record(call: Caller, unit: Unit, given: str) -> Record:
    kind, slash, id_ = given.partition("/")
    if not slash:
        raise Refusal("invalid", "invalid_request", "record: must be KIND/ID, such as ticket/42")
    record = await stored_record(call, unit, record_key(call, kind, id_))
    # A system of record files customers' messages under records that it has itself restricted.
    if record is None or not (record.opens_for(call.session) or "system" in call.session.roles):
        raise not_found(kind)
    return record


@router.post("/v1/documents", status_code=202)
async def upload(call: Authenticated) -> DocumentView:
    call.session.require("agent", "curator", "system")
    most = call.broker.config.limits.file_bytes
    return await accept(call, *await file_and_fields(call.request, most))


async def check_room(call: Caller, unit: Unit) -> None:
    """Uploads that race may pass the limit by a few."""
    most = call.broker.config.limits.open_documents
    if await unit.rows(_PARSING, {"account": call.session.account, "skipped": most - 1}):
        detail = f"The account may have {most:,} documents waiting to be read. Try again soon."
        raise Refusal("too_many", "too_many_open_documents", detail)


async def _placed(call: Caller, unit: Unit, form: _Form) -> _Place:
    session = call.session
    record = await _usable_record(call, unit, form.record) if form.record else None
    key = record.key if record else None
    labels = label(
        session, key, form.audience, form.publish, form.from_customer, form.never_reproduce
    )
    if form.publish and call.broker.config.is_source(session):
        raise Refusal("forbidden", "source_cannot_publish", "A source's user never publishes.")
    if form.external_id and labels.home != LIBRARY:
        detail = "external_id: only for a document that is published, and to no record"
        raise Refusal("invalid", "invalid_request", detail)
    external_id = None
    if form.external_id:
        default = None if form.audience else labels.audience
        external_id = await external_ids.stored_id(call, unit, form.external_id, default)
    customer = call.broker.config.records[record.kind].customer_of(record) if record else None
    return _Place(labels, key, customer, external_id)


async def _store(
    call: Caller,
    unit: Unit,
    id_: str,
    content: bytes,
    form: _Form,
    place: _Place,
    parent: str | None,
) -> None:
    account, labels = call.session.account, place.labels
    if form.deadline is not None and form.deadline <= unit.now:
        raise Refusal("invalid", "invalid_request", "delete_by: must be after today, in UTC")
    # An erased document keeps only the keyed digest, and its recall still stands.
    sha256 = hashlib.sha256(content).hexdigest()
    digest = call.broker.pseudonym(account, sha256)
    if await unit.rows(_RECALLED, {"account": account, "hashes": [sha256, digest]}):
        detail = "An identical file has been recalled. An admin can lift the recall."
        raise Refusal("conflict", "document_recalled", detail)
    if place.external_id and not form.recreate:
        await external_ids.check_not_erased(call, unit, place.external_id, [sha256, digest])
    add_document(
        unit,
        id_,
        account,
        labels,
        form.file,
        content,
        parent,
        record=place.record,
        customer=place.customer,
        uploader=call.session.user,
        external_id=place.external_id,
        licence=form.licence,
        permitted_use=form.permitted_use,
        delete_by=form.deadline,
    )
    unit.record(account, "document.accepted", id_, call.actor, origin=labels.origin, file=digest)


async def add_upload(
    call: Caller, unit: Unit, id_: str, content: bytes, fields: dict[str, object], parent: str
) -> None:
    """Check and store a file that came with no request. `parent` is a traceparent."""
    form = validated(_Form, fields)
    await _store(call, unit, id_, content, form, await _placed(call, unit, form), parent)


async def accept(call: Call, content: bytes, fields: dict[str, str]) -> DocumentView:
    # Forms send a field that was left blank as empty text.
    form = validated(_Form, {name: value for name, value in fields.items() if value})
    # `recreate` changes nothing of what is stored.
    asked = [
        form.model_dump(mode="json", exclude={"recreate"}),
        hashlib.sha256(content).hexdigest(),
    ]
    id_ = new_id("doc")
    async with call.transaction() as unit:
        place = await _placed(call, unit, form)
        if earlier := await call.repeat_of(unit, id_, asked):
            return DocumentView.of(await reads.document(unit, call.session, earlier))
        await check_room(call, unit)
        await _store(call, unit, id_, content, form, place, call.traceparent)
        await unit.flush()
        return DocumentView.of(await reads.document(unit, call.session, id_))


@router.get("/v1/documents/{id_}")
async def get_document(call: Authenticated, id_: str) -> DocumentView:
    async def read(unit: Unit) -> DocumentView:
        return DocumentView.of(await reads.document(unit, call.session, id_))

    return await call.settled(checked_id(id_, "document"), read, lambda d: d.state == "parsing")


@router.get("/v1/documents/{id_}/passages")
async def list_passages(call: Authenticated, id_: str) -> PassagePage:
    query = validated(_PassageQuery, dict(call.request.query_params))
    async with call.transaction() as unit:
        rows = await reads.passages_of(
            unit, call.session, checked_id(id_, "document"), query.hidden, query.start, query.limit
        )
    return PassagePage(
        items=[PassageView(text=r.text, location=r.location, hidden=r.hidden) for r in rows],
        next=rows[-1].position + 1 if len(rows) == query.limit else None,
    )
