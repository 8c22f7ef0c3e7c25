"""Gives a figure the unit and the scale that stand in its label or its column's header."""

import re
from decimal import Decimal

from sluicegate_notation import currencies

from ...core import money
from . import negatives, numerals
from .figure import Figure
from .quantities import BUSINESS, PERCENT, read

_IN_LABEL = re.compile(
    rf"(?<![a-z])(?:{PERCENT}|percentage|(?:(?:{BUSINESS}) ?)?(?:days|hours)|weeks|months|years"
    r"|minutes)(?![a-z\u00df-\u00ff])"
)
_SCALE_IN_LABEL = re.compile(
    rf"(?:\bin |\(|[$\u00a3\u20ac\u20b9] ?|\b(?:rs\.?|inr|usd|eur|gbp) )({money.SCALE})"
    r"|(?<!\d)'?000s?\)|[$\u00a3\u20ac] ?([km])\b"
)
_HAS_SCALE = re.compile(rf"\d[ -]?(?:{money.SCALE}|[kmb]\b)")
_PLAIN = re.compile(r"-?\d+(?:\.\d+)?")
# A bare number, less the marks that make it negative.
_NUMBER = re.compile(r"\.?\d(?:.*\d)?(?: ?(?!cr\b)\w+)?|^[a-z -]+$")


def labelled(figure: Figure, written: str, label: str) -> Figure:
    """A figure with the unit and scale that its label gives, as in "Sales (EUR millions): 12"."""
    if figure.family not in ("number", "amount"):
        return figure
    prefix, _, value = figure.key.partition(":")
    scale = _SCALE_IN_LABEL.search(label)
    if scale and _PLAIN.fullmatch(value) and not _HAS_SCALE.search(written):
        times = numerals.scale_of(f"1{scale[1] or scale[2] or 'k'}")
        value = f"{(Decimal(value) * times).normalize():f}"
        figure = figure._replace(key=f"{prefix}:{value}", implies=(f"number:{value}",))
    if figure.kind == "amount" or (number := _NUMBER.search(written)) is None:
        return figure
    units = [(each.start(), each[0].removesuffix("age")) for each in _IN_LABEL.finditer(label)]
    units += [(each.start, label[each.start : each.end]) for each in currencies.named_in(label)]
    if not units:
        return figure
    both = f"{value.lstrip('-') if scale else number[0]} {min(units)[1]}"
    if (found := read(both, both, 0, 0)) is None:
        return figure
    found = found._replace(start=figure.start, end=figure.end)
    return negatives.negated(found) if value.startswith("-") else found
