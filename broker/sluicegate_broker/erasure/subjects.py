"""What an erasure or a hold is about: a document, a record or a person."""

import json
import unicodedata
from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from sluicegate_contracts._fields import Line

from ..broker import Broker
from ..core.base import Value, not_found, quoted
from ..store.erasure import items, lineage
from ..store.unit import Unit
from . import pasted
from .finding import Begin, find
from .names import is_searchable
from .tombstones import record_tombstone

# Why an item was found. The first four go unless they are spared, and the others only if chosen.
Why = Literal[
    "named", "own_record", "own_document", "older_version", "newer_version", "copy", "mention"
]
BY_DEFAULT: tuple[Why, ...] = ("named", "own_record", "own_document", "older_version")


_MOST_TERMS = 200


def _searchable(term: str) -> str:
    if any(each < " " and each not in "\t\r\n" for each in term):
        raise ValueError("must hold no control character")
    if not is_searchable(term):
        raise ValueError("must have at least two letters or digits")
    return term.strip()


def _few_enough(texts: tuple[str, ...]) -> tuple[str, ...]:
    reading = pasted.read(texts)
    if not reading.searched:
        raise ValueError("must have at least two letters or digits on one line")
    if max(len(reading.searched), len(reading.lines)) > _MOST_TERMS:
        raise ValueError(f"may give at most {_MOST_TERMS} names, addresses and ids")
    return texts


def _a_record_key(key: str) -> str:
    if key.count("/") != 1:
        raise ValueError("must be KIND/ID, such as ticket/42")
    return key


Term = Annotated[str, Field(max_length=5_120), AfterValidator(_searchable)]
Terms = Annotated[tuple[Term, ...], Field(min_length=1, max_length=16), AfterValidator(_few_enough)]


class Subject(Value):
    document: Annotated[Line, Field(max_length=64)] | None = None
    record: Annotated[Line, Field(max_length=256), AfterValidator(_a_record_key)] | None = None
    # The person's names, addresses and ids, as they were pasted.
    person: Terms | None = None

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in Subject.model_fields if getattr(self, kind) is not None]

    @property
    def reading(self) -> pasted.Reading:
        return pasted.read(self.person or ())

    def digest_of_subject(self, broker: Broker, account: str) -> str:
        """Tells the same subject again, and does not tell who it is."""
        terms = sorted({term.casefold() for term in self.reading.searched})
        return broker.pseudonym(account, json.dumps(["subject", self.document, self.record, terms]))


def notes(reading: pasted.Reading, found: Collection[str]) -> list[str]:
    """What is doubtful in how a person's texts were read."""
    composed = {unicodedata.normalize("NFC", item) for item in found}
    missing = (id_ for id_, sure in reading.ids.items() if sure and id_ not in composed)
    unknown = [f"No {lineage.kind_of(id_)} has exactly the id {quoted(id_)}." for id_ in missing]
    return list(dict.fromkeys([*reading.doubts, *unknown]))


async def of_document(unit: Unit, account: str, id_: str) -> dict[str, Why]:
    if (copies := await lineage.copies(unit, account, id_)) is None:
        raise not_found("document")
    found: dict[str, Why] = dict.fromkeys(copies, "copy")
    for version, older in (await lineage.versions(unit, account, id_)).items():
        found[version] = "older_version" if older else "newer_version"
    found[id_] = "named"
    return found


async def of_record(broker: Broker, unit: Unit, account: str, key: str) -> dict[str, Why]:
    keys = [key, record_tombstone(broker, account, key)]
    if not await items.stored_records(unit, account, keys):
        raise not_found("record")
    return {key: "named"}


async def matches(broker: Broker, begin: Begin, account: str, subject: Subject) -> dict[str, Why]:
    if subject.person:
        found = await find(begin, account, subject.reading)
        why: dict[str, Why] = {
            item: "mention" if not own else "own_record" if "/" in item else "own_document"
            for item, own in found.items()
        }
        given = (id_ for id_ in subject.reading.all_ids() if found.get(id_) and "/" not in id_)
        return why | dict.fromkeys(given, "named")
    async with begin() as unit:
        if subject.record:
            return await of_record(broker, unit, account, subject.record)
        return await of_document(unit, account, subject.document or "")
