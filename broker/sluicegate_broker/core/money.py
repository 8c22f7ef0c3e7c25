"""How people write amounts, and the currencies beside them."""

import re
import unicodedata
from collections.abc import Iterator

from sluicegate_notation import currencies

from .values import decimals

# Each form, with the mark that groups its thousands. "1.234" and "1,234" fit two.
_FORMS = (
    (re.compile(r"[0-9]+(?:\.[0-9]{1,4})?"), ","),
    (re.compile(r"[0-9]+,[0-9]{1,4}"), "."),
    (re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]{1,4})?"), ","),
    (re.compile(r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]{1,4})?"), "."),
    # Lakhs and crores.
    (re.compile(r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}(?:\.[0-9]{1,2})?"), ","),
)
# An apostrophe or a typesetter's space only ever groups thousands.
_GROUPING = re.compile(r"['\u2019\u00a0\u2009\u202f](?=[0-9]{3}(?![0-9]))")
_SPACED = re.compile(r"[1-9][0-9]{0,2}(?: [0-9]{3})+(?:[.,][0-9]{1,2})?")

_SCALE_WORDS = {
    10**2: "hundred hundreds",
    10**3: "thousand thousands grand tausend tsd mille mila duizend ribu \u0442\u044b\u0441",
    10**5: "lakh lakhs lac lacs \u0932\u093e\u0916",
    10**6: "million millions millionen mill\u00f3n millones milh\u00e3o milh\u00f5es milione"
    " milioni miljoen miljoner millioner milyon juta \u043c\u043b\u043d mio mln mn",
    10**7: "crore crores \u0915\u0930\u094b\u0921\u093c \u0915\u0930\u094b\u0921",
    10**9: "billion billions milliard milliards milliarde milliarden miliardo miliardi miljard"
    " bilh\u00e3o bilh\u00f5es miliar milyar \u043c\u043b\u0440\u0434 mrd mld bln bn",
    10**12: "trillion trillions billionen trn",
}
_SCALE_SIGNS = {10**3: "\u5343\ucc9c", 10**4: "\u4e07\u842c\ub9cc", 10**8: "\u5104\u4ebf\uc5b5"}
SCALES = {word: n for n, words in _SCALE_WORDS.items() for word in words.split()} | {
    sign: n for n, signs in _SCALE_SIGNS.items() for sign in signs
}
# One of the scales, in lower case. "480 grand total" has none.
SCALE = (
    rf"(?!grand total)(?:{'|'.join(sorted(' '.join(_SCALE_WORDS.values()).split(), reverse=True))})"
    rf"(?![^\W\d])|[{''.join(_SCALE_SIGNS.values())}]"
)
# "1.5 million" is not 1.5, and "480.00 CR" is a credit or crores.
SCALED = re.compile(rf"\s?(?:{SCALE}|cr\b)", re.IGNORECASE)

RAISED_DIGITS = "\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079"
# The parser writes them after a caret. Two may be cents, as in "$19^99", or else a footnote.
RAISED_CENTS = rf"[.,]?(?:\^[0-9]{{2}}(?![0-9])|[{RAISED_DIGITS}]{{2}}(?![{RAISED_DIGITS}]))"
FRACTIONS = "\u00bc-\u00be\u2150-\u215e"

# What may stand between a number and its currency: "Total (EUR): 9000", "9000,- EUR".
_GAP_BEFORE = re.compile(
    r"[)\]]?(?i: (?:total|amount|sum))?[*_]{0,2}[ \t]?[:=|]?\s{0,8}[*_]{0,2}\Z"
)
_GAP_AFTER = re.compile(
    r"(?:[,./]-{1,2})?[*_]{0,2}[ \t]{0,8}(?:\| ?|\r?\n)?(?P<bracket>[(\[])?(?P<in>in )?"
)
_NUMBER_BEFORE = re.compile(r"[0-9] ?\Z")
_NUMBER_AFTER = re.compile(r" ?[0-9]")
_LABEL = re.compile(r"\bcurrency(?: code)?[*_]{0,2} ?[:=|][*_]{0,2} ?", re.IGNORECASE)
_AMOUNT = re.compile(r"[0-9](?:.*[0-9])?")


def readings(written: str) -> tuple[str, ...]:
    """Each amount that a number could mean, as a decimal string."""
    digits = written.replace(" ", "") if _SPACED.fullmatch(written) else _GROUPING.sub("", written)
    found = (digits.replace(mark, "") for form, mark in _FORMS if form.fullmatch(digits))
    return tuple(dict.fromkeys(each.replace(",", ".") for each in found))


def likely(written: str, currency: str | None) -> list[str]:
    """Nobody writes more decimals than the currency has: "1.500" euros are never 1.50."""
    most = decimals(currency)
    return [each for each in readings(written) if len(each.partition(".")[2]) <= max(most, 2)]


def is_ambiguous(written: str) -> bool:
    """A plain space may group thousands, or stand between a quantity and a price."""
    return len(readings(written)) > 1 or " " in written


def read(written: str, currency: str | None) -> tuple[str, bool]:
    """An amount that was given as a value, and whether it could have meant another.

    A decimal string with no more decimals than its currency has means just that. Text that is no
    amount comes back as it is.
    """
    most = decimals(currency)
    if re.fullmatch(rf"[0-9]+(?:\.[0-9]{{0,{most}}})?", written):
        return written, False
    fitting = likely(written, currency)
    return (fitting[0], len(readings(written)) > 1) if fitting else (written, False)


def without_currency(token: str) -> str:
    """A currency may be written hard against its amount, as in EUR450, Rs.450 and 450kr."""
    if number := _AMOUNT.search(token):
        for start, end in ((0, number.start()), (number.end(), len(token))):
            found = currencies.spelled(token, start, end)
            is_code = token[start:end] in currencies.CODES
            if start < end and not (found and (is_code or not found.ordinary)):
                return token
    return number[0] if number else token


def _plain(text: str) -> str:
    """With wide signs and typesetters' spaces as plain ones, and nothing invisible."""
    folded = unicodedata.normalize("NFKC", text)
    return "".join(each for each in folded if unicodedata.category(each) != "Cf")


def _beside(left: str, right: str) -> Iterator[tuple[str, frozenset[str], bool]]:
    """Each currency around a number, and whether it could be a word or another number's."""
    gap = _GAP_BEFORE.search(left)
    end = gap.start() if gap else len(left)
    # Two in a row are one currency: "CAD $9000".
    while found := currencies.before(left, end):
        shared = _NUMBER_BEFORE.search(left, 0, found.start) is not None
        yield left[found.start : found.end], found.codes, found.ordinary or shared
        end = len(left[: found.start].removesuffix(" "))
    gap = _GAP_AFTER.match(right)
    start = gap.end() if gap else 0
    while found := currencies.after(right, start):
        written = right[found.start : found.end]
        # Neither "480 (EUR 440)" nor "480 (all)" gives the currency of 480.
        is_word = found.ordinary and not written.isupper()
        if gap and gap["bracket"] and (is_word or not right.startswith((")", "]"), found.end)):
            return
        # Nor does "480 in all".
        if gap and gap["in"] and is_word:
            return
        shared = _NUMBER_AFTER.match(right, found.end) is not None
        if gap and "\n" in gap[0] and (shared or found.ordinary):
            return
        yield written, found.codes, found.ordinary or shared
        start = found.end + right.startswith(" ", found.end)


def currency_at(quote: str, start: int, end: int, currency: str) -> tuple[bool, str | None]:
    """Whether the quote gives a number this currency, and else how it writes the other one."""
    found = list(_beside(_plain(quote[max(0, start - 60) : start]), _plain(quote[end : end + 60])))
    if not found:
        # A table's row, as in "Amount: 9000; Currency: EUR".
        labelled = (currencies.after(quote, label.end()) for label in _LABEL.finditer(quote))
        found = [(quote[each.start : each.end], each.codes, True) for each in labelled if each]
    own = any(currency in codes for _, codes, _ in found)
    others = (text for text, codes, weak in found if currency not in codes and not (own and weak))
    other = next(others, None)
    return own and other is None, other
