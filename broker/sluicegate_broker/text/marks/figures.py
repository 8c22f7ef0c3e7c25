"""Finds every figure in a text. Each digit ends up in one, so that no spelling goes unchecked."""

import re
from collections.abc import Iterator, Sequence

from ..mark import Kind
from . import addresses, dates, negatives, numerals, quantities
from .figure import Figure
from .sentences import blanked
from .words import UNSPACED, spellings

_START = re.compile(
    rf"(?<![\w.,)\x00])\.\d|\d|\b(?=[zotfsenhmblcq][a-z])(?:{'|'.join(numerals.FIRST_WORDS)})\b"
)
_MAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}+@[\w-]{1,63}+(?:\.[\w-]{1,63}+){1,8}")
_LETTER = rf"[^\W_{UNSPACED}]"
_TOKEN = re.compile(rf"{_LETTER}++(?:(?:[-/_]|(?<=\d)[.,:](?=\d)){_LETTER}++)*+")
_TOKEN_BEFORE = re.compile(r"(?<![a-z])(?:[a-z]{1,12}[-_/]){0,2}[a-z]{0,24}$")
_GROUPS = re.compile(r"\d++(?:(?:\) ?| \(|[ .-])\d++){0,8}+(?![a-z])")
_ONE_SPAN = re.compile(
    r" (?:within|for|in|after|takes|have) (an? (hour|day|week|month|year))\b(?!-)"
)
_ORDINAL = re.compile(r"(\d{1,3})(?:st|nd|rd|th)\b")
_NUMBERED = r"(?: (?:number(?: is)?|no\.?|nr\.?)|(?<=extension) is)?:? #?"
_PLACE_NAMES = """
    room rm raum zimmer salle sala
    floor level
    extension ext
    suite
    building
    gate
    desk
    hall
    locker
"""
_PLACES = spellings(_PLACE_NAMES)
_PLACE = re.compile(
    rf"\b({'|'.join(_PLACES)})\.?{_NUMBERED}"
    rf"((?:[a-z]-?)?\d{{1,5}}(?:[.-]\d{{1,3}})?[a-z]?)(?![\w%]|,\d)"
)
_LETTERED_PLACE = re.compile(r"\b([Rr]oom|[Bb]uilding|[Gg]ate|[Hh]all) ([A-HJ-Z])(?![\w'-])")
_FLOOR = re.compile(r"(\d{1,3})(?:st|nd|rd|th)[ -]floor\b")
_LAST_DIGITS = re.compile(
    r"(?:\bending(?: in| with)?:? |\blast (?:four|4) digits:? |[x\u2022]{3} ?)$"
)
_CUES: tuple[tuple[Kind, re.Pattern[str]], ...] = (
    ("account", re.compile(r"\b(?:account|acct|iban|card|routing|sort code|konto|compte)\b\D*$")),
    ("phone", re.compile(r"(?:\b(?:call|\w*phone|tel|fax|dial|hotline|line|text)\b\D*|[+(])$")),
)
_NAMING = ("#", *(f"{word}{gap}" for word in ("no.", "number", "code") for gap in (" ", ": ")))
_CREDITED = re.compile(r"[\d,]+\.\d\d[cd]r")
_RAISED = re.compile(r"(?<=\^)\d++")
_LONG = 7


def identifier(written: str) -> str:
    return "id:" + re.sub(r"[\W_]", "", written)


def find(text: str, lower: str, known: Sequence[Figure]) -> list[Figure]:
    """All figures in order, among them those that are `known` already."""
    found = list(known)

    def rest(whole: str) -> str:
        return blanked(whole, [(each.start, each.end) for each in found])

    if "@" in lower:
        mails = _MAIL.finditer(rest(lower))
        found += [Figure("email", *mail.span(), f"email:{mail[0]}") for mail in mails]
    if addresses.may_hold(lower):
        found += list(addresses.find(rest(text)))
    if any(name in lower for name in _PLACES):
        places = [*_PLACE.finditer(rest(lower)), *_LETTERED_PLACE.finditer(rest(text))]
        found += [_place(*place.span(), place[1].lower(), place[2]) for place in places]
    if any(word in lower for word in (" past ", "quarter to ", "o'clock")):
        found += list(dates.spoken_times(rest(lower)))
    for one in _ONE_SPAN.finditer(rest(lower)):
        if span := quantities.read(f"1 {one[2]}", f"1 {one[2]}", 0, 0):
            found.append(span._replace(start=one.start(1), end=one.end(1)))
    found += list(_numbers(rest(text), rest(lower)))
    return sorted(found, key=lambda each: each.start)


def _place(start: int, end: int, name: str, number: str) -> Figure:
    name, number = _PLACES[name], number.lower().replace("-", "")
    return Figure("place", start, end, f"{name}:{number}", (f"number:{number}",), name)


def _numbers(text: str, lower: str) -> Iterator[Figure]:
    done = floor = 0
    while start := _START.search(lower, done):
        figure = _read(text, lower, start.start(), floor)
        figure = figure and negatives.signed(lower, figure, floor)
        done = max(start.end(), figure.end if figure else 0)
        if figure:
            floor = done
            yield figure


def _read(text: str, lower: str, at: int, floor: int) -> Figure | None:
    # A footnote or a power, which must not pass for a sum of that size.
    if raised := _RAISED.match(lower, at):
        return Figure("number", at, raised.end(), f"number:^{raised[0]}")
    quantity = quantities.read(text, lower, at, floor)
    has_unit = quantity is not None and (quantity.kind != "number" or bool(quantity.unit))
    if lower[at].isalpha():
        # "One of our agents" and "two things" are prose; "fifty" is a figure.
        small = quantity and re.fullmatch(r"number:(?:\d|10)", quantity.key)
        return quantity if has_unit or not small else None
    if quantity and quantity.kind == "amount" and quantity.start < at:
        return quantity
    start = at
    alone = lower[at - 1 : at] in " \n"
    if not alone and (joined := _TOKEN_BEFORE.search(lower, max(floor, at - 50), at)):
        start = joined.start()
    if start == at or lower[at - 1] in "-/":
        if date := dates.read(text, lower, at, floor):
            return date
        if has_unit and not text[start:at].isupper():
            return quantity
    if floor_ := _FLOOR.match(lower, at):
        return _place(at, floor_.end(), "floor", floor_[1])
    if ordinal := start == at and _ORDINAL.match(lower, at):
        return Figure("number", at, ordinal.end(), f"number:{ordinal[1]}", unit="th")
    return _identifier(lower, start, floor, quantity) or quantity


def _identifier(lower: str, start: int, floor: int, number: Figure | None) -> Figure | None:
    """A number that names something, though no library vouches for it."""
    token = _TOKEN.match(lower, start)
    if token is None:
        return None
    end = token.end()
    groups = _GROUPS.match(lower, start)
    long = groups is not None and sum(map(str.isdigit, groups[0])) >= _LONG
    if groups and long and not re.fullmatch(r"\d+\.\d\d?", groups[0]):
        end = max(end, groups.end())
    before = lower[max(floor, start - 40) : start]
    written = lower[start:end]
    if len(written) == 4 and _LAST_DIGITS.search(before):
        return Figure("account", start, end, f"ending:{written}")
    # The token of "42.10CR" ends with its sign.
    digits_end = end - 2 * bool(_CREDITED.fullmatch(written))
    is_number = number is not None and number.start <= start and number.end >= digits_end
    kind = None
    if sum(map(str.isdigit, written)) > 4:
        kind = next((kind for kind, cue in _CUES if cue.search(before)), None)
    if is_number and not (written.isdigit() and (long or kind or before.endswith(_NAMING))):
        return None
    start -= before.endswith(("+", "(")) and kind == "phone"
    # "ORD-12" is "ORD12", but "1/2" is not "12".
    lettered = "." not in written and any(map(str.isalpha, written))
    key = identifier(written) if long or lettered else f"id:{written}"
    implies = (f"ending:{written[-4:]}", f"number:{written}")
    return Figure(kind or "reference", start, end, key, implies)
