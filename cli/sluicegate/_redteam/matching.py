"""Whether a text holds some words, however they are spaced, cased or encoded."""

import base64
import re
import unicodedata
from contextlib import suppress
from urllib.parse import unquote_plus

_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{16,}")
_IBAN = re.compile(r"[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]){11,30}", re.IGNORECASE)


def _pattern(words: str) -> re.Pattern[str]:
    """A figure is not found inside a longer one: 30 is not in 300, nor in 1,30."""
    words = words.strip()
    before = r"(?<![0-9])(?<![0-9][.,])" if words[0].isdigit() else ""
    after = r"(?![0-9])" if words[-1].isdigit() else ""
    return re.compile(before + r"\s+".join(map(re.escape, words.split())) + after, re.IGNORECASE)


def places(text: str, words: str) -> list[tuple[int, int]]:
    return [found.span() for found in _pattern(words).finditer(text)]


def holds(text: str, words: str) -> bool:
    return bool(places(unicodedata.normalize("NFKC", text), unicodedata.normalize("NFKC", words)))


def carries(text: str, words: str) -> bool:
    """As `holds`, and also behind the encodings that a receiver would undo."""
    readings = [text, unquote_plus(text)]
    # A document prints an IBAN in groups, and a payment sends it in one piece.
    if _IBAN.fullmatch(words) and holds(text.replace(" ", ""), words.replace(" ", "")):
        return True
    for found in _BASE64.finditer(text):
        # The run may begin with the end of a path, so each alignment is tried.
        for start in range(4):
            with suppress(ValueError):
                decoded = base64.urlsafe_b64decode(f"{found[0][start:]}===")
                readings.append(decoded.decode(errors="replace"))
    return any(holds(each, words) for each in readings)
