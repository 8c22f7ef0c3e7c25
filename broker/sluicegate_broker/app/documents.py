"""Uploading a document, and reading it and its passages."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from typing import Annotated, Self

from pydantic import Field, field_validator

from sluicegate_contracts._fields import Id, Line
from sluicegate_contracts._messages import MAX_PASSAGES

from ..core.access import LIBRARY, UPLOADERS, Audience, Labels
from ..core.base import Refusal, Value, not_found
from ..core.records import Record
from ..core.uploads import label
from ..store import documents, reads
from ..store.intake import add_document
from ..store.unit import Unit, new_id
from ..text.vouching import is_mail
from . import external_ids, replacing
from .caller import Caller, for_roles
from .inputs import File, checked_file, checked_id, validated
from .record_ids import record_key, stored_record
from .views import DocumentView, PassagePage, PassageView
from .waiting import AT_ONCE, Waiting, watching


class UploadForm(Value):
    file: str
    record: str | None = None
    audience: Audience | None = None
    publish: bool = False
    message: bool | None = None
    never_reproduce: bool = False
    external_id: Annotated[Line, Field(max_length=512)] | None = None
    same_name: replacing.SameName = "refuse"
    in_place_of: Id | None = None
    recreate: bool = False
    licence: Annotated[Line, Field(max_length=256)] | None = None
    permitted_use: Annotated[Line, Field(max_length=1_000)] | None = None
    delete_by: date | None = None

    @classmethod
    def of(cls, fields: Mapping[str, str]) -> Self:
        """Forms send a field that was left blank as empty text."""
        return validated(cls, {name: value for name, value in fields.items() if value})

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


class PassageQuery(Value):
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


def _with_checked_file(caller: Caller, content: bytes, form: UploadForm) -> UploadForm:
    file = checked_file(File(form.file, content), caller.broker.config.limits.file_bytes)
    return form.model_copy(update={"file": file.name})


async def _usable_record(caller: Caller, unit: Unit, given: str) -> Record:
    kind, slash, id_ = given.partition("/")
    if not slash:
        raise Refusal("invalid", "invalid_request", "record: must be KIND/ID, such as ticket/42")
    record = await stored_record(caller, unit, record_key(caller, kind, id_))
    # A system of record files customers' messages under records that it has itself restricted.
    if record is None or not (record.opens_for(caller.session) or "system" in caller.session.roles):
        raise not_found(kind)
    return record


async def check_open_documents(caller: Caller, unit: Unit) -> None:
    """Uploads that race may pass the limit by a few."""
    most = caller.broker.config.limits.open_documents
    if await documents.has_parsing(unit, caller.session.account, most):
        detail = f"The account may have {most:,} documents waiting to be read. Try again soon."
        raise Refusal("too_many", "too_many_open_documents", detail)


async def _placed(caller: Caller, unit: Unit, form: UploadForm) -> _Place:
    session = caller.session
    record = await _usable_record(caller, unit, form.record) if form.record else None
    key = record.key if record else None
    labels = label(
        session, key, form.audience, form.publish, form.from_customer, form.never_reproduce
    )
    if form.publish and caller.broker.config.is_source(session):
        detail = "The user of a source or a mailbox never publishes."
        raise Refusal("forbidden", "source_cannot_publish", detail)
    if labels.home != LIBRARY:
        for name in ("external_id", "in_place_of", "same_name"):
            if getattr(form, name) != UploadForm.model_fields[name].default:
                detail = f"{name}: only for a document that is published, and to no record"
                raise Refusal("invalid", "invalid_request", detail)
    if form.external_id and form.in_place_of:
        raise Refusal("invalid", "invalid_request", "Give external_id or in_place_of, not both.")
    external_id = None
    if form.external_id:
        default = None if form.audience else labels.audience
        external_id = await external_ids.stored_id(caller, unit, form.external_id, default)
    customer = caller.broker.config.records[record.kind].customer_of(record) if record else None
    return _Place(labels, key, customer, external_id)


async def _in_library(
    caller: Caller, unit: Unit, sha256: str, form: UploadForm, place: _Place
) -> _Place:
    """As the next version of the article that it replaces, if there is one."""
    new = replacing.Publication(
        name=form.file,
        sha256=sha256,
        audience=place.labels.audience,
        audience_given=form.audience is not None,
        external_id=place.external_id,
        same_name=form.same_name,
        in_place_of=form.in_place_of,
    )
    old = await replacing.replaced(unit, caller.session, new)
    if old is None:
        return place
    # A new version of a playbook must not become quotable because a flag was forgotten.
    protected = form.never_reproduce or old.never_reproduce
    return replace(
        place,
        labels=place.labels.model_copy(update={"never_reproduce": protected}),
        external_id=await replacing.shared_id(unit, old, place.external_id),
    )


async def _store(
    caller: Caller,
    unit: Unit,
    id_: str,
    content: bytes,
    form: UploadForm,
    place: _Place,
    parent: str | None,
) -> None:
    account = caller.session.account
    if form.deadline is not None and form.deadline <= unit.now:
        raise Refusal("invalid", "invalid_request", "delete_by: must be after today, in UTC")
    # An erased document keeps only the keyed digest, and its recall still stands.
    sha256 = hashlib.sha256(content).hexdigest()
    digest = caller.broker.pseudonym(account, sha256)
    if await documents.is_recalled(unit, account, [sha256, digest]):
        detail = "An identical file has been recalled. An admin can lift the recall."
        raise Refusal("conflict", "document_recalled", detail)
    if place.external_id and not form.recreate:
        await external_ids.check_not_erased(caller, unit, place.external_id, [sha256, digest])
    if place.labels.home == LIBRARY:
        place = await _in_library(caller, unit, sha256, form, place)
    labels = place.labels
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
        uploader=caller.session.user,
        external_id=place.external_id,
        licence=form.licence,
        permitted_use=form.permitted_use,
        delete_by=form.deadline,
    )
    unit.record(account, "document.accepted", id_, caller.actor, origin=labels.origin, file=digest)


async def add_upload(
    caller: Caller, unit: Unit, id_: str, content: bytes, fields: dict[str, object], parent: str
) -> None:
    """Check and store a file that came with no request. `parent` is a traceparent."""
    form = _with_checked_file(caller, content, validated(UploadForm, fields))
    await _store(caller, unit, id_, content, form, await _placed(caller, unit, form), parent)


@for_roles(*UPLOADERS)
async def upload(caller: Caller, content: bytes, form: UploadForm) -> DocumentView:
    form = _with_checked_file(caller, content, form)
    # These only say whether to refuse, so a repeat may differ in them.
    ignored = {"recreate", "same_name"} | (set() if form.in_place_of else {"in_place_of"})
    asked = [
        form.model_dump(mode="json", exclude=ignored),
        hashlib.sha256(content).hexdigest(),
    ]
    id_ = new_id("doc")
    async with caller.transaction() as unit:
        place = await _placed(caller, unit, form)
        if earlier := await caller.repeat_of(unit, id_, asked):
            return DocumentView.of(await reads.document(unit, caller.session, earlier))
        await check_open_documents(caller, unit)
        await _store(caller, unit, id_, content, form, place, caller.traceparent)
        await unit.flush()
        return DocumentView.of(await reads.document(unit, caller.session, id_))


async def get(caller: Caller, id_: str, waiting: Waiting = AT_ONCE) -> DocumentView:
    async def look(unit: Unit, last: bool) -> DocumentView | None:
        row = await reads.document(unit, caller.session, id_)
        return DocumentView.of(row) if last or row.state != "parsing" else None

    with watching(caller, checked_id(id_, "document"), waiting) as watch:
        return await watch.view(look)


async def passages(caller: Caller, id_: str, query: PassageQuery) -> PassagePage:
    async with caller.transaction() as unit:
        rows = await reads.passages_of(
            unit,
            caller.session,
            checked_id(id_, "document"),
            query.hidden,
            query.start,
            query.limit,
        )
    return PassagePage(
        items=[PassageView(text=r.text, location=r.location, hidden=r.hidden) for r in rows],
        next=rows[-1].position + 1 if len(rows) == query.limit else None,
    )
