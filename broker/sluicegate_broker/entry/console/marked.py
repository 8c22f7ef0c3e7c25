"""Cuts a text into the pieces that a page underlines or links. It adds no markup of its own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ...app.views import Mark
from ...app.warnings import is_grave

_CITATION = re.compile(r"\[([1-9][0-9]{0,2})\]")


@dataclass(frozen=True)
class Piece:
    text: str
    mark: Mark | None = None
    cites: int | None = None


def pieces(text: str, marks: Sequence[Mark], facts: int) -> list[Piece]:
    """Where marks overlap, a grave one shows, and then the shortest."""
    doubted = sorted(
        (mark for mark in marks if mark.status != "backed"),
        key=lambda mark: (not is_grave(mark), mark.end - mark.start),
    )
    cited = {m.span(): int(m[1]) for m in _CITATION.finditer(text) if int(m[1]) <= facts}
    spans = [*cited, *((mark.start, mark.end) for mark in doubted)]
    cuts = sorted({0, len(text), *(at for span in spans for at in span)})
    return [
        Piece(
            text[start:end],
            next((mark for mark in doubted if mark.start <= start < mark.end), None),
            cited.get((start, end)),
        )
        for start, end in pairwise(cuts)
    ]
