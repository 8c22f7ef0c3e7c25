"""Finds postal addresses, by the word for the street."""

import re
from collections.abc import Iterator

from .figure import Figure
from .visible import lowered
from .words import spellings

_SPELLINGS = """
    street st
    road rd
    avenue ave
    boulevard blvd
    lane ln
    drive dr
    court ct
    place pl
    square sq
    parkway pkwy
    highway hwy
    way
    terrace
    plaza
    close
    crescent
    circle
    row
    quay
    gardens
"""
_SHORT = spellings(_SPELLINGS)
_STREETS = "|".join(_SHORT)
_SHORT |= {"n": "north", "s": "south", "e": "east", "w": "west", "ste": "suite", "apt": "apartment"}
_NAME = r"[A-Z\u00c0-\u00de][^\W\d]{0,30}+(?:['-][^\W\d]{1,30}+){0,3}"
_HOUSE = r"\d{1,5}[A-Za-z]?\b"
_STREET = re.compile(
    rf"\b(?:{_HOUSE},? (?:(?:{_NAME}\.?|\d{{1,3}}(?:st|nd|rd|th)) ){{1,4}}(?i:{_STREETS})\b"
    rf"|{_HOUSE} (?:[a-z]{{3,20}} ){{1,2}}(?:street|road|avenue|boulevard|lane)\b"
    rf"|{_HOUSE},? (?i:rue|avenue|boulevard|chemin|quai) (?:d[eu]s? |la |l'|d'){{0,2}}{_NAME}"
    rf"(?: {_NAME})?"
    r"|[Pp](?i:\.? ?o\.? box|ostfach) \d{1,6}\b"
    rf"|(?:Calle|Avenida|Via|Rua|Piazza) (?:del? |la ){{0,2}}{_NAME}(?: {_NAME})?,? {_HOUSE}"
    rf"|[A-Z\u00c0-\u00de][\w-]{{2,30}}?(?: S|s)tr(?:a\u00dfe|asse|aat|\.) {_HOUSE}"
    rf"|[A-Z\u00c0-\u00de]\w{{2,30}}?(?:weg|platz|allee|gasse) {_HOUSE})"
)
_NO_TOWN = r"(?!(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|I\b|Tel\b|Phone|Room|Attn)"
_POSTCODE = r"(?:\d{4,6}(?:-\d{4})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d)\b"
_PART = rf"(?:(?i:suite|ste|apt|apartment|unit|flat)\.? #?\w{{1,5}}|{_POSTCODE}|{_NO_TOWN}{_NAME})"
_REST = re.compile(
    rf"(?:(?:\.?, ?| in | |,? *\n(?=[^\n]{{0,40}}{_POSTCODE} *(?:\n|$))){_PART}){{1,8}}"
)
_HINT = re.compile(
    rf" (?:{_STREETS}|rue|chemin|quai|box)\b|calle |avenida |via |rua |piazza "
    r"|stra\u00dfe|strasse|straat|str\.|weg |platz |allee |gasse |postfach "
)
_TOKEN = re.compile(r"\w+")


def _tokens(written: str) -> list[str]:
    folded = re.sub(r" ?str(?:asse\b|\.)", "str", lowered(written).casefold())
    return [_SHORT.get(word, word) for word in _TOKEN.findall(folded.replace(".", ""))]


def may_hold(lower: str) -> bool:
    """Far cheaper than `find`, and false for most texts."""
    return _HINT.search(lower) is not None


def find(text: str) -> Iterator[Figure]:
    done = 0
    while street := _STREET.search(text, done):
        rest = _REST.match(text, street.end())
        done = rest.end() if rest else street.end()
        details = frozenset(_tokens(rest[0]) if rest else ()) - {"in"}
        key = "address:" + "".join(_tokens(street[0]))
        yield Figure("address", street.start(), done, key, details=details)
