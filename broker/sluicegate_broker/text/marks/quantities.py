"""Reads a number with its unit: an amount, percentage, duration or measure."""

import re
from decimal import Decimal

from sluicegate_notation import currencies

from ...core import money
from ...core.values import decimals
from . import negatives, numerals, rates
from .figure import Figure
from .words import spellings

# "$" until the regions say whose dollar it is.
DOLLAR = "$"
# What "\u00a3", "\u00a5", "Rs" and "francs" mean, if nothing says otherwise.
_USUAL = ("GBP", "JPY", "INR", "CHF")
_DECIMAL_POINT = frozenset((DOLLAR, "USD", "GBP", "CAD", "AUD", "NZD", "INR", "BTC"))
_WORKDAYS = (
    *("weekday", "weekdays", "werktag", "werktage", "werktagen", "arbeitstag", "arbeitstage"),
    *("arbeitstagen", "werkdag", "werkdagen", "\u55b6\u696d\u65e5", "\u4e2a\u5de5\u4f5c\u65e5"),
)
BUSINESS = "business|working|work|banking|bank|trading"
_BUSINESS_AFTER = r"ouvr(?:\u00e9|able)s?|h\u00e1bil(?:es)?|laborables?|lavorativi|\u00fateis"
_SPAN_NAMES = {
    ("s", 1): "second seconds sec secs",
    ("s", 60): "minute minutes min mins minuten minutos",
    ("s", 3_600): "hour hours hr hrs h stunde stunden heure heures hora horas",
    ("s", 86_400): "day days tag tage tagen jour jours d\u00eda d\u00edas dias giorni dagen"
    f" \u65e5\u9593 \u65e5 \u5929 {' '.join(_WORKDAYS)}",
    ("s", 604_800): "week weeks woche wochen semaine semaines semana semanas",
    ("m", 1): "month months monat monate monaten mois mes meses",
    ("m", 12): "year years yr yrs jahr jahre jahren ans a\u00f1o a\u00f1os",
}
_SPANS = {name: span for span, names in _SPAN_NAMES.items() for name in names.split()}
_MEASURE_NAMES = """
    kg kilo kilos kilogram kilograms
    g gram grams
    mg
    lb lbs
    km kilometre kilometres kilometer kilometers
    mile miles
    cm
    mm
    inch inches
    ml
    litre litres liter liters
    mb
    gb
    tb
"""
_MEASURES = spellings(_MEASURE_NAMES)


def _any(names: dict[str, str] | dict[str, tuple[str, int]]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))


_END = r"(?![a-z\u00df-\u00ff])"
PERCENT = r"%|per ?cent|pct|prozent|pour cent|por ciento"
# What may stand between a number and its currency, as in "$ (75.00)" and "189,00- EUR".
_GAP_BEFORE = re.compile(r" ?(?:[\[(]|- ?)?\Z")
_GAP_AFTER = re.compile(
    r"[\])]?(?:[,./]-{1,2}|(?P<minus>-)(?= |[^\w\s]))?(?: de | d'|(?<=mio|mrd|tsd|mln)\. |[ \n-])?"
)
_NEXT_NUMBER = re.compile(r" ?\d")
_RANGE = re.compile(r" ?- ?| (?:to|bis|\u00e0) ")
_AND = re.compile(r" ?- ?| (?:to|and|or) ")
# After a sum these are scales, but "5 m" alone is a length. Some have several meanings.
_SHORT_SCALE = re.compile(r" ?(?:(k|m|mm|b|tn|cr)|l|t|mil|mill|bil|arab|kharab)(?![\w'/&-])")
_SCALE_OUTSIDE = re.compile(rf"\) ({money.SCALE})")
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mm": 10**6, "b": 10**9, "tn": 10**12, "cr": 10**7}
_UNIT = re.compile(
    rf"\]?(?:,-)?[ \n-]?(?:(?P<percent>{PERCENT})|(?P<cents>cents?|\u00a2|pence)"
    rf"|(?P<measure>{_any(_MEASURES)})"
    rf"|(?:(?P<basis>{BUSINESS}|calendar)[ \n-]?"
    r"|(?:paid|unpaid|full|sick|vacation|consecutive|more|extra|additional) ){0,3}"
    rf"(?P<span>{_any(_SPANS)})(?P<worked> (?:{_BUSINESS_AFTER}))?){_END}"
)
# "$5b" and "$5O" are not $5. Nor is $5 with raised cents, or with a third after it.
_TAIL = re.compile(rf"(?<=\d)(?:[a-z]{{1,20}}|{money.RAISED_CENTS}|[{money.FRACTIONS}])")
_AND_CENTS = re.compile(r" and ([a-z -]{3,14}|\d\d?) (?:cents?|pence)\b")


def _in_marks(found: currencies.Named | None) -> currencies.Named | None:
    """In running text, a sign of two letters is mostly something else: "Le 12 mars", "VT 05401"."""
    return None if found and found.ordinary and found.end - found.start < 3 else found


def _before(text: str, at: int, floor: int) -> list[currencies.Named]:
    """The currency before a number, nearest first. It may have two parts: "CAD $500"."""
    gap = _GAP_BEFORE.search(text, max(floor, at - 3), at)
    first = _in_marks(currencies.before(text, gap.start() if gap else at, floor))
    # "Dollars (500)" says a number again, and "USD - 500" has a dash.
    if first is None or (gap and gap[0] in (" (", " - ") and text[first.start :][:4].isalpha()):
        return []
    end = first.start - (text[first.start - 1 : first.start] == " ")
    second = _in_marks(currencies.before(text, end, floor))
    return [first, second] if second and second.codes < first.codes else [first]


def _next_number(text: str, lower: str, joint: re.Match[str] | None) -> tuple[int, int] | None:
    """The number after a dash or a "to", past a currency of its own."""
    if joint is None:
        return None
    own = currencies.after(text, joint.end())
    start = own.end + lower.startswith(" ", own.end) if own else joint.end()
    end = numerals.end_of(lower, start)
    return (start, end) if end else None


def _shared_scale(first: str, last: str) -> Decimal:
    """In "5 to 10 lakh" the scale is that of both numbers, but not in "500 to 1 million"."""
    scale = numerals.scale_of(last)
    low, high = numerals.value(first, True), numerals.value(last, True)
    return scale if low and high and low * scale < high else Decimal(1)


def _after(text: str, end: int) -> currencies.Named | None:
    gap = _GAP_AFTER.match(text, end)
    found = _in_marks(currencies.after(text, gap.end() if gap else end))
    return None if found is None or _NEXT_NUMBER.match(text, found.end) else found


def read(text: str, lower: str, at: int, floor: int) -> Figure | None:
    """The quantity whose number starts at `at`. A number with no unit is of the kind `number`."""
    end = numerals.end_of(lower, at)
    if end is None:
        return None
    numbers = [lower[at:end]]
    named = _before(text, at, floor)
    if following := _next_number(text, lower, _AND.match(lower, end)):
        scale = _shared_scale(numbers[0], lower[slice(*following)])
        if scale > 1:
            numbers = [numerals.key(numbers[0], False, scale)]
    dash = _RANGE.match(lower, end)
    if dash and (last := _next_number(text, lower, dash)):
        has_own = last[0] > dash.end()
        has_unit = _UNIT.match(lower, last[1]) or _after(text, last[1])
        ranged = not (has_own and "-" not in dash[0]) and (
            has_unit or (named and " " not in dash[0])
        )
        # "From 5 to 10%" and "in 1970 to 55%" tell of a change.
        is_change = lower.endswith("from ", 0, at)
        if ranged and not is_change and _rises(numbers[0], lower[slice(*last)]):
            numbers.append(lower[slice(*last)])
            end = last[1]
    unit = _UNIT.match(lower, end)
    if named or (unit is None and _after(text, end)):
        return _amount(text, lower, (at, end), floor, numbers, named)
    sign, start = ("-", at - 1) if _has_minus(lower, at, floor) else ("", at)
    if unit is None:
        # "Order 4417" is "order #4417".
        ids = (f"id:{numbers[0]}",) if len(numbers[0]) > 3 and numbers[0].isdigit() else ()
        return Figure("number", start, end, f"number:{sign}{_key(numbers)}", ids)
    return _measured(lower, start, unit, numbers, sign)


def _has_minus(lower: str, at: int, floor: int) -> bool:
    return at > floor and lower[at - 1] == "-" and lower[max(0, at - 2) : at - 1] in " (\n|:="


def _rises(first: str, last: str) -> bool:
    return (numerals.value(first, True) or 0) < (numerals.value(last, True) or 0)


def _key(numbers: list[str], dot_groups: bool | None = None, times: Decimal | int = 1) -> str:
    return "..".join(numerals.key(number, dot_groups, times) for number in numbers)


def _currency(*named: currencies.Named) -> str:
    """ "$500 CAD" is one currency, and "EUR 500 USD" is none that a statement would state."""
    codes = frozenset.intersection(*(each.codes for each in named))
    if not codes:
        return "+".join(map(_currency, named))
    if len(codes) > 1 and "USD" in codes:
        return DOLLAR
    return next((code for code in _USUAL if code in codes), "/".join(sorted(codes)))


def _short_scale(text: str, end: int, written: str, code: str) -> tuple[int, str, int]:
    """The scale of a sum such as "$5 M", or else its letters if they leave it open, and its end."""
    found = _SHORT_SCALE.match(text[end : end + 9].lower())
    if found is None or not written[-1].isdigit():
        return 1, "", end
    scale, letters = _SHORT_SCALES.get(found[1], 1), found[0].strip()
    if letters == "cr":
        # In rupees, "5 cr" is crores, "1,200.00 Cr" a credit, and "2.50 Cr" either.
        if code not in ("INR", "PKR", "NPR", "BDT") or ("," in written and "." in written):
            return 1, "", end
        cased = text[end : end + found.end()].strip()
        if "," in written or cased == "CR" or (cased == "Cr" and written[-3:-2] == "."):
            scale = 1
    return scale, letters * (scale == 1), end + found.end()


def _amount(
    text: str,
    lower: str,
    number: tuple[int, int],
    floor: int,
    numbers: list[str],
    before: list[currencies.Named],
) -> Figure:
    at, end = number
    start = before[-1].start if before else at
    negative = bool(before) and lower[before[0].end : at] in ("-", " -", "- ")
    times, tail = 1, ""
    if before:
        times, tail, end = _short_scale(text, end, numbers[-1], _currency(*before))
        # "$(3.2) million" has its scale outside the brackets.
        if lower[at - 1] == "(" and (scale := _SCALE_OUTSIDE.match(lower, end)):
            negative, times, end = True, money.SCALES[scale[1]], scale.end()
    after = None if before and _UNIT.match(lower, end) else _after(text, end)
    # Brackets that part a number from its currency are no aside.
    if at > floor and lower[at - 1] == "(" and lower.startswith(")", end):
        negative, start, end = True, min(start, at - 1), end + 1
    if after:
        gap = _GAP_AFTER.match(lower, end)
        negative, end = negative or bool(gap and gap["minus"]), after.end
    if _has_minus(lower, start, floor):
        negative, start = True, start - 1
    code = _currency(*before, after) if after else _currency(*before)
    key = _key(numbers, code not in _DECIMAL_POINT and decimals(code) < 3, times) + tail
    if glued := _TAIL.match(lower, end):
        key, end = (key, end) if glued[0] in ("cr", "dr") else (key + glued[0], glued.end())
    cents = _AND_CENTS.match(lower, end)
    if cents and key.isdigit() and (part := numerals.value(cents[1])) is not None:
        key, end = f"{(Decimal(key) + part / 100).normalize():f}", cents.end()
    per = rates.after(lower, end)
    figure = Figure("amount", start, end, f"amount:{key}", (f"number:{key}",), code, per)
    return negatives.negated(figure) if negative else figure


def _measured(lower: str, start: int, unit: re.Match[str], numbers: list[str], sign: str) -> Figure:
    end = unit.end()
    bare = f"number:{sign}{_key(numbers)}"
    per = rates.after(lower, end)
    if unit["percent"]:
        key = f"percentage:{sign}{_key(numbers, False)}"
        return Figure("percentage", start, end, key, (bare,), basis=per)
    if unit["cents"]:
        key = f"amount:{sign}{_key(numbers, False, Decimal('0.01'))}"
        return Figure("amount", start, end, key, (), "GBP" * (unit["cents"] == "pence"), per)
    if unit["measure"]:
        measure = _MEASURES[unit["measure"]]
        return Figure("number", start, end, bare + measure, (bare,), measure)
    scale, times = _SPANS[unit["span"]]
    key = f"duration:{_key(numbers, False, times)}{scale}"
    # What takes 3 to 5 days is done within 5.
    longest = f"duration:{_key(numbers[-1:], False, times)}{scale}"
    days = {None: "", "calendar": "calendar"}.get(unit["basis"], "business")
    if unit["worked"] or unit["span"] in _WORKDAYS:
        days = "business"
    return Figure("duration", start, end, key, (bare, longest), days, per)


def currencies_in(text: str) -> set[str]:
    return set(map(_currency, currencies.named_in(text)))
