"""Finds and defuses the addresses that are no URL: mail addresses, IP addresses and host names.

Mail programs link these too. Each is taken whole, with all that is joined to it, so that one which
somebody vouches for cannot carry other text along.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..core.addresses import AFTER_LABEL, NAME, addresses_in, is_top_level, signs_in_ascii

Form = Literal["mail", "ipv4", "ipv6", "subdomain", "domain"]

# Chinese and Japanese put no space between an address and the next word.
_UNSPACED = r"\u3040-\u30ff\u4e00-\u9fff"
_NEXT_WORD = re.compile(rf"(?<=[a-z])[{_UNSPACED}]")
# All that a mailbox's name can hold, or that Markdown can join to it.
_MAILBOX = re.compile(
    rf"[^\s()<>\[\],;:|\u3002{_UNSPACED}]++|[{_UNSPACED}]++(?:@[!-'*+\--9=?-Z^-z]*+)?"
)
_OPENERS = "\"'`*_~"
_NUMBERED_HOST = re.compile(
    r"(?:\[(?:ipv6:)?[0-9a-f:.]{2,45}+\]|(?:[0-9]{1,3}\.){3}[0-9]{1,3}|localhost)(?![a-z0-9])",
    re.IGNORECASE,
)
_LABEL = re.compile(r"(?<=\.)[^.]++")
_FIRST_WORD = re.compile(r"[a-z]++(?![0-9])", re.IGNORECASE | re.ASCII)
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
DOTTED_QUAD = rf"(?<![0-9])(?<![0-9]\.)(?:{_OCTET}\.){{3}}{_OCTET}(?!\.?[0-9])"
_TAIL = r"(?::[0-9]++)?(?:[/?#][!#-'*-;=?-Z^_a-z~]*[a-z0-9])?"
_IPV4 = re.compile(
    # Before a port, browsers also read octal and hexadecimal numbers.
    rf"(?<![a-z0-9])(?:{DOTTED_QUAD}(?![a-z])|(?:[0-9][0-9a-fx]{{0,3}}\.){{3}}[0-9][0-9a-fx]{{0,3}}"
    rf"(?=:[0-9])){_TAIL}",
    re.IGNORECASE | re.ASCII,
)
_IPV6 = re.compile(r"(?<![a-z0-9])[0-9a-f:]{3,}+", re.IGNORECASE | re.ASCII)
_IPV6_SHAPE = re.compile(r"::|(?::[0-9a-f]{1,4}){7}", re.IGNORECASE)
_FULL_GROUP = re.compile(r"(?=[a-f]{0,3}[0-9])[0-9a-f]{4}", re.IGNORECASE)
_PORT = re.compile(r"\]?:[0-9]++")


def key_of(written: str) -> str:
    """The same for each spelling of one address."""
    rest, dot, last = written.lower().rpartition(".")
    return (rest + dot + _NEXT_WORD.split(last, maxsplit=1)[0]).lstrip("_").rstrip("._-")


class BareAddress(NamedTuple):
    start: int
    end: int
    written: str
    form: Form

    @property
    def key(self) -> str:
        return key_of(self.written)

    @property
    def defused(self) -> str:
        """It can still be read, and nothing links it."""
        colons = self.form in ("ipv6", "mail")
        return re.sub("[.@:]" if colons else "[.]", r"[\g<0>]", self.written)


def refanged(text: str) -> str:
    """The text with its defused addresses whole again."""
    return re.sub(r"\[([.@:])\]", r"\1", text)


def _end_of_host(text: str, start: int) -> int | None:
    """Of a host that could receive mail. `logo@2x.png` has none."""
    name = NAME.match(text, start)
    for label in reversed([*_LABEL.finditer(text, *name.span())] if name else []):
        for ending in (label, _FIRST_WORD.match(text, label.start())):
            # Cut to the longest label, since normalising is quadratic.
            word = ending[0].rstrip("_-")[:63] if ending else ""
            if is_top_level(unicodedata.normalize("NFKC", word).lower()):
                return label.start() + len(word)
    numbered = _NUMBERED_HOST.match(text, start)
    return numbered.end() if numbered else None


def _mail_addresses(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while run := _MAILBOX.search(text, position):
        start = run.end() - len(run[0].lstrip(_OPENERS))
        ends = [
            end
            for sign in re.finditer("@", run[0])
            if sign.start() and (end := _end_of_host(text, run.start() + sign.end()))
        ]
        position = max([run.end(), *ends])
        if ends:
            yield start, ends[-1]


def _ipv4_addresses(text: str) -> Iterator[tuple[int, int]]:
    return (found.span() for found in _IPV4.finditer(text))


def _ipv6_addresses(text: str) -> Iterator[tuple[int, int]]:
    """With neither a full group nor a port, it is likelier a slice or a ratio: `a[1::2]`."""
    for found in _IPV6.finditer(text):
        port = _PORT.match(text, found.end())
        if _IPV6_SHAPE.search(found[0]) and (port or _FULL_GROUP.search(found[0])):
            yield found.start(), port.end() if port else found.end()


def _blanked(text: str, spans: list[tuple[int, int]]) -> str:
    parts, position = [], 0
    for start, end in spans:
        parts += [text[position:start], " " * (end - start)]
        position = end
    return "".join([*parts, text[position:]])


_FINDERS = {"mail": _mail_addresses, "ipv4": _ipv4_addresses, "ipv6": _ipv6_addresses}


def bare_addresses_in(word: str) -> list[BareAddress]:
    """Those that are not part of a URL, nor of each other."""
    hosts = list(addresses_in(word))
    text = _blanked(signs_in_ascii(word), [each[:2] for each in hosts if each.form == "url"])
    found = []
    forms: tuple[Form, ...] = ("mail", "ipv4", "ipv6")
    for form in forms:
        spans = list(_FINDERS[form](text))
        found += [BareAddress(start, end, word[start:end], form) for start, end in spans]
        text = _blanked(text, spans)
    for start, end, _, host_form in addresses_in(text) if found else hosts:
        if host_form != "url":
            # After a dot, a name is the end of a longer one.
            start -= 1 if AFTER_LABEL.match(text, start) else 0
            end = line.end() if (line := _PORT.match(text, end)) and text[end] == ":" else end
            found.append(BareAddress(start, end, word[start:end], host_form))
    return found
