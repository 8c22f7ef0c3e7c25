"""Reads a date or a time of day, starting from its first number."""

import re
from collections.abc import Iterator

from .figure import Figure

_MONTH_NAMES = """
    january jan januar janvier enero gennaio januari janeiro
    february feb februar f\u00e9vrier febrero febbraio februari fevereiro
    march mar m\u00e4rz mars marzo maart mar\u00e7o
    april apr avril abril aprile
    may mai mayo maggio mei maio
    june jun juni juin junio giugno junho
    july jul juli juillet julio luglio julho
    august aug ao\u00fbt agosto augustus
    september sep sept septembre septiembre settembre setembro
    october oct oktober octobre octubre ottobre outubro
    november nov novembre noviembre novembro
    december dec dezember d\u00e9cembre diciembre dicembre dezembro
"""
MONTHS = {
    name: number
    for number, line in enumerate(_MONTH_NAMES.strip().splitlines(), 1)
    for name in line.split()
}
_ANY_MONTH = "|".join(MONTHS)
_MONTH = rf"(?P<month>{_ANY_MONTH})\b"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th|er)?"
_YEAR = r"(?P<year>(?:19|20|21)\d\d)(?!\d)"
_ALONE = r"(?![\w%]|[.,:/]\d)"
_AND_YEAR = rf"(?:\.?,?[ \n-](?:de )?(?P<year>(?:19|20|21)\d\d(?!\d)|'\d\d{_ALONE}))?"
# "14 July 27 people came" has no year, so after a space one must end its phrase.
_ENDS = (
    r"(?= *(?:$|[\n,;:.!?|)(])| [$\u00a3\u20ac]| \d\d?:\d\d"
    r"| (?:for|at|on|in|by|is|was|with|as|if|when)\b"
    rf"| (?:-|to|and|or|until) (?!\d\d?(?!\d| (?:{_ANY_MONTH}))))"
)
_FORMS = (
    re.compile(rf"{_YEAR}([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?:t(?=\d)|(?!\w|-\d))"),
    re.compile(rf"(?:{_YEAR}\u5e74)?(?P<month>\d\d?)\u6708(?P<day>\d\d?)\u65e5"),
    re.compile(rf"(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}"),
    re.compile(rf"(?P<day>[0-3]\d)\.(?P<month>0[1-9]|1[0-2])\.(?P<year>\d\d){_ALONE}"),
    # "14-Jul-27", "14/Jul/2027" and "14JUL27".
    re.compile(rf"{_DAY}([-/.]?)(?P<month>{_ANY_MONTH})\2(?P<year>(?:19|20)?\d\d){_ALONE}(?!-\d)"),
    re.compile(rf"{_DAY}\.? {_MONTH}\.? (?P<year>\d\d){_ALONE}{_ENDS}"),
    re.compile(rf"{_DAY}\.?[ \n-](?:of |de )?{_MONTH}{_AND_YEAR}"),
)
_SLASHED = re.compile(r"(\d\d?)([/-])(\d\d?)\2((?:19|20)?\d\d)(?![\w/]|-\d)")
_MONTH_BEFORE = re.compile(rf"\b{_MONTH}\.?[ \n](?:the |de |')?$")
_AFTER_MONTH = re.compile(
    rf"(?<!'){_DAY}{_ALONE}{_AND_YEAR}|(?P<only>(?:19|20)\d\d|(?<=')\d\d){_ALONE}"
)
# "Jul-14-27". With one number, "Jul-27" could be a day or a year.
_DASHED = re.compile(rf"\b{_MONTH}-{_DAY}-(?P<year>(?:19|20)?\d\d){_ALONE}")
_HALF = r" ?([ap])(?:m\b|\.m\b\.?)"
_TIME = re.compile(
    rf"([0-2]?\d)(?:(?:[:.]([0-5]\d))?(?:{_HALF}| uhr\b| o'clock)|[:h]([0-5]\d)(?::\d\d)?(?!\d))"
)
_HOURS = "one two three four five six seven eight nine ten eleven twelve"
_CLOCK = {word: hour for hour, word in enumerate(_HOURS.split(), 1)}
_MINUTES = {"five": 5, "ten": 10, "quarter": 15, "twenty": 20, "twenty five": 25, "half": 30}
# "Five to ten" alone is a range, so `to` needs "quarter" before it.
_SPOKEN = re.compile(
    r"\b(?:(?:a )?(?P<minutes>twenty[ -]five|five|ten|quarter|twenty|half)"
    r" (?P<way>past|(?<=quarter )to) |(?=[a-z]+ o'clock))"
    rf"(?P<hour>{'|'.join(_CLOCK)}|1[0-2]|[1-9])\b(?: o'clock)?"
)


def spoken_times(lower: str) -> Iterator[Figure]:
    """Such as "half past eight", which a statement's 8:30 and its 20:30 both state."""
    for found in _SPOKEN.finditer(lower):
        hour = _CLOCK[found["hour"]] if found["hour"] in _CLOCK else int(found["hour"])
        minutes = _MINUTES[found["minutes"].replace("-", " ")] if found["minutes"] else 0
        at = 60 * hour + (-minutes if found["way"] == "to" else minutes)
        yield Figure("time", *found.span(), _on_the_dial(at // 60, f"{at % 60:02}"))


def _on_the_dial(hour: int, minutes: str) -> str:
    return f"dial:{hour % 12}:{minutes}"


def read(text: str, lower: str, at: int, floor: int) -> Figure | None:
    for form in _FORMS:
        if (found := form.match(lower, at)) and not _is_verb(text, found):
            month = MONTHS.get(found["month"]) or int(found["month"])
            return _date(at, found.end(), found["year"], month, int(found["day"]))
    if lower[at - 1 : at] == "-" and (found := _DASHED.match(lower, max(floor, at - 4))):
        return _date(*found.span(), found["year"], MONTHS[found["month"]], int(found["day"]))
    if (found := _SLASHED.match(lower, at)) and _is_date(found):
        one, other, year = int(found[1]), int(found[3]), _in_full(found[4])
        if one != other and max(one, other) <= 12:
            # Either could be the month, so it equals only a date that is written the same way.
            return Figure("date", at, found.end(), f"date:{one}/{other}/{year}")
        return _date(at, found.end(), year, min(one, other), max(one, other))
    if found := _TIME.match(lower, at):
        hour = int(found[1]) % 12 + 12 * (found[3] == "p") if found[3] else int(found[1])
        minutes = found[2] or found[4] or "00"
        dial = _on_the_dial(hour, minutes)
        return Figure("time", at, found.end(), f"time:{hour}:{minutes}", (dial,))
    found = _AFTER_MONTH.match(lower, at)
    before = found and _MONTH_BEFORE.search(lower, max(floor, at - 16), at)
    if found and before and not _is_verb(text, before):
        day = int(found["day"]) if found["day"] else None
        year = found["year"] or found["only"]
        return _date(before.start(), found.end(), year, MONTHS[before["month"]], day)
    return None


def _is_date(slashed: re.Match[str]) -> bool:
    """With dashes and a short year, such as "20-45-77", it may as well be a code."""
    month, day = sorted((int(slashed[1]), int(slashed[3])))
    return slashed[2] == "/" or len(slashed[4]) == 4 or (1 <= month <= 12 and day <= 31)


def _in_full(year: str) -> str:
    """Two digits are a year from 1969 to 2068, as POSIX has it."""
    year = year.lstrip("'")
    return year if len(year) == 4 else ("19" if year >= "69" else "20") + year


def _is_verb(text: str, found: re.Match[str]) -> bool:
    return text[found.start("month") : found.end("month")] == "may" and not found.groupdict().get(
        "year"
    )


def _date(start: int, end: int, year: str | None, month: int, day: int | None) -> Figure:
    year = year and _in_full(year)
    key = f"date:{year}-{month}-{day}"
    vaguer = (f"date:None-{month}-{day}", f"date:{year}-{month}-None", f"number:{year}")
    return Figure("date", start, end, key, vaguer if year else ())
