"""Quotes a lookup's result from the top, when there is no question to search it for."""

import re
from collections import defaultdict
from itertools import chain, zip_longest

from sluicegate_contracts import ExtractRequest, FactSpan, ShownPassage

from ..sentences import pieces, split
from .orders import orders

_READS = re.compile(r"fetch|get|look|open|quote|read|show|summari[sz]e")
# These have the form of a question, and ask for all of it.
_FOR_ALL = re.compile(
    r"\bwhat(?:(?: does| do)? [\w .-]{1,80} says?|(?: is|'s) in [\w .-]{1,80})\W*$"
)


def wants_it_whole(request: ExtractRequest) -> bool:
    if not any(each.looked_up for each in request.passages):
        return False
    told = orders(request.instruction)
    if told.questions:
        return all(map(_FOR_ALL.search, told.questions))
    # "Reply to the customer" leaves the question to the customer.
    reads = any(_READS.fullmatch(order.verb) for order in told.given)
    return reads or not any(each.from_customer for each in request.passages)


def from_the_top(request: ExtractRequest, most: int) -> tuple[list[FactSpan], bool]:
    """At most so many facts, shared evenly among the results, and whether that is all of them."""
    passages = [each for each in request.passages if each.looked_up and not each.never_reproduce]
    for by_paragraph in (True, False):
        results: dict[str, list[FactSpan]] = defaultdict(list)
        for passage in passages:
            results[passage.source] += _spans(passage, request.max_fact_chars, by_paragraph)
        spans = list(chain.from_iterable(results.values()))
        if len(spans) <= most:
            return spans, True
    in_turn = [span for turn in zip_longest(*results.values()) for span in turn if span]
    kept = in_turn[: max(0, most)]
    return [span for span in spans if span in kept], False


def _spans(passage: ShownPassage, limit: int, by_paragraph: bool) -> list[FactSpan]:
    """Runs of whole sentences. Only a sentence that is over the limit by itself is parted."""
    runs: list[tuple[int, int]] = []
    block = None
    for sentence in split(passage.text):
        joins = runs and (sentence.block == block or not by_paragraph)
        if joins and sentence.end - runs[-1][0] <= limit:
            runs[-1] = (runs[-1][0], sentence.end)
        else:
            runs += pieces(passage.text, sentence.start, sentence.end, limit)
        block = sentence.block
    return [FactSpan(handle=passage.handle, start=start, end=end) for start, end in runs]
