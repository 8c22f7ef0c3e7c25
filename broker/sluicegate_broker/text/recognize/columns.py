"""Values whose label is a column's header in plain text, or the name of an XML element.

Each is written out as `label: value`, as the parser writes a table, and searched in that form.
"""

import re
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from . import banks, cards, passwords, phones
from .private import Private

# Its label with what joins it to the value, and the value's start and end.
_Field = tuple[str, int, int]

_LINE = re.compile(r"[^\r\n]+")
# A comma before a space belongs to a sentence. So may a semicolon, but that is also how the parser
# writes a row whose labels it cannot tell.
_SEPARATORS = tuple(map(re.compile, (r"\|", r"\t", r";", r",(?! )", r"(?<=\S) {2,}+(?=\S)")))
_UNPAIRED = re.compile("; ")
_QUOTED = re.compile(r'"[^"]*+"')
_HEADER = re.compile(r"(?!.{0,40}[0-9]{5})[^\0:=@<]{0,60}")
# Where a cell may be a label as well as a secret, these are taken for labels.
_USUAL_LABEL = re.compile(
    r"(?:user|(?:user|first|last|full)?name|login|e-?mail|phone|address|city|team|role|note|account"
    r"|site|owner|status|date|amount|total)s?",
    re.IGNORECASE,
)
_RULE = re.compile(r"[-=+|: \t]*+")
_ONE_VALUE = re.compile(r"[> ]*+(?:\S++|[0-9 -]++)\s*+")
_SHORTEST = 3
_AROUND_A_CELL = " \t\"'`*>"
_ELEMENT = re.compile(
    r"<(?:[\w-]{1,20}+:)?(?P<name>[A-Za-z][\w.-]{0,40}+)(?:\s[^<>]{0,300}+)?(?<!/)>"
    r"(?:\s{0,40}+(?:<!\[CDATA\[(?P<data>[^\n\0]{1,256}?)\]\]>|(?P<closed>[^<\n\0]{1,256}+))"
    r"(?=\s{0,40}+</)"
    # Rendered Markdown has lost the closing tag.
    r"|(?P<open>\w[^\s<\0]{0,255}+))"
)


def _secrets(row: str) -> list[Private]:
    return [*passwords.find_labelled(row), *banks.find_labelled(row)]


def _found_in(
    text: str, fields: Sequence[_Field], find: Callable[[str], Iterable[Private]] = _secrets
) -> Iterator[Private]:
    written = [f"{label}{text[start:end]}; " for label, start, end in fields]
    ats = list(accumulate(map(len, written), initial=0))
    taken = 0
    for value in sorted(find("".join(written)), key=lambda each: each.start):
        index = bisect(ats, value.start) - 1
        label, start, end = fields[index]
        first = start + value.start - ats[index] - len(label)
        if max(start, taken) <= first < end:
            taken = min(end, first + value.end - value.start)
            yield Private(value.kind, first, taken, value.key)


def _cells(line: re.Match[str], separator: re.Pattern[str] | None) -> list[tuple[int, int]]:
    unquoted = _QUOTED.sub(lambda found: "x" * len(found[0]), line[0])
    gaps = separator.finditer(unquoted) if separator else ()
    edges = [0, *(edge for gap in gaps for edge in gap.span()), len(unquoted)]
    cells = []
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        cell = line[0][start:end]
        first = line.start() + end - len(cell.lstrip(_AROUND_A_CELL))
        cells.append((first, first + len(cell.strip(_AROUND_A_CELL))))
    return cells


def _labels(text: str, cells: Sequence[tuple[int, int]], is_unpaired: bool) -> list[str]:
    """A label for each column, or none if the line is no header."""
    names = [text[start:end].removesuffix(":") for start, end in cells]
    if is_unpaired:
        names = [name if _HEADER.fullmatch(name) else "" for name in names]
    if not any(names) or not all(map(_HEADER.fullmatch, names)):
        return []
    # This may as well be a heading, or a form's first label. After "|", no plain word is a secret.
    first = next(filter(None, names))
    narrow = sum(map(bool, names)) <= 2
    if narrow and is_unpaired and all(names) and len(first.split()) <= 3:
        # The parser could not tell a header from a form. It is a form if a secret stands beside.
        narrow = bool(_secrets(" | ".join(names))) and not _USUAL_LABEL.match(names[-1])
    return [f"{name} | " if narrow and name == first else f"{name}: " for name in names]


def _rows(text: str, is_label: Callable[[str], bool]) -> Iterator[list[_Field]]:
    labels: list[str] = []
    separator = None
    for line in _LINE.finditer(text):
        if _RULE.fullmatch(line[0]):
            continue
        if labels:
            cells = _cells(line, separator)
            if len(cells) > 1 if separator else _ONE_VALUE.fullmatch(line[0]):
                yield [(label, *cell) for label, cell in zip(labels, cells, strict=False)]
                continue
        separator = next((each for each in _SEPARATORS if each.search(line[0])), None)
        labels = _labels(text, _cells(line, separator), "; " in line[0])
        if not any(map(is_label, labels)):
            labels = []


def _is_telling(text: str) -> bool:
    lower = text.lower()
    return any(hint in lower for hint in (*passwords.HINTS, *banks.HINTS))


def find_in_tables(text: str) -> Iterator[Private]:
    if "\n" in text and _is_telling(text):
        for fields in _rows(text, _is_telling):
            yield from _found_in(text, [each for each in fields if each[2] - each[1] >= _SHORTEST])


def _under(text: str, is_label: Callable[[str], bool]) -> list[_Field]:
    rows = _rows(text, is_label) if "\n" in text else ()
    return [field for fields in rows for field in fields if is_label(field[0])]


def find_cards(text: str) -> Iterator[Private]:
    fields = _under(text, cards.is_label)
    return _found_in(text, fields, lambda row: (*cards.find(row), *cards.find_labelled(row)))


def find_phones(text: str, regions: Sequence[str]) -> Iterator[Private]:
    return _found_in(text, _under(text, phones.is_label), lambda row: phones.find(row, regions))


def find_beside_labels(text: str) -> Iterator[Private]:
    """In such a row, the label may as well be the cell before."""
    if "; " in text and _is_telling(text):
        for line in _LINE.finditer(text):
            cells = _cells(line, _UNPAIRED)
            for before, cell in pairwise(cells):
                name = text[before[0] : before[1]]
                if (
                    _HEADER.fullmatch(name)
                    and _is_telling(name)
                    and ": " not in text[slice(*cell)]
                    and not _USUAL_LABEL.fullmatch(text, *cell)
                ):
                    joint = ": " if " " not in name + text[slice(*cell)] else " | "
                    yield from _found_in(text, [(name + joint, *cell)])


def find_in_elements(text: str) -> Iterator[Private]:
    for element in _ELEMENT.finditer(text):
        part = next(name for name in ("data", "closed", "open") if element[name])
        start, value = element.start(part), element[part].rstrip()
        label = f"{element['name']}: "
        # All that stands between two tags is the value, as it is between quotes.
        quoted = f'{label}"{value}"' if part != "open" and '"' not in value else label + value
        for found in _secrets(quoted)[:1]:
            at = quoted.index(value, len(label))
            if found.start == at:
                yield Private(found.kind, start, start + found.end - at, found.key)
