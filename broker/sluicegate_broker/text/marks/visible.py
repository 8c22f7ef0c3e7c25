"""The text as a reader sees it. Wide digits read as 50, and in Markdown so does `$**5**0`."""

import html
import re
import unicodedata
from bisect import bisect_right

_EMPHASIS = r"[*`]++|~~++|(?<![^\W_])_++|(?<!_)_++(?![^\W_])"
_SIDE = r"[0-9]{1,4}+(?:[.,][0-9]{1,2}+)?"
# "30x20x25 cm" is three figures, and no reference.
_SIZE = rf"(?P<size>(?<![\w.,@-]){_SIDE}(?:x{_SIDE})++(?=(?:[cm]?m)?(?![\w@-])))"
_UNUSUAL = r"\r\n?|[^\n -~\u00c0-\u024f\u0400-\u0481\u3041-\u30ff\u4e00-\u9fff]"
_IN_MARKDOWN = re.compile(
    r"\\[!-/:-@\[-`{-~]|&#?\w{1,32};"
    rf"|(?P<markup>{_EMPHASIS}"
    r"|\[(?=[^\[\]\n]{1,200}+\]\(https?://[^\s()]*+\))|\]\(https?://[^\s()]*+\))"
    rf"|{_SIZE}|{_UNUSUAL}"
)
# A reader of plain text looks past stars around a word. Within one they join nothing: "30*20 cm".
_IN_PLAIN_TEXT = re.compile(
    r"(?P<kept>(?<=[^\W_])[*`~]++(?=[^\W_]|[$\u00a3\u20ac]|\.\d)|(?<=[^\s>] )\*(?= ))"
    rf"|(?P<markup>{_EMPHASIS})|{_SIZE}|{_UNUSUAL}"
)
# It shows the digits after it in reverse order.
OVERRIDE = "\u202e"
_LOOKALIKES = {
    OVERRIDE: OVERRIDE,
    **dict.fromkeys("\u2018\u2019\u02bc", "'"),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys("\r\v\f\x85\u2028\u2029", "\n"),
    "\t": " ",
    "\u066a": "%",
    "\u066b": ".",
    "\u066c": ",",
    "\u3001": ",",
    "\u2044": "/",
    # Fillers that count as letters, and draw nothing.
    **dict.fromkeys("\u115f\u1160\u3164\uffa0", ""),
}


def _plain(character: str) -> str:
    if character in _LOOKALIKES:
        return _LOOKALIKES[character]
    category = unicodedata.category(character)
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if category in ("Cf", "Cc", "Mn", "Me", "Cs"):
        return character if character == "\n" else ""
    folded = unicodedata.normalize("NFKC", character)
    # A half or a superscript must not run into the digits before it.
    return folded if len(folded) <= 3 and category != "No" else character


def _replacement(found: re.Match[str]) -> str:
    written = found[0]
    if found.lastgroup == "kept":
        return written
    if found["size"]:
        return written.replace("x", "\u00d7")
    if found["markup"]:
        line_start = found.start() == 0 or found.string[found.start() - 1] in "\n "
        bullet = written == "*" and line_start and found.string.startswith(" ", found.end())
        return "-" if bullet else ""
    if written[0] == "\\":
        return written[1]
    return "".join(map(_plain, html.unescape(written.replace("\r\n", "\n"))))


class Visible:
    """`text` is the visible text. `span` leads from it back to the text as written."""

    def __init__(self, written: str, markdown: bool) -> None:
        parts: list[str] = []
        # Each change of length, as its start and end in the visible and in the written text.
        self._changes = [(0, 0, 0, 0)]
        done = length = 0
        for found in (_IN_MARKDOWN if markdown else _IN_PLAIN_TEXT).finditer(written):
            shown = _replacement(found)
            parts += (written[done : found.start()], shown)
            length += found.start() - done
            if len(shown) != len(found[0]):
                self._changes.append((length, length + len(shown), *found.span()))
            length += len(shown)
            done = found.end()
        self.text = "".join(parts) + written[done:]
        self._starts = [change[0] for change in self._changes]
        self._written_starts = [change[2] for change in self._changes]

    def span(self, start: int, end: int) -> tuple[int, int]:
        return self._written(start)[0], self._written(end - 1)[1]

    def position(self, written: int) -> int:
        """Where a place in the written text lies in the visible one."""
        start, end, _, after = self._changes[bisect_right(self._written_starts, written) - 1]
        return start if written < after else end + written - after

    def _written(self, at: int) -> tuple[int, int]:
        _, end, before, after = self._changes[bisect_right(self._starts, at) - 1]
        return (before, after) if at < end else (after + at - end, after + at - end + 1)


def lowered(text: str) -> str:
    """Lower case, with every character in its place."""
    return text.replace("\u0130", "i").lower()
