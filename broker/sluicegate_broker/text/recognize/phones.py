"""Phone numbers. The numbering plans say what can be one; the way it is written says if it is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import phonenumbers
from phonenumbers import Leniency, PhoneNumber, PhoneNumberFormat, ValidationResult

from .context import before, continues_a_code, named_otherwise, runs_into_a_code
from .private import Private

KNOWN_REGIONS: frozenset[str] = frozenset(phonenumbers.SUPPORTED_REGIONS)

_MAX_CHARS = 32
# A shorter stretch is more likely a part of something than a whole number.
_WHOLE_CHARS = 10
_GAP = r"(?:\) ?[./-]? ?| ?[./-]? ?\(| ?[./-] ?| {1,2}|[ -]?\r?\n)"
_PLUS = r"(?:\(?\+ ?|%2[Bb])"
_INTERNATIONAL = rf"{_PLUS}[0-9]++(?:{_GAP}[0-9]++){{0,7}}+"
# Only a prefix or a last extension is one digit on its own.
_NATIONAL = (
    rf"\(?[0-9]++(?:{_GAP}[0-9](?![0-9])){{0,2}}+(?:{_GAP}[0-9]{{2,}}+){{0,6}}+(?:-[0-9](?![0-9]))?"
)
_DIGITS = rf"(?=(?:{_PLUS}|\()?[0-9](?:{_GAP}?[0-9]){{6}})(?=({_INTERNATIONAL}|{_NATIONAL}))"
# Looks ahead only, so that a number is found in the middle of a row of figures.
_CANDIDATE = re.compile(
    r"(?=[0-9(+%])(?<![0-9+])(?<![0-9][.)(-])"
    rf"(?:(?<![0-9]/)|(?=\+|\(?[0-9]{{3}}[) .-]{{1,2}}[0-9]{{3}}[ .-][0-9]{{4}})){_DIGITS}"
)
_CLEAR_START = re.compile(r"[+%]|(?:1-|\()?[0-9]{3,}+[^0-9]{1,2}[0-9]{3}|(?<=\n)[^\n]{9}")
# Where a number may end: not within a group, and not before a dash or dot that leads to more.
_END = re.compile(r"[0-9](?![0-9]|\)[ -]?[0-9]|[.:-][0-9]|,[0-9]{2}(?![0-9,])|%(?![0-9A-F]{2}))")
_EXTENSION = r"[ ,;_./-]{0,2}(?:extension|extn?|ex|x|poste|dw|p|\#)[ .:=-]{0,2}[0-9]{1,8}(?![0-9])"
_IS_EXTENDED = re.compile(_EXTENSION, re.IGNORECASE)
# What else may hang on a number that is clearly one: "-office", or the next cell of a CSV row.
_APPENDED = re.compile(r"[-_]?(?![a-f]+\b)[A-Za-z][a-z]{2,}\b|or[0-9(+]|,[0-9]")
_PREPENDED = re.compile(r"\b(?:home|work|office|desk|direct|main)-\Z", re.IGNORECASE)
_GROUP_END = re.compile(r"[0-9](?![0-9])")
# The next number of a list, which may stand hard against the last.
_NEXT = re.compile(
    rf"(?:{_EXTENSION})?(?P<joint>,? (?:or|oder|ou|o|and|und|et|y|&) |or| ?[/,;|._\\-]? ?)",
    re.IGNORECASE,
)
_FOLLOWING = re.compile(rf"(?!\((?![^)]{{1,6}}\))){_DIGITS}")
_ANOTHER = re.compile(rf"(?: ?/ ?| ?(?=\()){_DIGITS}")
_ALTERNATIVE = re.compile(r",? (?:or|oder|ou|o) | ?/ ?")
# "415-555-2671/555-2672" leaves out what the two share.
_LOCAL = re.compile(r"[0-9]{3,4}[ .-]?[0-9]{4}(?![0-9]|[.-][0-9])")
_DIGIT = re.compile(r"[0-9]")
_NOT_DIGIT = re.compile(r"[^0-9]")
_LABEL = re.compile(
    r"""(?:(?:phone|\btel(?:[e\xe9]fon[eo]?)?|\bt\xe9l|\bmob(?:ile?)?|\bcell|\bfax|\bcall|\bring
        |\bdial|\btext|\bsms|whatsapp|hotline|helpline|landline|\bhandy|rufnummer|m[\xf3o]vil
        |portable|\breach|\b(?:my|his|her|our)(?:\ new)?\ number)(?:s|ed|er|ing|nummer)?(?![a-z])
        |\u96fb\u8a71|\u7535\u8bdd|\u624b\u673a|\u643a\u5e2f|\b(?:ph|[tmpf])\ ?[:.])
        (?:[^0-9\n;]{0,24}\n?|[^0-9\n;]{0,8};\ )\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_MONEY_BEFORE = re.compile(r"(?:[$\u20ac\xa3\xa5#]|\b(?:USD|EUR|GBP|CHF)) ?\Z")
_MONEY_AFTER = re.compile(r" ?(?:[\u20ac\xa3]|USD|EUR|GBP|CHF|kr\b)")
_OTHER_FIGURE = re.compile(
    r"""(?:(?:19|20)[0-9]{2}([./-])[01]?[0-9]\1[0-3]?[0-9]           # dates
        | [0-3]?[0-9]([./-])[0-3]?[0-9]\2(?:19|20)?[0-9]{2})(?![./-]?[0-9])
      | [0-2]?[0-9]\.[0-5][05]\ ?-\ ?[0-2]?[0-9]\.[0-5][05]           # opening hours
      | (?:[0-2][0-9][0-5][05]\ ?-\ ?[0-2][0-9][0-5][05][ /]*)+$
      | [01]?[0-9]/(?:20)?[0-9]{2}(?![0-9])\ ?-                       # months
      | \+?[0-9]+\.[0-9]+(?:\s|$)                                     # decimals
      | [0-9]{1,3}(?:\.[0-9]{1,3}){3}$ | [1-9][0-9]{0,2}(?:\.[0-9]{3})+$  # IPv4, thousands
    """,
    re.VERBOSE,
)
# ZIP codes, social security numbers, tracking numbers and versions.
_OTHER_CODE = re.compile(r"\d{5}-\d{4}|\d{3}-\d\d-\d{4}|\d{4}[ -]\d{4}[ -]\d{4}|0\..*")
_FEW_GROUPS = re.compile(r"\(?[0-9]++(?:[^0-9]++[0-9]{2,}+){1,4}")
_DIGITS_BEFORE = re.compile(r"[0-9]{3} \Z")
_DIGITS_AFTER = re.compile(r" (?:[1-9][0-9]{2,3}|0[0-9]{3}(?= [0-9]{4})) [0-9]")


@dataclass
class _Allowance:
    """How often the library may still be asked about one text. Each time is dear."""

    readings: int


def _possible(written: str, region: str | None) -> PhoneNumber | None:
    try:
        number = phonenumbers.parse(written, region)
    except phonenumbers.NumberParseException:
        return None
    whole = phonenumbers.is_possible_number_with_reason(number) == ValidationResult.IS_POSSIBLE
    return number if whole else None


@cache
def _plan(region: str) -> re.Pattern[str]:
    """The digits that could be a number there. Far cheaper than asking the library each time."""
    plan = phonenumbers.PhoneMetadata.metadata_for_region(region)
    if plan is None or plan.general_desc is None or plan.national_prefix_transform_rule:
        return re.compile("[0-9]+")
    required = plan.number_format and all(
        "0" in (form.national_prefix_formatting_rule or "")
        and not form.national_prefix_optional_when_formatting
        for form in plan.number_format
    )
    prefix = f"(?:{plan.national_prefix_for_parsing or ''}){'' if required else '?'}"
    return re.compile(f"{prefix}(?:{plan.general_desc.national_number_pattern})")


def _as_dialled(written: str, region: str, leniency: int) -> PhoneNumber | None:
    for found in phonenumbers.PhoneNumberMatcher(written, region, leniency, max_tries=1):
        if found.raw_string == written:
            return found.number
    return None


def _readings(written: str, regions: Sequence[str], labelled: bool) -> Iterator[PhoneNumber | None]:
    digits = _NOT_DIGIT.sub("", written)
    grouped = written != digits
    if "+" in written:
        yield _possible(written, None)
    elif digits.startswith("00"):
        if labelled:
            yield _possible(f"+{digits[2:]}", None)
        elif grouped and len(digits) > 10:
            yield _as_dialled(f"+{written[2:]}", "ZZ", Leniency.STRICT_GROUPING)
    elif labelled:
        yield from (_possible(written, region) for region in regions)
    elif 8 <= len(digits) <= 13 and not _OTHER_CODE.fullmatch(written):
        # A trunk prefix is a sign in itself, and people group what follows as they like.
        trunk = digits.startswith("0")
        if trunk and len(digits) in ((9, 10, 11, 12, 13) if grouped else (10, 11)):
            leniency = Leniency.VALID
        elif grouped and _FEW_GROUPS.fullmatch(written):
            leniency = Leniency.STRICT_GROUPING
        else:
            return
        for region in regions:
            if _plan(region).fullmatch(digits):
                yield _as_dialled(written, region, leniency)


def _has_twin(text: str, start: int, end: int) -> bool:
    """Whether a number that is grouped just like this one comes next."""
    last = 2 * end - start + 1
    one, other = (_DIGIT.sub("0", each) for each in (text[start:end], text[end + 1 : last]))
    is_grouped = not one.isdigit() and len(one) > _WHOLE_CHARS
    return is_grouped and one == other and not _DIGIT.match(text, last)


def _ends(text: str, candidate: re.Match[str], announced: bool) -> Iterator[tuple[int, bool]]:
    """Each place where the number could end, and whether it ends cleanly there."""
    start = candidate.start()
    for found in _GROUP_END.finditer(text, start + 6, candidate.end(1) + 1):
        if (end := found.end()) > candidate.end(1) or _MONEY_AFTER.match(text, end):
            continue
        if _IS_EXTENDED.match(text, end) or (
            _END.match(text, end - 1) and not runs_into_a_code(text, end)
        ):
            yield end, True
        elif _has_twin(text, start, end) or (
            not text[start:end].isdigit() and (announced or _APPENDED.match(text, end))
        ):
            yield end, False


def _number(
    text: str,
    candidate: re.Match[str],
    regions: Sequence[str],
    taken: int,
    allowance: _Allowance,
    listed: bool | None = None,
) -> Private | None:
    """The longest valid number that starts here, or else the shortest possible one.

    For the next number of a list, `listed` says whether the list's label holds for it.
    """
    start, sign = candidate.start(), candidate[1].lstrip("(")[0]
    international = sign in "+%"
    own_label = before(text, start, _LABEL)
    labelled = own_label or bool(listed)
    is_apart = labelled or listed is not None or sign == "%" or before(text, start, _PREPENDED)
    if not is_apart and continues_a_code(text, start):
        return None
    best: tuple[int, PhoneNumber] | None = None
    for end, is_clean in _ends(text, candidate, international or labelled):
        written = " ".join(text[start:end].upper().replace("%2B", "+").split())
        if len(written) > _MAX_CHARS or (best and "\n" in text[best[0] : end]):
            break
        has_twin = _has_twin(text, start, end)
        if not (is_clean or has_twin) and (best or len(written) < _WHOLE_CHARS):
            continue
        # Without a sign, a stretch of a longer row of groups is part of some other number.
        if _OTHER_FIGURE.match(written) or (
            not (international or labelled or has_twin)
            and written.replace(" ", "").isdigit()
            and (
                _DIGITS_BEFORE.search(text, max(taken, start - 4), start)
                or _DIGITS_AFTER.match(text, end)
            )
        ):
            continue
        is_valid = False
        for number in _readings(written, regions, labelled):
            allowance.readings -= 1
            if number is None:
                continue
            if is_valid := phonenumbers.is_valid_number(number):
                best = end, number
                break
            if is_clean and (own_label or not listed or len(written) >= _WHOLE_CHARS):
                best = best or (end, number)
        # Where numbers vary in length, a longer reading would take the start of the next.
        if is_valid and end - start >= _WHOLE_CHARS and (has_twin or _ANOTHER.match(text, end)):
            break
    if best is None:
        return None
    end, number = best
    # "I called about order 4155552671" has both labels, and only grouping can outweigh the nearer.
    is_sure = international or (labelled and not text[start:end].isdigit())
    if not is_sure and (named_otherwise(text, start) or before(text, start, _MONEY_BEFORE)):
        return None
    return Private("PHONE", start, end, phonenumbers.format_number(number, PhoneNumberFormat.E164))


def _unchecked(candidate: re.Match[str]) -> Private:
    """Once the allowance is spent, so that a text made to be slow hides no number either."""
    return Private("PHONE", *candidate.span(1), _NOT_DIGIT.sub("", candidate[1]))


def _with_its_list(
    text: str, last: Private, regions: Sequence[str], allowance: _Allowance
) -> Iterator[Private]:
    """A number and those that follow it, whatever parts them. A label holds for a whole list."""
    yield last
    labelled = before(text, last.start, _LABEL)
    while (gap := _NEXT.match(text, last.end)) and (candidate := _FOLLOWING.match(text, gap.end())):
        is_alternative = _ALTERNATIVE.fullmatch(gap["joint"]) is not None
        listed = labelled or is_alternative
        if allowance.readings < 0:
            last = _unchecked(candidate)
        elif number := _number(text, candidate, regions, last.end, allowance, listed):
            last = number
        elif is_alternative and (local := _LOCAL.match(text, gap.end())):
            digits = _NOT_DIGIT.sub("", local[0])
            last = Private("PHONE", *local.span(), last.key[: -len(digits)] + digits)
        else:
            return
        yield last


def is_label(label: str) -> bool:
    return _LABEL.search(label) is not None


def find(text: str, regions: Sequence[str]) -> Iterator[Private]:
    taken = refused = 0
    retried = False
    allowance = _Allowance(40 + len(text) // 20)
    for candidate in _CANDIDATE.finditer(text):
        start = candidate.start()
        if start < taken or (candidate[1][0] == "(" and ")" not in candidate[1]):
            continue
        if allowance.readings < 0:
            first: Private | None = _unchecked(candidate)
        # One stray figure may stand before any number. Trying every group of a table is too dear.
        elif start < refused and retried and not _CLEAR_START.match(text, start):
            continue
        else:
            first = _number(text, candidate, regions, taken, allowance)
        if first:
            for number in _with_its_list(text, first, regions, allowance):
                taken = refused = number.end
                yield number
        elif not (retried := start < refused):
            refused = candidate.end(1)
