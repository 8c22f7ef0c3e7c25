"""Characters that show nothing, and so can hide text, reorder it, or split a word unseen."""

import html
import re
import unicodedata
from collections.abc import Callable

# Some renderers, like browsers, read a number without its semicolon.
ENTITY = r"&(?:[A-Za-z0-9]{1,32};|\#[0-9]{1,32};?|\#[xX][0-9A-Fa-f]{1,32};?)"

# The controls, the surrogates, and Unicode's default-ignorable code points.
_INVISIBLE = (
    r"[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    r"\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0"
    r"\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_EMOJI = (
    r"[\xa9\xae\u203c\u2049\u2122\u2139\u2190-\u2bff\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
)
_RIGHT_TO_LEFT = r"[\u05d0-\u05f4\u0620-\u08ff]"
_JOINING = r"[\u0620-\u0dff\u1000-\u109f\u1780-\u17b3\u17b6-\u17ff]"
# England, Scotland and Wales are spelled in tag characters.
_FLAGS = "|".join(
    "".join(chr(0xE0000 + ord(letter)) for letter in f"gb{part}\x7f")
    for part in ("eng", "sct", "wls")
)
_FOUND = re.compile(
    rf"""
    (?P<ordinary>
        (?<={_JOINING}) [\u200c\u200d]
      | (?<={_RIGHT_TO_LEFT}) [\u200e\u200f\u061c]
      | (?<={_EMOJI}) (?: \ufe0f?\u200d(?={_EMOJI}) | [\ufe0e\ufe0f] )
      | (?<=[0-9#*]) \ufe0f (?=\u20e3)
      | (?<=\U0001f3f4) (?:{_FLAGS})
    )
    | (?P<gap> [\x0b\x0c\x85\u2028\u2029] | \r(?!\n) )
    | (?P<entity> {ENTITY} )
    | {_INVISIBLE}
    """,
    re.VERBOSE,
)
_ONLY_INVISIBLE = re.compile(f"{_INVISIBLE}*")
# With the symbols that are drawn as a blank.
_UNSEEN = re.compile(rf"{_INVISIBLE}|[\u2800\ufffc\U00016fe4\U0001d159]")


def only_visible(id_: str) -> str:
    """For an id, in which not even an emoji needs such a character."""
    return _UNSEEN.sub("", id_)


def first_invisible(id_: str) -> str | None:
    """The number and name of an id's first character that cannot be seen for what it is."""
    for each in id_:
        if _UNSEEN.match(each) or not each.isprintable():
            name = unicodedata.name(each, None)
            return f"U+{ord(each):04X}" + (f" ({name})" if name else "")
    return None


def without_invisible(text: str, note: Callable[[str], None]) -> str:
    """Keeps what a script or an emoji needs. `note` is told the name of all that goes."""

    def replacement(found: re.Match[str]) -> str:
        if found["ordinary"]:
            return found[0]
        if found["entity"] and not _ONLY_INVISIBLE.fullmatch(html.unescape(found[0])):
            return found[0]
        note(found["entity"] or f"U+{ord(found[0]):04X}")
        # Only some programs break a line at a gap, but none joins the words beside it.
        return " " if found["gap"] else ""

    return _FOUND.sub(replacement, text)
