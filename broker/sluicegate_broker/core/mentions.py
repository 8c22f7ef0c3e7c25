"""Finds a typed value in a quote. What is found there is evidence, and never trusted."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from . import money
from .addresses import addresses_in
from .urls import spells
from .values import EvidenceType, folded, same

# A number, date or id with all that is joined to it. Evidence is always a whole token, so that
# "500" is not found in "1,500", "1 500", "500.25" or "INV-500".
TOKEN = re.compile(
    r"(?P<value>(?:\^-?(?=[0-9])|(?<![A-Za-z0-9])[-.\u2013\u2212](?=[0-9]))?[A-Za-z0-9]+"
    r"(?:[._/-][A-Za-z0-9]+"
    r"|(?<=[0-9])(?:[,'\u2019\uff0c\u2044][0-9]+|[ \u00a0\u2009\u202f][0-9]{3}(?![0-9]))"
    rf"|(?<=[0-9]) ?[{money.FRACTIONS}])*)"
    rf"(?P<raised>[.,]?(?:\^-?[0-9]+|[{money.RAISED_DIGITS}]+))?"
)
_LOWERED = str.maketrans(money.RAISED_DIGITS, "0123456789", ".,^")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH = f"(?P<month>{'|'.join(_MONTHS)})"
_WRITTEN_DATES = (
    re.compile(rf"\b(?P<day>[0-9]{{1,2}}) {_MONTH} (?P<year>[0-9]{{4}})\b"),
    re.compile(rf"\b{_MONTH} (?P<day>[0-9]{{1,2}}), (?P<year>[0-9]{{4}})\b"),
)
# All that is joined to an @, so that "ann@example.com" is not found in "jo.ann@example.com.au".
_IN_MAILBOX = r"""[^\s<>()\[\],;:"|]"""
MAILBOX = re.compile(rf"(?<!{_IN_MAILBOX})(?={_IN_MAILBOX}*@){_IN_MAILBOX}++")


def _candidates(type_: EvidenceType, quote: str) -> Iterator[str]:
    if type_ == "email":
        yield from (each.lstrip("'`*").rstrip("'`*.!?") for each in MAILBOX.findall(quote))
    else:
        yield from (token["value"] for token in TOKEN.finditer(quote))
    if type_ == "date":
        for found in (m for form in _WRITTEN_DATES for m in form.finditer(quote.lower())):
            with suppress(ValueError):
                month = _MONTHS.index(found["month"]) + 1
                yield date(int(found["year"]), month, int(found["day"])).isoformat()


@dataclass(frozen=True)
class Mention:
    """A place where a quote states a value."""

    written: str
    ambiguous: bool = False
    own_currency: bool = False
    other_currency: str | None = None


def mentions(
    type_: EvidenceType, value: str, quote: str, currency: str | None
) -> Iterator[Mention]:
    """Where the quote states this checked value."""
    if type_ == "url":
        addresses = (each.written for each in addresses_in(quote))
        yield from (Mention(value) for _ in filter(spells(value), addresses))
        return
    if type_ == "iban":
        # Its country fixes its length and its check digits hold, so it is no part of another.
        yield from [Mention(value)] if folded(value) in folded(quote) else []
        return
    if type_ != "money":
        yield from (Mention(each) for each in _candidates(type_, quote) if each == value)
        return
    for token in TOKEN.finditer(quote):
        if money.SCALED.match(quote, token.end()):
            continue
        number, raised = money.without_currency(token["value"]), token["raised"] or ""
        amounts = money.likely(number, currency)
        if re.fullmatch(money.RAISED_CENTS, raised):
            amounts = [a if "." in a else f"{a}.{raised.translate(_LOWERED)}" for a in amounts]
        if any(same(type_, value, each) for each in amounts):
            start = token.start() + token[0].index(number)
            end = token.end() if raised else start + len(number)
            named = money.currency_at(quote, start, end, currency) if currency else (False, None)
            # Raised digits may be cents, a footnote or a power, and a person should look.
            yield Mention(number + raised, bool(raised) or money.is_ambiguous(number), *named)
