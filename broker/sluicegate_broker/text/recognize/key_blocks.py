"""Private keys in PEM, OpenSSH, PGP and PuTTY form, whole or as a passage's end has cut them."""

import re
from collections.abc import Iterator

from .private import Private

_NAME = r"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{3,5}"
_BEGIN, _END = rf"-{{3,5}} ?BEGIN {_NAME}", rf"-{{3,5}} ?END {_NAME}"
# Line ends may be escaped as in JSON, quoted as in a mail, or turned into spaces.
_GAP = r"(?:[\s>]|\\[rn])"
_BASE64 = "[A-Za-z0-9+/=]"
_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment|Encryption|Public-Lines): ?[^\n\\\0]{0,100}"
_LINES = rf"(?:{_GAP}*+(?:{_HEADER}|{_BASE64}{{20,}}+))"
_BLOCK = re.compile(
    # A guide that only names the two lines has no key between them.
    rf"{_BEGIN}(?=(?s:.){{0,300}}?{_BASE64}{{20}})"
    rf"(?:(?:(?!{_BEGIN})[^\0]){{20,16000}}?{_END}|{_LINES}++)"
    rf"|Private-Lines: [0-9]{{1,3}}{_LINES}++(?:{_GAP}*+{_BASE64}{{4,}}+(?=\s++Private-MAC))?"
)
# A key is longer than a passage, so its middle and its end come without the first line.
_RUN = re.compile(
    rf"(?<!{_BASE64}){_BASE64}{{20,}}+{_LINES}*+"
    rf"(?P<end>(?:{_GAP}*+{_BASE64}++){{0,2}}{_GAP}*+{_END})?"
)
_FULL_LINE = rf"(?=[A-Z0-9+/]*+[a-z])(?=[a-z0-9+/]*+[A-Z])[A-Za-z0-9+/]{{64,76}}+{_GAP}*+"
_MIDDLE = re.compile(rf"(?:{_FULL_LINE}){{3,}}+")
_ENDS_IN_BASE64 = re.compile(rf"{_BASE64}{{64}}")
_GAPS = re.compile(rf"{_GAP}+")


def _secret(found: re.Match[str]) -> Private:
    return Private("SECRET", found.start(), found.end(), _GAPS.sub("", found[0]))


def find(text: str) -> Iterator[Private]:
    if "PRIVATE KEY" in text or "Private-Lines" in text:
        yield from map(_secret, _BLOCK.finditer(text))


def find_remains(text: str) -> Iterator[Private]:
    text = text.rstrip()
    if "PRIVATE KEY" in text or _ENDS_IN_BASE64.fullmatch(text[-64:]):
        for run in _RUN.finditer(text):
            if run["end"] or (run.end() == len(text) and _MIDDLE.fullmatch(run[0])):
                yield _secret(run)
