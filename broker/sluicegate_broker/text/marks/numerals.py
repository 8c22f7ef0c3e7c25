"""Reads a number, in digits or in English words. Patterns here expect lower case."""

import re
from decimal import Decimal

from ...core import money

_SMALL = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen
"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
_ENGLISH_SCALES = ("hundred", "thousand", "lakh", "million", "crore", "billion", "trillion")
_SCALES = money.SCALES | {"k": 10**3, "m": 10**6, "dozen": 12}
_HALVES = {"\u00bd": ".5", "\u00bc": ".25", "\u00be": ".75"}

_WORD = "|".join(sorted(_WORDS, key=len, reverse=True))
_SCALE = rf"(?:{money.SCALE}|dozen\b)"
_FRACTION = r"(?:half|quarter)(?: of)?(?: an?)?"
FIRST_WORDS = frozenset((*_WORDS, *_ENGLISH_SCALES, "half", "quarter"))
_AFTER_SCALE = "|".join(f"(?<={each})" for each in (*_ENGLISH_SCALES, "lakhs", "crores", "lac"))
_SPELLED = re.compile(
    rf"(?:three[ -]quarters of an?(?= {_SCALE})"
    rf"|{_WORD}|{'|'.join(_ENGLISH_SCALES)}|{_FRACTION}(?=[ -]{_SCALE}))\b"
    rf"(?:[ -]{_SCALE}|(?<=ty)[ -](?:{_WORD})\b| and a (?:half|quarter)\b"
    rf"|(?:{_AFTER_SCALE}),? (?:and )?(?:{_WORD})\b){{0,16}}"
    r"(?: \((?P<digits>\d{1,9})\))?"
)
_DIGITS = re.compile(
    r"(?P<digits>\d{1,3}(?:[ ']\d{3}(?!\d)){1,5}(?:[.,]\d{1,2}(?!\d))?|\.?\d++(?:[.,]\d++)*+)"
    rf"(?: ?(?P<half>[{''.join(_HALVES)}]))?"
    # "5 lakh crore", "1 crore 20 lakh", and ten thousands with the rest hard after them.
    rf"(?P<scales>[ \n-]?{_SCALE}(?: ?{_SCALE}| ?\d{{1,4}} ?{_SCALE}"
    r"|(?<![a-z])\d{1,4}(?![\d.,])){0,6}|[km]\b| [km](?=[$\u00a3\u20ac]))?"
)
_PART = re.compile(rf"\d+|{_SCALE}|[a-z]+")
_FORMS = (
    (re.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?"), ","),
    (re.compile(r"\d{1,3}(?:\.\d{3})+,\d+|\d{1,3}(?:\.\d{3}){2,}|\d+,\d+"), "."),
    (re.compile(r"\d*\.?\d+"), ","),
)
_TWO_READINGS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_LONGEST = 24


def end_of(lower: str, at: int) -> int | None:
    """Where the number that starts here ends."""
    found = _DIGITS.match(lower, at) or _SPELLED.match(lower, at)
    return found.end() if found else None


def value(written: str, dot_groups: bool | None = None) -> Decimal | None:
    """None if it has no one reading. "1.234" has two, unless `dot_groups` says which."""
    if spelled := _SPELLED.fullmatch(written):
        # "Million" alone is one million.
        first = Decimal(written.startswith(_ENGLISH_SCALES))
        total = _total(first, written.partition(" (")[0])
        return total if spelled["digits"] is None or total == int(spelled["digits"]) else None
    found = _DIGITS.fullmatch(written.replace(" k", "k").replace(" m", "m"))
    if found is None or len(found["digits"]) > _LONGEST:
        return None
    digits = found["digits"].replace(" ", "").replace("'", "")
    if _TWO_READINGS.fullmatch(digits) and not found["scales"]:
        if dot_groups is None:
            return None
        digits = digits.replace(".", "") if dot_groups else digits
    for form, grouping in _FORMS:
        if form.fullmatch(digits):
            number = Decimal(digits.replace(grouping, "").replace(",", "."))
            return _total(number + Decimal(_HALVES.get(found["half"], 0)), found["scales"] or "")
    return None


def key(written: str, dot_groups: bool | None = None, times: Decimal | int = 1) -> str:
    """One spelling for each value. A number with no one reading equals only its own spelling."""
    if written.isdigit() and len(written) <= _LONGEST and times == 1:
        return written.lstrip("0") or "0"
    number = value(written, dot_groups)
    return f"{written}*{times}" if number is None else f"{(number * times).normalize():f}"


def scale_of(written: str) -> Decimal:
    """What the digits of "5 lakh" are multiplied by."""
    found = _DIGITS.fullmatch(written)
    is_simple = found and found["scales"] and not any(map(str.isdigit, found["scales"]))
    return _total(Decimal(1), found["scales"]) if found and is_simple else Decimal(1)


def _total(first: Decimal, rest: str) -> Decimal:
    """A scale multiplies all the smaller parts before it, as in "two hundred five thousand"."""
    parts = [(1, first)]
    for word in _PART.findall(rest):
        if scale := _SCALES.get(word):
            smaller = [part for size, part in parts if size < scale]
            parts = [each for each in parts if each[0] >= scale]
            parts.append((scale, scale * sum(smaller, Decimal(0))))
        elif word == "quarters":
            parts.append((1, parts.pop()[1] / 4))
        elif word in ("half", "quarter"):
            # "A million and a half" has half of a million more.
            parts.append((1, Decimal(parts[-1][0]) / (2 if word == "half" else 4)))
        elif word.isdigit() or word in _WORDS:
            parts.append((1, Decimal(_WORDS.get(word, word))))
    return sum((part for _, part in parts), Decimal(0))
