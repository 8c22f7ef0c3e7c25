"""Reads what people paste to name a person: names, addresses and ids, in any usual shape.

A hold is read again whenever it is needed, so this may come to find more, and never less.
Where a text has two readings, both are searched for, and the doubtful one finds only mentions.
So a hold errs towards keeping, and an erasure towards asking.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import unquote

from ..core.base import quoted
from ..text.folding import fold
from .names import is_searchable

_LABEL = re.compile(r"^(?:[-*\u2022]|\d+[.)]|[^\W\d][\w-]{0,24}(?: [a-z]+){0,2}:)\s+")
_WHOLE_KEY = re.compile(r"[A-Za-z]\w*/[^/]+")
_APART = r'\s,;<>()\[\]"`\xab\xbb'
_EXACT = re.compile(
    rf"""(?<![^{_APART}'])(?:
        (?:https?://[^{_APART}]*/)?(?P<id>(?:doc|task)_[0-9a-f]{{32}})
      | (?P<key>[a-z]\w+/[^{_APART}/]+)(?![^{_APART}])
    ) | (?<![^{_APART}:])(?:
        mailto:(?P<link>[^{_APART}?]+)[^{_APART}]*
      | (?P<address>[^{_APART}:@]+@[^{_APART}:]+)
    )""",
    re.VERBOSE | re.IGNORECASE,
)
# Between cells: a semicolon, a tab, or a comma between quoted texts.
_BETWEEN = re.compile(r'[;\t|]|"\s*,\s*"')
# A remark in brackets, or the label of what follows.
_ASIDE = re.compile(r"(?<=\w) ?\([^()\d]+\)\s*$|(?:^|,)\s*[^\W\d][\w-]{0,24}:\s*$")
_TITLE = re.compile(r"^(?:(?:Mr|Mrs|Ms|Mx|Miss|Dr|Prof|Herr|Frau|Mme|Sra?)\.? +)+", re.IGNORECASE)
_JOINING = re.compile(r"^(?:and|or|&)(?:\s+|$)|\s(?:and|or|&)$")
_EDGES = " \t,;:<>()[]\"'`/-\xab\xbb\u2014"


def _key(text: str) -> str:
    kind, _, id_ = text.partition("/")
    return f"{kind.lower()}/{id_}"


def _has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))


def _is_a_word(text: str) -> bool:
    return len(text.split()) == 1 and "," not in text


@dataclass
class Reading:
    """Each term and id says whether it is sure, and so can make an item the person's own."""

    terms: dict[str, bool] = field(default_factory=dict)
    # Documents, tasks, and records as KIND/ID.
    ids: dict[str, bool] = field(default_factory=dict)
    # Each line whole, since a name or an id can itself hold what was taken for a separator.
    lines: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    @property
    def searched(self) -> list[str]:
        return [*self.terms, *self.ids] or self.lines

    @property
    def sure(self) -> list[str]:
        return [each for each, sure in (self.terms | self.ids).items() if sure]

    def all_terms(self, only_sure: bool = False) -> list[str]:
        terms = (term for term, sure in self.terms.items() if sure or not only_sure)
        return list(dict.fromkeys([*terms, *self.lines]))

    def all_ids(self) -> dict[str, bool]:
        whole = (line.strip("\"'") for line in self.lines)
        ids = self.ids | {_key(line): True for line in whole if _WHOLE_KEY.fullmatch(line)}
        # A stored id may be composed either way.
        return {unicodedata.normalize("NFD", id_): sure for id_, sure in ids.items()} | ids

    def _add(self, term: str, sure: bool) -> None:
        if is_searchable(term):
            self.terms[term] = sure or self.terms.get(term, False)

    def _add_name(self, text: str, alone: bool, leading: bool) -> None:
        """Its commas may turn a name round, part two names, or lead to a postal address."""
        parts = [part.strip(_EDGES) for part in text.split(",")]
        parts = [part for part in parts if part]
        at = next((n for n, part in enumerate(parts) if n and _has_digits(part)), len(parts))
        name, rest = parts[:at], parts[at:]
        # Others may live there too.
        self._add(", ".join(rest), False)
        self._add("".join(rest[:1]), False)
        whole = ", ".join(name)
        # Beside something else, one word or a number may be a first name or a postcode.
        sure = (alone and not rest) or not (_is_a_word(whole) or _has_digits(whole))
        sure &= leading
        self._add(whole, sure)
        if (untitled := _TITLE.sub("", whole)) != whole:
            self._add(untitled, sure and not _is_a_word(untitled))
        if not sure and is_searchable(whole):
            self.doubts.append(f"Others may share {quoted(whole)}, so it finds only mentions.")
        name = re.split(r", | and | & ", whole)
        several = [part for part in name if not _is_a_word(part)] if len(name) > 1 else []
        for part in several:
            self._add(part, False)
        if several or len(name) > 2:
            self.doubts.append(
                f"{quoted(whole)} could be one person or several. It is read as one name, and "
                "each part of two or more words finds only mentions. Give each name a line."
            )

    def _add_exact(self, found: re.Match[str]) -> str:
        if found["id"]:
            self.ids[found["id"].lower()] = True
        elif found["key"]:
            key, line = _key(found["key"].rstrip(".':")), found.string
            runs_on = _WHOLE_KEY.fullmatch(line) and re.match(r" +\w", line[found.end() :])
            self.ids[key] = not runs_on or self.ids.get(key, False)
            if runs_on:
                self.doubts.append(
                    f"{quoted(line)} could be one record's id, or an id and a name. Both are "
                    "searched for. If they are two, give each a line."
                )
        else:
            self._add((found["address"] or unquote(found["link"])).strip(".'"), True)
        return "\n"

    def add_line(self, line: str) -> None:
        if is_searchable(line):
            self.lines.append(line)
        line = unicodedata.normalize("NFC", fold(line)[0]).strip()
        rest, exact = _EXACT.subn(self._add_exact, _LABEL.sub("", line))
        # A label may be that of a town or a status, and so may the later cells of a table's row.
        bare = not exact and ": " not in line
        is_a_row, named = bool(re.search(r'[\t|]|","', line)), False
        for stretch in rest.split("\n"):
            cells = [_LABEL.sub("", cell.strip()) for cell in _BETWEEN.split(stretch)]
            cells = [_ASIDE.sub("", cell.rstrip(" <(")).strip(_EDGES) for cell in cells]
            cells = [cell for cell in (_JOINING.sub("", each) for each in cells) if cell]
            words = [cell for cell in cells if _is_a_word(cell) and not _has_digits(cell)]
            if len(words) > 1 and not any(map(_has_digits, cells[1 : cells.index(words[1])])):
                # A row of a spreadsheet, with the name in two columns.
                self._add(" ".join(words[:2]), True)
            for cell in cells:
                self._add_name(cell, bare and len(cells) == 1, leading=not (is_a_row and named))
                named |= not _has_digits(cell)


def read(texts: Iterable[str]) -> Reading:
    reading = Reading()
    for text in texts:
        for line in text.splitlines():
            reading.add_line(line.strip())
    return reading
