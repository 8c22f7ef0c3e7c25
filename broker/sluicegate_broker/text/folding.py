"""Brings the many ways to type a digit, space or dash down to one, and keeps track of places."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable

# Soft hyphens, joiners and the direction marks that come along with a copied phone number.
_INVISIBLE = re.compile("[\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_PLAIN = {
    **{chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},
    **dict.fromkeys("\xa0\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))), " "),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys("\x85\u2028\u2029", "\n"),
    **dict.fromkeys("\u2018\u2019", "'"),
    **dict.fromkeys("\u201c\u201d\u201e", '"'),
}
# Japanese keyboards give a long-vowel mark for the dash between digits.
_OTHER = re.compile(rf"[{''.join(_PLAIN)}]|[^\D0-9]|(?<=\d)[\u30fc\u2014\u2015](?=\d)")


def _plain(found: re.Match[str]) -> str:
    return _PLAIN.get(found[0]) or str(unicodedata.decimal(found[0], "-"))


def fold(text: str) -> tuple[str, Callable[[int], int]]:
    """The plain text, and a function from a character's index in it to its index in `text`."""
    gaps: list[int] = []
    if not text.isascii():
        gaps = [found.start() - n for n, found in enumerate(_INVISIBLE.finditer(text))]
        text = _OTHER.sub(_plain, _INVISIBLE.sub("", text))
    return text, lambda index: index + bisect_right(gaps, index)
