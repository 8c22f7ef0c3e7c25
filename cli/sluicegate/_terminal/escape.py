"""Makes text from outside inert in a terminal, and makes what it hides visible."""

import re
import unicodedata

_ACTIVE_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp"})
# Letters, marks and symbols by category, which all the same draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U0001d159\U000e0100-\U000e01ef]"
)
_PICTURE = "[\xa9\xae\u203c\u2049\u2122\u2139\u2190-\u27ff\u2900-\u2bff\U0001f000-\U0001faff]"
_JOINING_SCRIPT = "[\u0620-\u06d3\u06d5\u06fa-\u06ff\u0900-\u0dff]"
_REGION_FLAGS = (
    "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in region + "\x7f")
    for region in ("gbeng", "gbsct", "gbwls")
)
# The places where an invisible character is spelling. Each admits one, so that a run shows.
_SPELLING = "|".join(
    [
        *_REGION_FLAGS,
        f"(?<={_JOINING_SCRIPT})[\u200c\u200d]",
        f"(?<={_PICTURE})(?:\ufe0f?\u200d(?={_PICTURE})|[\ufe0e\ufe0f])",
        "(?<=[0-9#*])\ufe0f(?=\u20e3)",
    ]
)
_UNUSUAL = re.compile(f"({_SPELLING})|[^ -~]")


def _shown(found: re.Match[str]) -> str:
    text = found[0]
    # Emoji that are newer than this Python count as unassigned, so they are let through by range.
    if found[1] or "\U0001f000" <= text <= "\U0001faff":
        return text
    if unicodedata.category(text) in _ACTIVE_CATEGORIES or _BLANK.match(text):
        return text.encode("unicode_escape").decode()
    return text


def visible(text: str) -> str:
    """The text on one line, with each control or invisible character as a backslash escape."""
    return _UNUSUAL.sub(_shown, text)
