"""Typed values of record fields and tool arguments, and how to find one in a quote."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from sluicegate_contracts._execution import MAX_BODY_CHARS
from sluicegate_contracts._fields import Address, Id, Line, Text

from . import money
from .addresses import addresses_in
from .urls import MAX_URL_CHARS, normalised, spells

EvidenceType = Literal["money", "date", "id", "email", "url"]
# Too narrow to hold a link or a sentence.
ScalarType = Literal["money", "date", "datetime", "integer", "boolean"]
ValueType = Literal[ScalarType, "id", "currency", "email", "line", "text"]
UrlParser = Callable[[str], str | None]

DECIMAL = r"^(?:0|[1-9][0-9]{0,13})(?:\.[0-9]{1,4})?$"
_ID = r"[A-Za-z0-9]+(?:[._/-][A-Za-z0-9]+)*"
_FORMS: dict[str, tuple[TypeAdapter[str], str]] = {
    "email": (TypeAdapter(Address), "one plain address, such as name@example.com"),
    "line": (
        TypeAdapter(Annotated[Line, Field(max_length=2_000)]),
        "one line of at most 2,000 characters",
    ),
    "text": (
        TypeAdapter(Annotated[Text, Field(max_length=MAX_BODY_CHARS)]),
        f"text of at most {MAX_BODY_CHARS:,} characters, with no NUL",
    ),
    "money": (
        TypeAdapter(Annotated[str, Field(pattern=DECIMAL)]),
        'a decimal string, such as "1234.50", with no sign or currency',
    ),
    "currency": (
        TypeAdapter(Annotated[str, Field(pattern=r"^[A-Z]{3}$")]),
        'a currency code, such as "EUR"',
    ),
    "date": (
        TypeAdapter(Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$")]),
        'a date, such as "2030-01-31"',
    ),
    "datetime": (
        TypeAdapter(
            Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}$")]
        ),
        'a date and time with no seconds or zone, such as "2030-01-31T09:30"',
    ),
    "integer": (
        TypeAdapter(Annotated[str, Field(pattern=r"^(?:0|-?[1-9][0-9]{0,14})$")]),
        "a whole number of at most 15 digits",
    ),
    "boolean": (TypeAdapter(Annotated[str, Field(pattern=r"^(?:true|false)$")]), "true or false"),
    "url": (
        TypeAdapter(Annotated[Line, Field(max_length=2_000)]),
        'one plain web address, such as "https://example.com/page"',
    ),
    "id": (
        TypeAdapter(Annotated[str, Field(max_length=128, pattern=rf"^{_ID}$")]),
        "letters and digits, joined by . _ / or -",
    ),
    "document": (TypeAdapter(Id), "a document id"),
}


def _url(text: str, parse: UrlParser) -> str:
    """Raises ValueError unless all of the text is one address that hides nothing."""
    (address,), url = addresses_in(text), parse(text)
    # Percent-encoding makes it longer.
    if address.written != text or not url or len(url) > MAX_URL_CHARS or not spells(url)(text):
        raise ValueError
    return url


def checked(type_: str, value: object, parse: UrlParser = normalised) -> str:
    """The value in its one spelling, if it is of this type. The ValueError says what that is.

    A value that is not trusted state must come with the outlet's `parse`.
    """
    adapter, expected = _FORMS[type_]
    if (type_, type(value)) in (("integer", int), ("boolean", bool)):
        value = str(value).lower()
    try:
        text = adapter.validate_python(value, strict=True)
        if type_ == "date":
            date.fromisoformat(text)
        elif type_ == "datetime":
            text = datetime.fromisoformat(text).isoformat(timespec="minutes")
        elif type_ == "url":
            text = _url(text, parse)
    except (ValidationError, ValueError):
        raise ValueError(f"must be {expected}") from None
    return text


def check_each(key: str, type_: str, values: Iterable[str]) -> None:
    """For a list in the configuration. The ValueError names its key."""
    try:
        for value in values:
            # The policy and `check` compare these as they are written.
            if (spelling := checked(type_, value)) != value:
                raise ValueError(f"must be written in full, as {spelling!r} is")
    except ValueError as error:
        raise ValueError(f"each of `{key}` {error}") from None


def same(type_: str, one: str, other: str) -> bool:
    """Whether two checked values are equal: 500 and 500.00 are one amount."""
    return Decimal(one) == Decimal(other) if type_ == "money" else one == other


def spelling_in(type_: str, value: str, values: Iterable[str]) -> str | None:
    """A checked value as these spell it, if it is among them."""
    return next((each for each in values if same(type_, value, each)), None)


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
