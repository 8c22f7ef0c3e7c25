"""Payment card numbers: an issuer's prefix and length, the Luhn digit, and a card's grouping.

A number that is called a card needs none of these, since a mistyped one gives away the real one.
"""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from stdnum import luhn

from .context import before, continues_a_code, named_otherwise, runs_into_a_code
from .private import Private

_ISSUERS = (
    (r"4", (13, 16, 19)),  # Visa
    (r"5[1-5]|222[1-9]|22[3-9]|2[3-6]|27[01]|2720", (16,)),  # Mastercard
    (r"3[47]", (15,)),  # American Express
    (r"30[0-59]|3[689]", (14, 16)),  # Diners Club
    (r"352[89]|35[3-8]", (16, 19)),  # JCB
    (r"6011|64[4-9]|65", (16, 19)),  # Discover
    (r"62|81", (16, 17, 18, 19)),  # UnionPay
    (r"220[0-4]", (16, 19)),  # Mir
    (r"60|508|82|5019|9792", (16,)),  # RuPay, Dankort, Troy
    (r"5018|5020|5038|5893|6304|6759|676[1-3]", (16, 18, 19)),  # Maestro
)
_ISSUED = re.compile(
    "|".join(f"(?=(?:{prefix}))[0-9]{{{n}}}" for prefix, lengths in _ISSUERS for n in lengths)
)
# After how many digits a card's groups end.
_GROUPINGS = ({4, 8, 12, 16}, {4, 10})
_MAX_GROUPS = 8
_BREAK = r"[ \t-]{0,2}\r?\n[ \t>]{0,8}"
_GAP = rf"(?:{_BREAK}| ?[.-] ?|[ \t]{{1,3}})"
# Looks ahead only, so that a card is found after a number that is none.
_CANDIDATE = re.compile(rf"(?<![0-9])(?<![0-9]\.)(?=([0-9](?:{_GAP}?[0-9]){{12,18}}+))")
_GROUP = re.compile(r"([0-9]+)([^0-9]*)")
_LABEL = re.compile(
    r"card|visa|master|amex|maestro|debit|credit|\bcc|\bpan\b|karte|carte|tarjeta|carta|cart\xe3o",
    re.IGNORECASE,
)
_CARD = (
    r"(?:(?<![a-z0-9])(?:(?:credit|debit|master)?card|visa|amex|american express|maestro|jcb"
    r"|discover|diners|unionpay|rupay|ccn?(?=[^0-9])|pan|carte|tarjeta|carta|cart\xe3o)|karten?)"
    r"(?:s|number|num|nummer|no|nr)?(?![a-z])|\u30ab\u30fc\u30c9|\u5361\u53f7"
)
_CALLED_A_CARD = re.compile(rf"(?:{_CARD})[^0-9\n]{{0,32}}\n{{0,2}}[ \t>]{{0,8}}\Z", re.IGNORECASE)
_CARD_IN_SENTENCE = re.compile(rf"(?:{_CARD})[^0-9.\n]*\Z", re.IGNORECASE)
_CARD_AFTER = re.compile(
    rf"[ ,(]{{1,3}}(?:(?:is|was) )?(?:(?:my|the|our|his|her|a) )?(?:(?:new|old|credit|debit) )?"
    rf"(?:{_CARD}|(?:exp(?:iry|ires)?|cv[vc]2?)\b)"
    r"|[ ,|\t]{1,3}(?:0[1-9]|1[0-2])/(?:20)?[2-4][0-9](?![0-9/])",
    re.IGNORECASE,
)
_AND = re.compile(r",? (?:or|and) | ?[,/;] ?")
_DIGIT_BEFORE = re.compile(r"[0-9][ .-]\Z")
_LETTER = re.compile(r"[A-Za-z]")
_MORE_DIGITS = re.compile(r"\.?[0-9]")
# One more group of four makes a tracking number, unless it is a year before or an expiry after.
_GROUP_BEFORE = re.compile(r"(?<![0-9/.-])(?!19|20)[0-9]{4} \Z")
_GROUP_AFTER = re.compile(r" (?!(?:0[1-9]|1[0-2])[2-4][0-9](?! [0-9]{4}))[0-9]{4}\b(?![.,/-][0-9])")


def _stretches(candidate: re.Match[str]) -> Iterator[tuple[str, int, set[int]]]:
    """The digits, end and group ends of each long number that starts here, shortest first."""
    digits, cuts = "", set[int]()
    for group in islice(_GROUP.finditer(candidate[1]), _MAX_GROUPS):
        digits += group[1]
        if len(digits) >= 13:
            yield digits, candidate.start() + group.end(1), set(cuts)
        # A line may break anywhere.
        if "\n" not in group[2]:
            cuts.add(len(digits))


def _readings(candidate: re.Match[str]) -> Iterator[tuple[str, int, set[int]]]:
    stretches = _stretches(candidate) if candidate[1][0] > "1" else ()
    return (each for each in stretches if _ISSUED.fullmatch(each[0]) and luhn.is_valid(each[0]))


def _another_starts(text: str, start: int) -> bool:
    candidate = _CANDIDATE.match(text, start)
    return candidate is not None and any(_readings(candidate))


def _is_card(text: str, start: int, end: int, cuts: set[int], taken: int) -> bool:
    if _MORE_DIGITS.match(text, end):
        return False
    if before(text, start, _LABEL):
        return True
    if continues_a_code(text, start) or runs_into_a_code(text, end):
        return False
    if not cuts:
        return not named_otherwise(text, start)
    if text[start + 4] == " " and (
        _GROUP_BEFORE.search(text, max(taken, start - 5), start)
        or (_GROUP_AFTER.match(text, end) and not _another_starts(text, end + 1))
    ):
        return False
    return any(cuts <= grouping for grouping in _GROUPINGS)


def is_label(label: str) -> bool:
    return bool(_LABEL.search(label) or _CALLED_A_CARD.search(label))


def find(text: str) -> Iterator[Private]:
    taken = 0
    for candidate in _CANDIDATE.finditer(text):
        if (start := candidate.start()) < taken:
            continue
        for digits, end, cuts in _readings(candidate):
            # Thirteen digits are a bar code far more often than an old Visa card.
            if len(digits) == 13 and not before(text, start, _LABEL):
                continue
            if _is_card(text, start, end, cuts, taken):
                taken = end
                yield Private("CARD", start, end, digits)
                break


def _follows_talk(text: str, start: int, digits: str) -> bool:
    """With an issuer's prefix and length, a card earlier in the sentence is label enough."""
    is_issued = len(digits) > 13 and _ISSUED.fullmatch(digits)
    return bool(is_issued and _CARD_IN_SENTENCE.search(text, max(0, start - 120), start))


def find_labelled(text: str) -> Iterator[Private]:
    """Numbers that are called a card, whatever their digits. `find` has taken the valid ones."""
    taken = 0
    for candidate in _CANDIDATE.finditer(text):
        start = candidate.start()
        if start < taken or text[start - 1 : start] == "+":
            continue
        is_called = before(text, start, _CALLED_A_CARD) or bool(
            taken and _AND.fullmatch(text, taken, start)
        )
        # A label that follows cannot say where, in a row of figures, its number starts.
        if not is_called and _DIGIT_BEFORE.search(text, max(0, start - 2), start):
            continue
        # Groups of one or two before the last are a date, a time or a phone number.
        numbers = [
            (digits, end)
            for digits, end, cuts in _stretches(candidate)
            if all(later - cut > 2 for cut, later in pairwise([0, *sorted(cuts)]))
            and not (_MORE_DIGITS.match(text, end) or _LETTER.match(text, end))
            and (is_called or _CARD_AFTER.match(text, end) or _follows_talk(text, start, digits))
        ]
        if numbers and not named_otherwise(text, start):
            # What follows a card's usual length is its expiry date.
            digits, taken = next((each for each in numbers if len(each[0]) >= 15), numbers[-1])
            yield Private("CARD", start, taken, digits)
