"""URLs as browsers parse them.

`parsed` and `normalised` call a C++ library. In the broker's own process they are only for trusted
state. A model's or a document's URL goes to them in a child, and `spells` checks the answer.
"""

import re
from collections.abc import Callable, Hashable
from typing import Literal
from urllib.parse import quote, unquote

from ada_url import URL, idna

MAX_URL_CHARS = 2_000

LinkFault = Literal["not_a_web_url", "disguised", "host_not_allowed", "url_not_approved"]

_WEB_URL = re.compile(r"https?://(?P<host>[^/?#]*)(?P<rest>.*)", re.IGNORECASE | re.DOTALL)
_HAS_SCHEME = re.compile(r"[a-z0-9]+:(?![0-9])|[/\\]", re.IGNORECASE)
# Renderers and mail programs disagree on escapes and entities, and on where these end a URL.
_AMBIGUOUS = re.compile(r"""[\s\\<>"`]|&#?\w+;""")
# No parser escapes these, so a URL that has one escaped is another URL.
_NEVER_ESCAPED = "!#$%&()*+,/:;=?@[\\]"


def parsed(written: str) -> URL | LinkFault:
    """The URL, if it says in plain view where a browser will go."""
    parts = _WEB_URL.fullmatch(written)
    if not parts or len(written) > MAX_URL_CHARS:
        return "not_a_web_url"
    try:
        url = URL(written)
    except ValueError:
        return "not_a_web_url"
    host = parts["host"].lower().removesuffix(":443" if url.protocol == "https:" else ":80")
    port = f":{url.port}" if url.port else ""
    if host != url.host and host != idna.decode(url.hostname) + port:
        return "disguised"
    # What a browser drops, such as "/secret/..", a link scanner may still send.
    rest = "/" + parts["rest"].removeprefix("/")
    if _AMBIGUOUS.search(written) or unquote(url.origin + rest) != unquote(url.href):
        return "disguised"
    return url


def spellings(address: str) -> tuple[str, ...]:
    """The URLs that an address in plain text may stand for."""
    if _HAS_SCHEME.match(address):
        return (address,)
    return f"https://{address}", f"http://{address}"


def normalised(address: str) -> str | None:
    """One with no scheme is `https`."""
    url = parsed(spellings(address)[0])
    return url.href if isinstance(url, URL) else None


def _parts(url: str) -> tuple[str, str, str] | None:
    if not (parts := _WEB_URL.fullmatch(url)):
        return None
    scheme = url[: parts.start("host")].lower()
    host = parts["host"].lower().removesuffix(":443" if scheme == "https://" else ":80")
    return scheme, host, quote(parts["rest"].removeprefix("/"), safe=_NEVER_ESCAPED)


def form_of(address: str) -> Hashable:
    """Of an address as it is written."""
    return _parts(spellings(address)[0])


def forms_for(url: str) -> set[Hashable]:
    """Those of the addresses that are written for this normalised URL."""
    if not (parts := _parts(url)):
        return set()
    scheme, host, rest = parts
    try:
        shown = re.sub(r"(?<![^.])xn--([^.:]+)", lambda m: m[1].encode().decode("punycode"), host)
    except UnicodeError:
        shown = host
    return {parts, (scheme, shown, rest)}


def spells(url: str) -> Callable[[str], bool]:
    """Tells without the parser whether an address is written for this normalised URL."""
    forms = forms_for(url)
    return lambda address: form_of(address) in forms
