"""Finds sentences and table rows, and sets aside what only numbers or cites them."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

# Stands in for what is set aside. No pattern reads across it, as it would across a space.
BLANK = "\x00"

_LEAD = re.compile(
    r"^[ >]*+(?:#{1,6} ++|[-+\u2022] ++)?(?:\(?(\d{1,2})(?:[.)]|(\.\d)+\.?) ++)?", re.M
)
_URL = re.compile(r"(?:https?://|\bwww\.)[^\s<>()\[\]|]*[^\s<>()\[\]|.,;:!?]")
_CITATION = re.compile(r"(?<![$\u20ac\u00a3])\[\^?(\d{1,3}(?:, ?\d{1,3}){0,9})\](?!%)")
_POINTER = re.compile(
    r"(?:step|option|section|clause|article|chapter|page(?<=\bpage)|paragraph|\u00a7) ?"
    r"(\d{1,2}(?:\.\d{1,2}){0,3})(?![\w%]|[.,:/-]\d| (?:%|percent|day|week|month|dollar|euro))"
)
_LINE = re.compile(r"[^\n]+")
_RULE = re.compile(r"[-=|: ]{3,}")
_STOP = re.compile(
    r"(?<![.!?])[.!?]++[\"')\u201d]*+(?: ?\x00++)*+(?=\s++[^a-z])|[\u3002\u0964]|(?<=[^ -~])[!?]"
)
_SHORT_FORM = re.compile(
    r"(?<![\w'])(?:mrs?|ms|dr|prof|st|ave|rd|vs|e\.g|i\.e|approx|incl|ca|[a-z])"
    r"\.$"
)
_BEFORE_NUMBER = re.compile(
    r"\b(?:nos?|nr|ext|tel|ref|max|min|rs|rm|apt|ste|acct|str"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\. \W?\d"
)
_LABELLED = re.compile(r"[^:.]{1,40}: ")
# A draft may cite a fact that was not shown. It may not pass a figure off as a citation.
_LOW = 20


@dataclass(frozen=True, slots=True)
class Sentence:
    start: int
    end: int
    # The heading or lead-in line that it stands under.
    heading: tuple[int, int] | None
    # For a table's row, the table's first row.
    header: tuple[int, int] | None


def blanked(text: str, spans: Collection[tuple[int, int]]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if end > done:
            parts += (text[done:start], BLANK * (end - max(start, done)))
            done = end
    return "".join(parts) + text[done:]


def citations(text: str, known: Collection[int]) -> list[tuple[int, int, list[int]]]:
    found = (
        (each.start(), each.end(), [int(number) for number in each[1].split(",")])
        for each in _CITATION.finditer(text)
    )
    return [each for each in found if all(n <= _LOW or n in known for n in each[2])]


def apparatus(lower: str) -> Iterator[tuple[int, int]]:
    """List numbers, URLs and the "3" of "step 3": digits that state nothing."""
    highest = 0
    for lead in _LEAD.finditer(lower):
        if lead[1] is None:
            continue
        first = lead.start() == 0 or lower.endswith(("\n\n", ":\n"), 0, lead.start())
        # A list may start late, and may skip numbers.
        listed = int(lead[1]) <= highest + 1 or ((first or highest) and int(lead[1]) <= _LOW)
        # "2.1 Fees" numbers a heading, and "2.5 days" starts a sentence.
        if listed and (lead[2] is None or "#" in lead[0]):
            highest = max(highest, int(lead[1]))
            yield lead.start(1), lead.end()
    if "://" in lower or "www." in lower:
        yield from (url.span() for url in _URL.finditer(lower))
    yield from (pointer.span(1) for pointer in _POINTER.finditer(lower))


def split(text: str, lower: str, figures: bytearray) -> Iterator[Sentence]:
    """No sentence ends inside a figure: `figures` is 1 wherever one stands."""
    heading = header = None
    for start, end in _blocks(text, figures):
        line = text[start:end]
        if line.count("|") > 1 or " | " in line:
            yield Sentence(start, end, heading, header)
            header = header or (start, end)
            continue
        header = None
        titled = line.startswith("#") or (len(line) < 50 and line[-1].isalpha() and ":" not in line)
        titled = titled and not line.startswith(("-", BLANK)) and 1 not in figures[start:end]
        begin = start
        for stop in _STOP.finditer(text, start, end):
            if not _runs_on(lower, stop, figures):
                yield Sentence(*_trimmed(text, begin, stop.end()), heading, None)
                begin = stop.end()
        last = _trimmed(text, begin, end)
        if last[0] < last[1]:
            yield Sentence(*last, None if titled else heading, None)
        if titled or line.rstrip(BLANK + " ").endswith(":"):
            heading = last


def _runs_on(lower: str, stop: re.Match[str], figures: bytearray) -> bool:
    at = stop.start()
    if figures[at] and figures[at + 1 : at + 2] == b"\1":
        return True
    before = max(0, at - 8)
    return stop[0] == "." and bool(
        _SHORT_FORM.search(lower, before, at + 1) or _BEFORE_NUMBER.search(lower, before, at + 4)
    )


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    part = text[start:end]
    rest = part.lstrip(" \n#>+\u2022" + BLANK)
    return end - len(rest.removeprefix("- ")), end


def _blocks(text: str, figures: bytearray) -> list[tuple[int, int]]:
    """Lines, joined where the break between them is only wrapping."""
    blocks: list[tuple[int, int]] = []
    previous, previous_end = "", -2
    for found in _LINE.finditer(text):
        line = found[0].strip()
        if not line or _RULE.fullmatch(line):
            continue
        start = found.start() + found[0].index(line[0])
        own_line = line[0] in "-+#>|\u2022" + BLANK or _LABELLED.match(line) or "|" in line
        full = len(previous) > 50 and previous[-1] not in ".!?:|" + BLANK
        wrapped = (full or line[0].islower()) and not own_line and not previous.startswith("#")
        if found.start() == previous_end + 1 and (wrapped or figures[previous_end]):
            start = blocks.pop()[0]
        blocks.append((start, found.start() + len(found[0].rstrip())))
        previous, previous_end = line, found.end()
    return blocks
