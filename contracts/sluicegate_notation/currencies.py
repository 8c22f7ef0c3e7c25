"""Reads the currency that stands beside a number: a code in any case, a sign or a name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .cldr import CURRENCIES

# Everyday spellings and units of account that CLDR's currencies lack, in the form of its rows.
_COLLOQUIAL = """\
AUD;AU $;
BTC;;bitcoin|bitcoins
CAD;C$;
CHF;Fr.|SFr.;
CLF;;
CNY;\u5143;rmb|renminbi
EGP;E\u00a3;
GBP;;quid|sterling|pound sterling|pounds sterling
INR;Rs;
KRW;\uc6d0;
NPR;Rs;
RUB;;\u0440\u0443\u0431|\u0440\u0443\u0431\u043b\u0435\u0439
SGD;S$;
TRY;TL;
USD;US $;u.s. dollar|u.s. dollars|us-dollar
UYI;;
UYW;;
"""
# Codes and names that are also ordinary words, or people's names.
_WORDS = """
    all amd bam bob cop cup dop gel mad mop pen php ron rub sos top try yer
    afghan balboa bir bolivar colon c\u00f3rdoba dobra dong dram drams franco frank franke kina kip
    lari lei leona leone lev lira lire pula rand real sol soles som sterling tala won
"""
# These are far more often something else, wherever they stand.
_NEVER = frozenset(("gold", "mark", "marks", "marke", "marco", "marcos"))
_ORDINARY = frozenset(_WORDS.split())
_REACH = 40

_ENDS_PHRASE = re.compile(
    r" *(?:$|[\n,;!?|)]|\.(?!\w))| (?:for|only|each|per|in (?:total|all|cash))\b"
)
# Among other words in capitals, as in "TABLE TOP 480.00", capitals say nothing.
_NO_LABEL = r"(?!(?:TOTAL|SUBTOTAL|AMOUNT|BALANCE|SUM|DUE|PAID|PRICE|IN|OF|ONLY)\b)"
_CAPITALS_BEFORE = re.compile(rf"\b{_NO_LABEL}[A-Z]{{2,}} \Z")
_CAPITALS_AFTER = re.compile(rf"[ -]{_NO_LABEL}[A-Z]{{2,}}")
_WORD_START = re.compile(r"(?<![^\W\d])[^\W\d]|[^\w\s!-#%-~]")
_CALLED_A_CURRENCY = re.compile(r"(?:currency\W{1,4}|\()\Z", re.IGNORECASE)


class Named(NamedTuple):
    """A place where a text names a currency."""

    start: int
    end: int
    # Each that it can stand for: "$" and "francs" have many.
    codes: frozenset[str]
    # Whether it could be a word, an abbreviation or a part of an id.
    ordinary: bool


def _spellings() -> Iterator[tuple[str, str]]:
    """Each spelling with its code. One that has a capital must be written just so."""
    for row in (CURRENCIES + _COLLOQUIAL).splitlines():
        code, signs, names = row.split(";")
        yield code.lower(), code
        yield from ((name, code) for name in names.split("|") if name and name not in _NEVER)
        if "dollars" in names.split("|"):
            yield from ((each, code) for each in (f"{code[:2].lower()}$", "buck", "bucks"))
        for sign in filter(None, signs.split("|")):
            bare = sign.removesuffix(".")
            # A lone letter is a size or a tax class. Only the rand's is in wide use.
            if len(bare) == 1 and bare.isascii() and bare.isalpha() and bare != "R":
                continue
            is_short = (
                bare.isascii() and len(bare) < 3 and "$" not in bare and bare not in ("Rs", "kr")
            )
            spelled = bare if is_short or " $" in bare else bare.lower()
            yield spelled, code
            if bare[-1].isalpha() or sign != bare:
                yield f"{spelled}.", code
            # At home, "R$" and "HK$" are plain "$".
            yield from ((each, code) for each in sign if unicodedata.category(each) == "Sc")


def _index() -> tuple[dict[str, frozenset[str]], dict[str, list[int]], dict[str, list[int]]]:
    """The codes of each spelling, and the spellings' lengths by their first and last two signs."""
    codes: dict[str, set[str]] = defaultdict(set)
    by_first: dict[str, set[int]] = defaultdict(set)
    by_last: dict[str, set[int]] = defaultdict(set)
    for spelling, code in _spellings():
        codes[spelling].add(code)
        by_first[spelling[:2].casefold()].add(len(spelling))
        by_last[spelling[-2:].casefold()].add(len(spelling))
    return (
        {spelling: frozenset(each) for spelling, each in codes.items()},
        {first: sorted(lengths, reverse=True) for first, lengths in by_first.items()},
        {last: sorted(lengths, reverse=True) for last, lengths in by_last.items()},
    )


_CODES_OF, _BY_FIRST, _BY_LAST = _index()
CODES = frozenset[str]().union(*_CODES_OF.values())


def _is_letter(character: str) -> bool:
    """Of a script that puts spaces between its words."""
    return character.isalpha() and character < "\u0e00"


def spelled(text: str, start: int, end: int) -> Named | None:
    """The currency, if just this stretch spells one and is no part of a longer word."""
    written = text[start:end]
    codes = _CODES_OF.get(written) or _CODES_OF.get(written.lower())
    if codes is None:
        return None
    if (start and _is_letter(text[start - 1]) and _is_letter(written[0])) or (
        _is_letter(text[end : end + 1]) and _is_letter(written[-1])
    ):
        return None
    is_short = written.lower() not in _CODES_OF and "$" not in written
    return Named(start, end, codes, is_short or written.lower() in _ORDINARY)


def _lengths(index: dict[str, list[int]], two: str, one: str) -> list[int]:
    """Of the spellings with these two characters at their edge, and then of the one alone."""
    return index.get(two.casefold(), []) + index.get(one.casefold(), [])


def before(text: str, end: int, floor: int = 0) -> Named | None:
    """The currency that ends here, before a number."""
    for length in _lengths(_BY_LAST, text[max(0, end - 2) : end], text[end - 1 : end]):
        if end - length >= floor and (found := spelled(text, end - length, end)):
            written = text[found.start : end]
            if not found.ordinary or not written.isupper():
                # "We won 480" is no amount in won, but "Rp 480" is one in rupiah.
                return None if written.lower() in _ORDINARY else found
            shouted = _CAPITALS_BEFORE.search(text, max(0, found.start - _REACH), found.start)
            return None if shouted else found
    return None


def after(text: str, start: int) -> Named | None:
    """The currency that starts here, after a number."""
    for length in _lengths(_BY_FIRST, text[start : start + 2], text[start : start + 1]):
        # After an amount, a full stop ends the sentence.
        if start + length > len(text) or text[start + length - 1] == ".":
            continue
        if found := spelled(text, start, start + length):
            # "9000 won." is an amount in won, but "480 won't do" and "480 all in" are not.
            if not found.ordinary or _ENDS_PHRASE.match(text, found.end):
                return found
            is_code = length == 3 and text[start : found.end].isupper()
            return found if is_code and not _CAPITALS_AFTER.match(text, found.end) else None
    return None


def named_in(text: str) -> Iterator[Named]:
    """Each currency that a text names beyond doubt, with or without a number."""
    done = 0
    for word in _WORD_START.finditer(text):
        if (at := word.start()) >= done and (found := after(text, at)):
            is_code = text[at : found.end] in CODES
            if not found.ordinary or (
                is_code and _CALLED_A_CURRENCY.search(text, max(0, at - _REACH), at)
            ):
                done = found.end
                yield found
