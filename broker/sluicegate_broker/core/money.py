"""Exact amounts: how people write them, and which of them a currency can express."""

import re
from collections.abc import Iterator
from decimal import Decimal

# ISO 4217 gives every other currency two decimals.
_DECIMALS = {
    **dict.fromkeys(("BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW"), 0),
    **dict.fromkeys(("PYG", "RWF", "UGX", "VND", "VUV", "XAF", "XOF", "XPF"), 0),
    **dict.fromkeys(("BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"), 3),
}
# Each form, with the mark that groups its thousands. "1.234" and "1,234" fit two.
_FORMS = (
    (re.compile(r"[0-9]+(?:\.[0-9]{1,3})?"), ","),
    (re.compile(r"[0-9]+,[0-9]{1,3}"), "."),
    (re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]{1,3})?"), ","),
    (re.compile(r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]{1,3})?"), "."),
    # Lakhs and crores.
    (re.compile(r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}(?:\.[0-9]{1,2})?"), ","),
)
# An apostrophe or a typesetter's space only ever groups thousands.
_GROUPING = re.compile(r"['\u2019\u00a0\u2009\u202f](?=[0-9]{3}(?![0-9]))")
_SPACED = re.compile(r"[1-9][0-9]{0,2}(?: [0-9]{3})+(?:[.,][0-9]{1,2})?")

_DOLLARS = ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD")
_SIGNS: dict[str, tuple[str, ...]] = {
    "\u20ac": ("EUR",),
    "\u00a3": ("GBP", "EGP"),
    "\u00a5": ("JPY", "CNY"),
    "\u20b9": ("INR",),
    "$": (*_DOLLARS, "MXN", "BRL", "ARS", "CLP", "COP"),
    **{f"{code[:2]}$": (code,) for code in _DOLLARS},
    "A$": ("AUD",),
    "C$": ("CAD",),
    "R$": ("BRL",),
    "kr": ("DKK", "ISK", "NOK", "SEK"),
    "z\u0142": ("PLN",),
    "dollars": _DOLLARS,
    "euros": ("EUR",),
    "pounds": ("GBP", "EGP"),
    "francs": ("CHF", "XAF", "XOF"),
}
CODES = frozenset(_DECIMALS).union(
    *_SIGNS.values(),
    ("AED", "CZK", "HUF", "IDR", "ILS", "MYR", "NGN", "PHP", "QAR"),
    ("RON", "RUB", "SAR", "THB", "TRY", "UAH", "ZAR"),
)
_CURRENCY = "|".join([*map(re.escape, _SIGNS), *sorted(CODES)])
_BEFORE = re.compile(rf"(?<![a-z])({_CURRENCY}):?\s?$")
_AFTER = re.compile(rf"\s?({_CURRENCY})(?![A-Za-z])")
# "1.5 million" is not 1.5.
SCALED = re.compile(r"\s?(?:hundred|thousand|million|billion|lakh|crore|mio|mn|bn)", re.IGNORECASE)


def readings(written: str) -> tuple[str, ...]:
    """Each amount that a number could mean, as a decimal string."""
    digits = written.replace(" ", "") if _SPACED.fullmatch(written) else _GROUPING.sub("", written)
    found = (digits.replace(mark, "") for form, mark in _FORMS if form.fullmatch(digits))
    return tuple(dict.fromkeys(each.replace(",", ".") for each in found))


def likely(written: str, currency: str | None) -> list[str]:
    """Nobody writes more decimals than the currency has: "1.500" euros are never 1.50."""
    most = _DECIMALS.get(currency or "", 2)
    return [each for each in readings(written) if len(each.partition(".")[2]) <= max(most, 2)]


def is_ambiguous(written: str) -> bool:
    """A plain space may group thousands, or stand between a quantity and a price."""
    return len(readings(written)) > 1 or " " in written


def read(written: str, currency: str | None) -> tuple[str, bool]:
    """An amount that was given as a value, and whether it could have meant another.

    A decimal string with no more decimals than its currency has means just that. Text that is no
    amount comes back as it is.
    """
    most = _DECIMALS.get(currency or "", 2)
    if re.fullmatch(rf"[0-9]+(?:\.[0-9]{{0,{most}}})?", written):
        return written, False
    fitting = likely(written, currency)
    return (fitting[0], len(readings(written)) > 1) if fitting else (written, False)


def exact(amount: str, currency: str) -> str | None:
    """The amount with the currency's own decimals, or None if that would round it."""
    rounded = Decimal(amount).quantize(Decimal(1).scaleb(-_DECIMALS.get(currency, 2)))
    return str(rounded) if rounded == Decimal(amount) else None


def other_currencies(quote: str, start: int, end: int, currency: str) -> Iterator[str]:
    """Each sign or code beside a number that cannot stand for this currency."""
    for found in (_BEFORE.search(quote, max(0, start - 6), start), _AFTER.match(quote, end)):
        if found and currency not in _SIGNS.get(found[1], (found[1],)):
            yield found[1]
