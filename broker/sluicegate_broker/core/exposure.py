"""The exposure: all that the models were shown for a task, as the broker recorded it."""

from operator import not_

from pydantic import Field

from sluicegate_contracts import SourceDocument, Thread

from .access import Labels
from .base import Value


class ExposedDocument(Value):
    """A document of which a model saw at least one passage."""

    id: str
    number: int
    name: str
    labels: Labels
    sha256: str
    size: int
    traceparent: str
    warnings: tuple[str, ...] = ()
    # How many of its passages a person would not see, by reason.
    hidden: dict[str, int] = {}
    # The detectors that took some of it for an injection. They inform people, not decisions.
    suspected: tuple[str, ...] = ()


class Excerpt(Value):
    """The broker's own copy of some text in a document: a passage, or a fact cut from one."""

    document_id: str
    location: str
    text: str


class Call(Value):
    """A lookup or continuing action that was not denied, with whatever values it gave."""

    tool: str
    action: str
    values: dict[str, str]
    # Trusted state alone fixed each of its arguments, so no document steered the answer.
    trusted: bool
    # Its answer, if that is among the exposure's documents.
    document: str | None = None


class StatedAccount(Value):
    """A bank account's number in an unverified document, whether or not a model saw it there."""

    document_id: str
    location: str
    number: str


class Exposure(Value):
    """With the grant's visible fields, everything that could have steered a draft."""

    documents: tuple[ExposedDocument, ...] = ()
    facts: tuple[Excerpt, ...] = ()
    # From the customer's latest mail among the documents.
    thread: Thread | None = None
    # The ids of the articles among them that the extractor, or else the search, ranked first.
    likeliest: tuple[str, ...] = ()
    calls: tuple[Call, ...] = Field((), exclude_if=not_)
    accounts: tuple[StatedAccount, ...] = Field((), exclude_if=not_)

    def document(self, id_: str) -> ExposedDocument:
        return next(document for document in self.documents if document.id == id_)

    def for_spans(self) -> tuple[SourceDocument, ...]:
        return tuple(
            SourceDocument(id=each.id, origin=each.labels.origin, traceparent=each.traceparent)
            for each in self.documents
        )

    def mentioning(self, *texts: str) -> tuple[str, ...]:
        """The documents whose facts hold any of these texts. It informs people, not decisions."""
        needles = [text.casefold() for text in texts if len(text) >= 4]
        found = (f for f in self.facts if any(needle in f.text.casefold() for needle in needles))
        return tuple(dict.fromkeys(fact.document_id for fact in found))
