"""What goes into a check, and what comes out."""

from typing import Annotated, Literal

from pydantic import FailFast

from ..core.base import Value

MAX_MARKS = 200

Kind = Literal[
    "amount",
    "percentage",
    "date",
    "time",
    "duration",
    "phone",
    "address",
    "email",
    "account",
    "place",
    "reference",
    "number",
    "sentence",
    # The whole text, which could not be checked.
    "unchecked",
]
Status = Literal["backed", "disputed", "unverified", "unsupported"]


class Statement(Value):
    """One thing that the models were shown: a passage, a record's field or the instruction."""

    text: str
    trusted: bool
    document_id: str | None
    # What a person calls it: "policy.pdf", "the record".
    name: str
    location: str = ""
    # If false, it may back or contradict a value, but no mark repeats any of it.
    quotable: bool = True
    # The number by which a draft cites it, as in "[2]".
    cited_as: int | None = None


class Place(Value):
    """Where something is stated, and in what words. `value` is None if it may not be quoted."""

    document_id: str | None
    name: str
    location: str
    trusted: bool
    value: str | None


class Mark(Value):
    """The verdict on `text[start:end]`. `sources` state it, and `conflicts` say otherwise."""

    kind: Kind
    start: int
    end: int
    text: str
    status: Status
    sources: Annotated[tuple[Place, ...], FailFast()] = ()
    conflicts: Annotated[tuple[Place, ...], FailFast()] = ()
    note: str
