"""Finds a sentence that follows approved wording, but has another name in it."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from . import words
from .dates import MONTHS
from .reading import Unit
from .statements import StatementIndex

_CAPITAL = r"[A-Z\u00c0-\u00de][^\W\d_A-Z][^\W\d_]{0,30}"
_RUN = re.compile(rf"\b{_CAPITAL}(?:[ -]{_CAPITAL}){{0,4}}")
_ADDRESSING = re.compile(
    rf"^\W{{0,3}}(?:{_CAPITAL},? ){{0,3}}{_CAPITAL}[,!]|, (?:{_CAPITAL} ){{0,2}}{_CAPITAL}[.!?]?$"
)
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_CALENDAR = words.terms_of(" ".join((_WEEKDAYS, *MONTHS)))
_NAMES = 8
_READ_CHARS = 600


class Name(NamedTuple):
    terms: frozenset[str]
    # The term before it and the term after it, which say what part it plays.
    beside: frozenset[tuple[str, str]]


def _text(unit: Unit) -> str:
    return unit.reading.text[unit.start : min(unit.end, unit.start + _READ_CHARS)].strip()


def addressee(unit: Unit) -> frozenset[str]:
    """The terms of "Hi Mara," at its start, or of ", Ms Lopez." at its end."""
    found = " ".join(_ADDRESSING.findall(_text(unit))).lower()
    return frozenset(term for _, term, _ in words.terms(found, 0, len(found)))


def names_in(unit: Unit) -> Iterator[Name]:
    """Each run of capitalised words, but for a day, the addressee and a lone first word."""
    text, none = _text(unit), _CALENDAR | addressee(unit)
    for run in islice(_RUN.finditer(text), _NAMES):
        terms = (words.terms_of(run[0].lower().replace("-", " ")) & unit.vocabulary) - none
        opens = not any(map(str.isalnum, text[: run.start()]))
        if terms and not (opens and run[0].isalpha()):
            before = {("before", a) for a, b in unit.pairs if b in terms and a not in terms}
            after = {("after", b) for a, b in unit.pairs if a in terms and b not in terms}
            yield Name(terms, frozenset(before | after))


def replaced_in(unit: Unit, trusted: StatementIndex) -> Unit | None:
    """The approved sentence that says the same of someone or somewhere else."""
    names = list(names_in(unit))
    like = trusted.like(unit.terms) if names else []
    for name in names if like else ():
        said = frozenset(unit.terms) - name.terms - words.VAGUE
        fits = {each: len(said & each.vocabulary) for each in like}
        own = max((fit for each, fit in fits.items() if name.terms <= each.vocabulary), default=0)
        other = max(like, key=fits.__getitem__)
        alike = fits[other] > own and fits[other] >= max(2, len(said) / 2)
        if alike and any(_stands_for(name, each, unit) for each in names_in(other)):
            return other
    return None


def _stands_for(name: Name, approved: Name, unit: Unit) -> bool:
    """In the same place, or of the same kind as "Willow Room" and "Cedar Room" are."""
    alike = name.beside & approved.beside or name.terms & approved.terms
    return bool(alike) and not approved.terms <= unit.vocabulary
