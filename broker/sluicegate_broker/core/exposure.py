"""The exposure: all that the models were shown for a task, as the broker recorded it."""

import re
from collections.abc import Mapping, Sequence

from sluicegate_contracts import FactSpan, SourceDocument, Thread

from ..text.placeholders import Swap
from .access import Labels
from .base import Value
from .values import token_spans

_UNTICKED = "[ ]"
_UNTICKED_NEXT = re.compile(r"[ :]{0,3}\[ \]")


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


class MaskedPassage(Value):
    """A passage as the extractor saw it, with placeholders."""

    document_id: str
    location: str
    text: str
    swaps: tuple[Swap, ...] = ()

    def original(self, start: int, end: int) -> Excerpt:
        """A stretch that splits no placeholder, as the document has it but for its secrets."""
        pieces = []
        for swap in self.swaps:
            if start <= swap.start and swap.end <= end:
                pieces += [self.text[start : swap.start], swap.original]
                start = swap.end
        text = "".join([*pieces, self.text[start:end]]).strip()
        return Excerpt(document_id=self.document_id, location=self.location, text=text)


class Exposure(Value):
    """With the grant's visible fields, everything that could have steered a draft."""

    documents: tuple[ExposedDocument, ...] = ()
    facts: tuple[Excerpt, ...] = ()
    # From the customer's latest mail among the documents.
    thread: Thread | None = None

    def document(self, id_: str) -> ExposedDocument:
        return next(document for document in self.documents if document.id == id_)

    def sources(self) -> tuple[SourceDocument, ...]:
        return tuple(
            SourceDocument(id=each.id, origin=each.labels.origin, traceparent=each.traceparent)
            for each in self.documents
        )

    def mentioning(self, *texts: str) -> tuple[str, ...]:
        """The documents whose facts hold any of these texts. It informs people, not decisions."""
        needles = [text.casefold() for text in texts if len(text) >= 4]
        found = (f for f in self.facts if any(needle in f.text.casefold() for needle in needles))
        return tuple(dict.fromkeys(fact.document_id for fact in found))


def _unsplittable(passage: MaskedPassage) -> list[tuple[int, int]]:
    """Its tokens, addresses, placeholders and boxes. Those that overlap count as one."""
    joined: list[tuple[int, int]] = []
    swaps = ((swap.start, swap.end) for swap in passage.swaps)
    boxes = (box.span() for box in re.finditer(r"\[[ x]\]", passage.text))
    for first, last in sorted([*token_spans(passage.text), *swaps, *boxes]):
        if joined and first < joined[-1][1]:
            joined[-1] = joined[-1][0], max(last, joined[-1][1])
        else:
            joined.append((first, last))
    return joined


def _whole_tokens(tokens: Sequence[tuple[int, int]], start: int, end: int) -> tuple[int, int]:
    """A span may not split a token, or a worker could quote "500" out of "1,500"."""
    for first, last in tokens:
        if first < start < last:
            start = first
        if first < end < last:
            end = last
    return start, end


def _with_its_box(text: str, start: int, end: int) -> tuple[int, int]:
    """Or a worker could quote "Refund" out of "[ ] Refund", or out of "Refund: [ ]"."""
    box = text.rfind(_UNTICKED, text.rfind("\n", 0, start) + 1, start + len(_UNTICKED))
    following = _UNTICKED_NEXT.match(text, end)
    return start if box < 0 else box, following.end() if following else end


def cut_facts(
    passages: Mapping[str, MaskedPassage], spans: Sequence[FactSpan], max_facts: int, max_chars: int
) -> dict[Excerpt, str]:
    """Cut each span from the passages that this step was given, and drop anything else.

    Gives each fact as people read it, with its text as the drafter is to see it.
    """
    facts: dict[Excerpt, str] = {}
    handles = {span.handle for span in spans}
    tokens = {each: _unsplittable(passages[each]) for each in passages.keys() & handles}
    for span in spans:
        passage = passages.get(span.handle)
        if passage is None or not span.start < span.end <= len(passage.text):
            continue
        start, end = _whole_tokens(tokens[span.handle], span.start, span.end)
        start, end = _with_its_box(passage.text, start, end)
        shown = passage.text[start:end].strip()
        if shown and len(shown) <= max_chars and len(facts) < max_facts:
            facts[passage.original(start, end)] = shown
    return facts
