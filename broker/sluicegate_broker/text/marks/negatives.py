"""Reads a sum as negative where accountants mean it so: ($75.00), 75,00- and $75.00 CR."""

import re

from .figure import Figure

_REACH = 60
_MINUS_BEFORE = re.compile(
    r"(?:\b(?:minus|negative|cr\.?) |[\u25b2\u25b3] ?|(?<=\bis )- |(?<=\bof )- |(?<=was )- )\Z"
)
# "189,-" and "500/-" only say that there are no cents, and a dash before more is a hyphen.
_MINUS_AFTER = re.compile(r"-(?![\w-]| ?[^\w\s]?\d)| ?\(-\)| ?c\.?r\b| ?\((?:cr\.?|credit)\)")
# "A $50 credit" is worth $50, but a balance that "is $50 in credit" is not owed.
_STATE_AFTER = re.compile(r" (?:(?:in )?credit(?! card| note| limit| per)|overdrawn)\b")
_STATED = re.compile(r"(?:\b(?:is|are|was|were|now|currently|at|of)|'re|[:|]) \Z")
_OPENING = re.compile(r"(?:\( ?|<)\Z")
_CLOSING = {"(": re.compile(r" ?\)"), "<": re.compile(">")}
# After a noun, brackets are an aside: "the fee ($75.00) is due".
_NOUN_BEFORE = re.compile(r"[^\W\d][.\"']? \Z")
_LINK_BEFORE = re.compile(
    r"\b(?:is|are|was|were|be|been|of|at|to|from|by|and|or|now|currently|still|only|about|than"
    r"|shows?|showed|showing|reads|remains?|totals|totall?ed|totall?ing|equals|became|becomes"
    r"|leaves|leaving|has|have|had|with|ist|betr\u00e4gt|est|es) \Z"
)
# But a statement's line ends with its figures: "Closing balance ($75.00)".
_ENTRY_BEFORE = re.compile(
    r"\b(?:balance|total|subtotal|net|credit|refund|discount|adjustment|payment|loss|income|due"
    r"|profit|amount|rebate|payable|owing|outstanding|reversal|saldo)s?\b[^\n]*\Z"
)
_ENTRY_ENDS = re.compile(r" *(?:$|[\n|;]|[^\w\s]{0,2}\d)")
# "(3)" and "(2019)" are no sums.
_LIKE_MONEY = re.compile(r"\d[.,]\d\d(?!\d)|\d,\d{3}")


def negated(figure: Figure) -> Figure:
    """A second sign changes nothing: "-$75.00 CR" says one thing twice."""
    key, *implies = (re.sub(r":-?", ":-", each, count=1) for each in figure.keys)
    return figure._replace(key=key, implies=tuple(implies))


def _is_minus(lower: str, opening: int, closed: int, floor: int) -> bool:
    """Whether the brackets around a sum make it negative."""
    before = lower[max(0, opening - _REACH) : opening]
    ends = _ENTRY_ENDS.match(lower, closed)
    # "Five hundred dollars ($500)" and "15% ($75.00)" say a figure again.
    if floor and opening - floor <= 1 and lower[floor:opening] != "\n":
        return lower[floor - 1] == ")" or bool(_LIKE_MONEY.search(before[-5:]) and ends)
    if _LINK_BEFORE.search(before) or not _NOUN_BEFORE.search(before):
        return True
    is_label = lower.startswith(".", closed) and before.rpartition("\n")[2].count(" ") < 3
    return bool((ends or is_label) and _ENTRY_BEFORE.search(before))


def signed(lower: str, figure: Figure, floor: int) -> Figure:
    """The figure with the sign that stands around it. `floor` is where the one before ends."""
    start, end = figure.start, figure.end
    is_sum = figure.family == "number" and _LIKE_MONEY.search(lower, start, end)
    if figure.kind != "amount" and not is_sum:
        return figure
    window = max(floor, start - 12)
    opening = _OPENING.search(lower, max(floor, start - 2), start)
    closing = opening and _CLOSING[opening[0][0]].match(lower, end)
    if opening and closing and _is_minus(lower, opening.start(), closing.end(), floor):
        start, end = opening.start(), closing.end()
    elif after := _MINUS_AFTER.match(lower, end):
        end = after.end()
    elif before := _MINUS_BEFORE.search(lower, window, start):
        start = before.start()
    elif not (_STATE_AFTER.match(lower, end) and _STATED.search(lower, window, start)):
        return figure
    return negated(figure)._replace(start=start, end=end)
