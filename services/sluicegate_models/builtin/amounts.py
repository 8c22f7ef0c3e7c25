"""Finds the lines that a person would check a payment against."""

import re
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal

from sluicegate_contracts import ExtractRequest, FactSpan, ShownField

from ..sentences import pieces, split
from .orders import orders

_MOST_LINES = 4
_DECIMAL = re.compile(r"[0-9]{1,14}(?:\.[0-9]{1,4})?")
_CURRENCY = re.compile(r"[A-Z]{3}")
NUMBER = r"[0-9]{1,14}(?:[.,'\u2019\u00a0\u202f][0-9]{1,4}){0,5}"
# Raised digits are no number of their own. Two of them may be cents, and a fraction is a part too.
_RAISED = "\u2070\u00b9\u00b2\u00b3\u2074-\u2079"
_GOES_ON = rf"[0-9/\u2044\u00bc-\u00be\u2150-\u215e-]|\.?(?:\^[0-9]{{2}}|[{_RAISED}]{{2}})"
_STATED = re.compile(rf"(?<![0-9/^\u2044-])(?>{NUMBER})(?!{_GOES_ON})")
_TOTAL = re.compile(r"\b(?:totals?|(?:amount|balance) (?:due|payable))\b", re.IGNORECASE)
_REPLIES = re.compile(r"answer|draft|reply|respond|write")
_NO_DEED = re.compile(
    r"describe|e?mail|explain|find|give|list|read|show|summari[sz]e|tell"
    r"|keep|be|use|do|don|hi|hello|thanks?|please"
)


def plain(text: str) -> Decimal | None:
    return Decimal(text) if _DECIMAL.fullmatch(text) else None


def on_record(fields: Sequence[ShownField]) -> set[Decimal]:
    """A field comes without its type, so this goes by the look of it."""
    typed = [each.value for each in fields if each.origin == "approved"]
    priced = any(map(_CURRENCY.fullmatch, typed))
    return {Decimal(v) for v in typed if _DECIMAL.fullmatch(v) and (priced or "." in v)}


def is_a_case(request: ExtractRequest) -> bool:
    """Whether a record with an amount is to be acted on. The extractor sees no tools to tell by."""
    return bool(on_record(request.fields)) and orders_a_deed(request.instruction)


def orders_a_deed(instruction: str) -> bool:
    verbs = [order.verb for order in orders(instruction).given]
    return not any(map(_REPLIES.fullmatch, verbs)) and not all(map(_NO_DEED.fullmatch, verbs))


def value(written: str) -> Decimal:
    """A mark before the last one or two digits is the decimal one. Any other groups thousands."""
    cents = re.search(r"[.,]([0-9]{1,2})$", written)
    whole = re.sub(r"[^0-9]", "", written[: cents.start()] if cents else written)
    return Decimal(f"{whole}.{cents[1]}" if cents else whole)


def bearing(line: str, amounts: Collection[Decimal]) -> int:
    """Above zero for a line that states one of the amounts, and higher for a total."""
    stated = set(map(value, _STATED.findall(line)))
    return 2 * bool(stated and _TOTAL.search(line)) + (not stated.isdisjoint(amounts))


def amount_lines(request: ExtractRequest) -> list[FactSpan]:
    """In the documents' order. Of many totals the last are kept, since those sum up the others."""
    amounts = on_record(request.fields)
    lines = [
        (weight, FactSpan(handle=passage.handle, start=start, end=end))
        for passage in request.passages
        if passage.origin != "approved" and not (passage.from_customer or passage.never_reproduce)
        for sentence in split(passage.text)
        for start, end in pieces(passage.text, sentence.start, sentence.end, request.max_fact_chars)
        if (weight := bearing(passage.text[start:end], amounts))
    ]
    best = sorted(range(len(lines)), key=lambda at: lines[at][0])[-_MOST_LINES:]
    return [lines[at][1] for at in sorted(best)]


def highest_total(lines: Iterable[str]) -> Decimal | None:
    """Of the lines that state a total. A net total or a part's is below the one that is due."""
    totals = (line for line in lines if _TOTAL.search(line))
    return max((value(each) for line in totals for each in _STATED.findall(line)), default=None)
