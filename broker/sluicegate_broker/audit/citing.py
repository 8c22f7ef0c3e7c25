"""What a draft really rests on. A fact that the drafter was only given is not cited."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from ..core.approval import Action
from ..core.decision import Decision
from ..core.exposure import Exposure
from ..core.provenance import with_cells
from ..core.recipients import each_of
from ..core.results import result_of
from ..text.marks.sentences import citations


@dataclass(frozen=True)
class Citation:
    """It holds no content: `argument` is a name that the workflow declares."""

    how: Literal["number", "value", "attempt", "attached", "refused", "result", "limit"]
    document_id: str
    # From 1.
    fact: int | None = None
    argument: str | None = None

    @property
    def kind(self) -> tuple[str, str | None]:
        """What it says of its document, whichever fact it is in."""
        return self.how, self.argument


def by_text(exposure: Exposure, text: str, argument: str | None = None) -> Iterator[Citation]:
    known = range(1, len(exposure.facts) + 1)
    numbers = {number for _, _, some in citations(text, known) for number in some}
    for number in sorted(numbers.intersection(known)):
        yield Citation("number", exposure.facts[number - 1].document_id, number, argument)


def _mentioning(exposure: Exposure, document_id: str, *texts: str) -> Sequence[int | None]:
    """Which of a document's facts. A value that was masked or cut is found in none."""
    return [
        number
        for number, fact in enumerate(exposure.facts, 1)
        if document_id in exposure.model_copy(update={"facts": (fact,)}).mentioning(*texts)
    ] or [None]


def by_results(action: Action) -> Iterator[Citation]:
    """The answers that gave its values and its limits. No fact stands between them and it."""
    if action.decision.verdict == "deny":
        return
    calls, tool = action.exposure.calls, action.tool
    documents = {each.action: each.document for each in calls}
    for name, origin in with_cells(action.decision.provenance):
        if id_ := documents.get(origin.action or ""):
            yield Citation("result", id_, argument=name)
    for limit in filter(None, (result_of(action.grant, calls, each) for each in tool.at_most)):
        if id_ := documents[limit.action]:
            yield Citation("limit", id_, argument=tool.amount)


def by_decision(exposure: Exposure, decision: Decision) -> Iterator[Citation]:
    """As the broker worked it out (guarantee 4). A denied proposal has no provenance."""
    if decision.verdict == "deny":
        tried = [decision.name, *chain.from_iterable(map(each_of, decision.arguments.values()))]
        for id_ in decision.traced_to:
            yield from (Citation("refused", id_, n) for n in _mentioning(exposure, id_, *tried))
        return
    for name, origin in with_cells(decision.provenance):
        value = decision.arguments.get(name, "")
        if origin.source == "rows":
            continue
        if origin.source == "text":
            yield from by_text(exposure, str(value), name)
        if origin.type == "document":
            yield from (Citation("attached", each, argument=name) for each in each_of(value))
        for id_ in origin.documents:
            if origin.attempted is None:
                numbered = enumerate(exposure.facts, 1)
                stating = (n for n, f in numbered if (f.document_id, f.text) == (id_, origin.quote))
                yield Citation("value", id_, next(stating, None), name)
            else:
                numbers = _mentioning(exposure, id_, origin.attempted)
                yield from (Citation("attempt", id_, n, name) for n in numbers)
