"""IBANs, and routing numbers, sort codes and account numbers that are labelled as such."""

import re
from collections.abc import Iterator
from functools import cache

from stdnum import iban, numdb
from stdnum.us import rtn

from .context import before
from .private import Private

_IBAN_START = re.compile(r"(?:(?<![A-Za-z0-9])|(?<=IBAN))([A-Za-z]{2}) ?[0-9]{2}")
_IBAN_GAP = r"(?:[ \t-]{0,2}\r?\n[ \t>]{0,8}|[.-]|[ \t]{1,3})?"
_IBAN_LABEL = re.compile(r"\biban\b[^\n0-9\0]{0,12}\Z", re.IGNORECASE)
_NOT_ALPHANUMERIC = re.compile(r"[^A-Za-z0-9]")

_NUMBER = r"(?:[ _.-]{0,2}(?:number|num|no|nr|\#))"
_LABELLED = re.compile(
    rf"""(?:\b|(?<=_)|(?-i:(?<=[a-z])(?=[A-Z])))
        (?:(?P<routing>routing(?:[ /]transit)?|aba|rtn){_NUMBER}?
        | (?P<branch>sort[ _-]?code|bsb|blz|bankleitzahl|transit(?={_NUMBER})){_NUMBER}?
        | (?:bank|checking|savings|current)[ _]?(?:account|acct){_NUMBER}?
        | (?:account|acct?|a/c){_NUMBER} | konto-?(?:nummer|nr) | kto | clabe
        | n(?:um\xe9ro|\xb0)\ de\ compte | n\xfamero\ de\ cuenta
        | (?P<bare>account|acct|a/c|konto|checking|savings))
        (?:\ \([a-z ]{{1,12}}\))?(?:\ (?:is|was|ist|lautet|est|es))?[\s.:=\#"'*|-]{{0,8}}
        (?P<value>[0-9]{{2,20}}+(?:(?:-|\ (?![0-9]++[/:%a-z]))[0-9]{{1,10}}+){{0,5}})
        (?![a-z0-9]|[.,/][0-9])""",
    re.IGNORECASE | re.VERBOSE,
)
HINTS = (
    *("acc", "a/c", "rout", "aba", "rtn", "sort", "bsb", "blz", "bankl", "transit", "konto"),
    *("kto", "clabe", "compte", "cuenta", "checking", "savings"),
)
_BANKING = re.compile(
    r"bank|routing|sort.?code|\b(?:aba|bsb|blz|wire|ach|swift|bic|transfer|deposit|payee)\b",
    re.IGNORECASE,
)
_NOT_AT_A_BANK = re.compile(
    r"\b(?:customer|client|loyalty|rewards|member|user|utility|billing|ledger|gl|aws)[ _]?\Z",
    re.IGNORECASE,
)
# On an invoice, a short "Account number" is the buyer's own, unless words say otherwise.
_TO_BE_PAID = re.compile(
    rf"{_BANKING.pattern}|konto|\b(?:our|my|new|(?:in)?to acc\w*)\b", re.IGNORECASE
)
_THE_READERS = re.compile(r"\b(?:your|ihre?|votre|su) \Z", re.IGNORECASE)
_USUAL_DIGITS = 8
_DATE = re.compile(r"(?:19|20)[0-9]{2}-[01][0-9]-[0-3][0-9]")


@cache
def _rest_of_iban(country: str) -> re.Pattern[str] | None:
    """What follows the check digits. The country fixes its length, so the next word is left."""
    structure = numdb.get("iban").info(country)[0][1].get("bban", "")
    length = sum(map(int, re.findall("[0-9]+", structure)))
    return re.compile(rf"(?:{_IBAN_GAP}[A-Za-z0-9]){{{length}}}(?![0-9])") if length else None


def find_ibans(text: str) -> Iterator[Private]:
    taken = 0
    for head in _IBAN_START.finditer(text):
        pattern = _rest_of_iban(head[1].upper())
        if head.start() < taken or not pattern or not (rest := pattern.match(text, head.end())):
            continue
        key = _NOT_ALPHANUMERIC.sub("", head[0] + rest[0]).upper()
        # One mistyped digit leaves the others as private as they were.
        mistyped = sum(map(str.isdigit, key)) > 12 and before(text, head.start(), _IBAN_LABEL)
        if mistyped or iban.is_valid(key, check_country=False):
            taken = rest.end()
            yield Private("BANK", head.start(), taken, key)


def _length(text: str, found: re.Match[str]) -> int:
    """How much of the labelled digits is the bank number: none, if they are no such thing."""
    value = found["value"]
    groups = value.split(" ")
    for count in range(len(groups), 0, -1):
        written = " ".join(groups[:count])
        digits = _NOT_ALPHANUMERIC.sub("", written)
        if found["routing"]:
            fits = rtn.is_valid(digits)
        elif found["branch"]:
            fits = len(digits) in (5, 6, 8)
        else:
            fits = 6 <= len(digits) <= 20 and (count == 1 or len(groups[count - 1]) > 1)
        if fits:
            break
    else:
        return 0
    if _DATE.match(value) or before(text, found.start(), _NOT_AT_A_BANK):
        return 0
    if found["bare"] and not _BANKING.search(text, max(0, found.start() - 120), found.end() + 120):
        return 0
    return len(written)


def _could_be_paid(text: str, found: re.Match[str]) -> bool:
    if found["routing"] or found["branch"] or before(text, found.start(), _THE_READERS):
        return False
    is_long = sum(map(str.isdigit, found["value"])) >= _USUAL_DIGITS
    return is_long or bool(_TO_BE_PAID.search(text, max(0, found.start() - 60), found.end() + 60))


def find_labelled(text: str, only_accounts: bool = False) -> Iterator[Private]:
    lower = text.lower()
    if not any(hint in lower for hint in HINTS):
        return
    for found in _LABELLED.finditer(text):
        if (length := _length(text, found)) and (not only_accounts or _could_be_paid(text, found)):
            start = found.start("value")
            key = _NOT_ALPHANUMERIC.sub("", found["value"][:length])
            yield Private("BANK", start, start + length, key)


def find_accounts(text: str) -> list[Private]:
    """The numbers of accounts, without those of their banks, in order."""
    found: list[Private] = []
    for each in sorted([*find_ibans(text), *find_labelled(text, True)], key=lambda e: e.start):
        if not found or each.start >= found[-1].end:
            found.append(each)
    return found
