"""Reads what an invoice comes to. A label proposes the total, and arithmetic must confirm it."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from sluicegate_notation.currencies import CODES

from .amounts import value


class Unsure(Exception):
    """Its text tells the user why nothing is proposed."""


# `part` is a subtotal, and `total` may be one. `gross` says that it is what must be paid.
Kind = Literal["item", "tax", "part", "total", "gross"]


class Entry(NamedTuple):
    """A label with its amount, which is negative for a deduction."""

    label: str
    amount: Decimal
    kind: Kind
    line: str


_SIGN = rf"(?:[A-Z]{{0,2}}[$\u20ac\u00a3\u00a5\u20b9]|Fr\.|Euro|{'|'.join(sorted(CODES))})"
_MINUS = r"[-\u2212\u2013]"
_WHOLE = r"(?<![\d.,'\u2019])(?:\d{1,3}(?:[.,'\u2019 \u00a0\u202f]\d{3}){1,4}|\d{1,14})"
_FIGURE = re.compile(rf"{_WHOLE}[.,]\d\d(?![.,]?\d| ?%)")
_LAST_AMOUNT = re.compile(
    rf"(?<!\w)(?P<minus>{_MINUS}|\()?(?P<sign>{_SIGN} ?)?(?P<inner>{_MINUS})?"
    rf"(?P<figure>{_WHOLE}(?P<cents>[.,]\d\d)?)(?P<round>[.,]{_MINUS}{{1,2}})?"
    rf"(?P<unit> ?{_SIGN})?(?P<credit>{_MINUS}|\)| ?CR)?$"
)
_LONGEST_AMOUNT = 40
_WORD = re.compile(r"[^\W\d]{3}")
_SUM = """order total totals totale totaal sum amount balance value price summe gesamt gesamtsumme
    gesamtbetrag gesamtpreis betrag montant importe bedrag"""
_DUE = "due payable pay owing zahlbetrag zahlen zahlender zahlungsbetrag payer pagar betalen"
_GROSS = """grand gross invoice final rechnungsbetrag rechnungssumme rechnungstotal endbetrag
    endsumme brutto bruttobetrag bruttosumme ttc"""
_PART = """sub subtotal net goods items page carried brought forward ex excl excluding before
    without taxable netto nettobetrag nettosumme zwischensumme zwischentotal warenwert positionen
    übertrag exkl ohne ht sous base imponible imponibile subtotaal"""
_TAX = "vat tax taxes gst hst mwst ust umsatzsteuer mehrwertsteuer steuer tva iva btw"
_INCLUDED = "inc incl including included includes with which inkl inklusive enthalten davon dont"
MONTHS = (
    "january|february|march|april|may|june|july|august|september|october|november|december"
    "|jan|feb|mar|apr|jun|jul|aug|sep|oct|nov|dec|januar|februar|märz|mai|juni|juli|oktober|dezember"
)
_FILLERS = f"in of the this for to be by on now please zu bis à a te {MONTHS.replace('|', ' ')}"
_WORDS = {
    word: name
    for name, words in {
        "sum": _SUM,
        "due": _DUE,
        "gross": _GROSS,
        "part": _PART,
        "tax": _TAX,
        "included": _INCLUDED,
        "filler": _FILLERS,
    }.items()
    for word in words.split()
}
_DESCRIBES = re.compile(
    r"(?i)descri|details|service|product|bezeichnung|beschreibung|leistung|désignation"
)
_DEDUCTS = re.compile(r"(?i)\b(?:discount|less|rebate|rabatt|nachlass|abz\w*|remise)\b")
# Some countries have a company state its share capital.
_CAPITAL = re.compile(r"(?i)[ck]apital")
_SETTLED = re.compile(
    r"(?i)(?<!be )(?<!if )(?<!not )\bpaid\b|\b(?:deposit|advance|prepa\w+|payments|received|arrears"
    r"|retention|previous|balance \w+ forward|overdue|past due|anzahlung\w*|abschlag\w*|gezahlt"
    r"|vorauszahlung|bezahlt|erhalten|guthaben|mahngebühr\w*|acompte)\b"
)


def _cells(line: str) -> list[tuple[str, str]]:
    """Each header with its value, as the parser writes a row. The header may be empty."""
    parts = (each.strip(" *#").rpartition(": ") for each in re.split(r"; | ?\| ?|\t", line))
    return [(header.strip(" *:"), text.strip(" *")) for header, _, text in parts if text]


def _classes(label: str) -> set[str]:
    words = re.findall(r"[^\W\d]+", re.sub(rf"(?<!\w){_SIGN}(?!\w)", "", label).casefold())
    return {_WORDS.get(word, "other") for word in words} - {"filler"}


def _kind(label: str) -> Kind:
    """Only a label with no other word is a sum, so "Total station hire" is an item."""
    classes = _classes(label)
    if "other" in classes or not classes:
        return "tax" if "tax" in classes else "item"
    if "part" in classes and ("due" not in classes or "tax" in classes):
        return "part"
    if "tax" in classes:
        return "gross" if "included" in classes and classes - {"tax", "included"} else "tax"
    return "gross" if classes & {"due", "gross"} else "total"


def _amount(text: str) -> tuple[str, Decimal] | None:
    """The words before the amount that ends the text, and that amount."""
    found = _LAST_AMOUNT.search(text, max(0, len(text) - _LONGEST_AMOUNT))
    if not found or not any(found.group("cents", "round", "sign", "unit")):
        return None
    sign = -1 if any(found.group("minus", "inner", "credit")) else 1
    return text[: found.start()].strip(" .:"), sign * value(found["figure"])


def _entries(line: str) -> Iterator[Entry]:
    """A table's row gives one, for its last amount. Sums that stand side by side give one each."""
    priced, texts = [], []
    for header, text in (cells := _cells(line)):
        # In "Item: Hose, 2 at 4.50; Amount: 9.00" the first figure is part of a description.
        if (found := _amount(text)) and not (header and cells[1:] and _WORD.search(found[0])):
            priced.append((f"{header} {found[0]}".strip(), found[1]))
        elif _WORD.search(text):
            is_label = _DESCRIBES.search(header) or (not header and _kind(text) != "item")
            texts.append((bool(is_label), len(text), text))
    named, _, description = max(texts, default=(False, 0, ""))
    if description and (named or all(_kind(label) != "gross" for label, _ in priced)):
        untaxed = [each for each in priced if _kind(each[0]) != "tax"] or priced
        priced = [(description, amount) for _, amount in untaxed[-1:]]
    for label, amount in priced:
        deducts = not description and _DEDUCTS.match(label)
        yield Entry(label, -abs(amount) if deducts else amount, _kind(label), line)


def _adding_up(entries: Sequence[Entry], total: Decimal) -> list[Entry]:
    """The first entries, without subtotals, if they come to the total. Included tax may follow."""
    # A subtotal under an unknown label shows only by repeating the sum so far.
    for skips_repeats in (False, True):
        rows, running = [], Decimal(0)
        for each in (each for each in entries if each.kind in ("item", "tax") and each.amount):
            if running == total and each.kind == "tax":
                break
            if not (skips_repeats and each.amount == running):
                rows.append(each)
                running += each.amount
        if running == total:
            return rows
    return []


def _is_confirmed(before: Sequence[Entry], total: Decimal) -> bool:
    """Whether the last subtotals, with what follows one of them, come to the total."""
    parts = [at for at, each in enumerate(before) if each.kind in ("part", "total")][-3:]
    starts = ([before[at]._replace(kind="item"), *before[at + 1 :]] for at in parts)
    return not before or any(_adding_up(each, total) for each in starts)


def _is_contradicted(
    before: Sequence[Entry], total: Entry, after: Sequence[Entry], lines: Sequence[str]
) -> bool:
    """Whether a figure suggests that more, or less, is to be paid."""
    others = [each for each in (*before, *after) if each.amount != total.amount]
    if any(each.kind == "gross" for each in others):
        return True
    if any(each.amount < 0 for each in before):
        lines = lines[lines.index(total.line) :]
    figures = (e for line in lines if not _CAPITAL.search(line) for e in _FIGURE.findall(line))
    if any(value(each) > total.amount for each in figures):
        return True
    stated = {each.amount for each in others}
    further = {each.amount for each in after if each.kind == "item" and each.amount}
    added_tax = (
        each.amount and "included" not in _classes(each.label)
        for each in after
        if each.kind == "tax" and total.amount - each.amount not in stated
    )
    return any(each < 0 or total.amount - each in further for each in further) or (
        any(added_tax) and all(each.kind != "tax" for each in before)
    )


def total_and_rows(lines: Sequence[str]) -> tuple[Entry, list[Entry]]:
    """The rows are empty unless they add up with no deduction. Raises Unsure."""
    entries = [each for line in lines for each in _entries(line)]
    totals = [each for each in entries if each.kind in ("total", "gross")]
    if not totals or totals[-1].amount <= 0:
        raise Unsure("No total to pay was found in the invoice.")
    amount = totals[-1].amount
    if any(_SETTLED.search(line) and any(map(value, _FIGURE.findall(line))) for line in lines):
        raise Unsure("The invoice speaks of an earlier payment or balance.")
    # The total may also stand in the heading and on a payment slip.
    for at in [at for at, e in enumerate(entries) if e in totals[-9:] and e.amount == amount]:
        before = [e for e in entries[:at] if (e.kind, e.amount) != ("gross", amount)]
        rows = _adding_up(before, amount)
        if rows or (_is_confirmed(before, amount) and (before or entries[at] is totals[-1])):
            if _is_contradicted(before, entries[at], entries[at + 1 :], lines):
                raise Unsure("The invoice has more than one figure that could be its total.")
            return entries[at], [] if any(each.amount < 0 for each in rows) else rows
    raise Unsure("The invoice's figures, as they were read, do not add up to its total.")
