"""Which links may stay: the operator's rules, applied to URLs as browsers parse them."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import Self

from ada_url import URL
from pydantic import field_validator, model_validator

from ..core.addresses import addresses_in
from ..core.base import Value, quoted
from ..core.urls import LinkFault, normalised, parsed

_HOST = re.compile(r"(?:[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::[0-9]+)?")
_WILDCARD = r"[A-Za-z0-9_-]{1,64}+"


def urls_in(text: str) -> frozenset[str]:
    """The normalised URLs that stand in a document's plain text. One with no scheme is `https`."""
    return frozenset(filter(None, (normalised(each.written) for each in addresses_in(text))))


@lru_cache(maxsize=1_024)
def _matcher(pattern: str) -> re.Pattern[str]:
    return re.compile(_WILDCARD.join(map(re.escape, pattern.split("*"))))


class Verdict(Value):
    """A normalised URL that may stay, or else why it may not."""

    url: str = ""
    fault: LinkFault | None = None


class LinkRules(Value):
    """The `[links]` table. In a pattern, `*` stands for 1 to 64 letters, digits, `-` and `_`."""

    hosts: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()

    @field_validator("hosts")
    @classmethod
    def _hosts_are_exact(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(_checked_host, hosts))

    @field_validator("patterns")
    @classmethod
    def _patterns_are_urls(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(_checked_pattern, patterns))

    @model_validator(mode="after")
    def _patterns_are_on_the_hosts(self) -> Self:
        for pattern in self.patterns:
            if URL(pattern).host not in self.hosts:
                raise ValueError(f"the host of the pattern {quoted(pattern)} must be in `hosts`")
        return self

    def is_own_name(self, name: str) -> bool:
        """Whether it is an allowed host, or a name that one ends in."""
        return any(f".{host}".endswith(f".{name}") for host in self.hosts)

    def judge(self, written: str, approved: Container[str]) -> Verdict:
        url = parsed(written)
        if not isinstance(url, URL):
            return Verdict(fault=url)
        if url.host not in self.hosts:
            return Verdict(fault="host_not_allowed")
        href = url.href
        if href in approved or any(_matcher(pattern).fullmatch(href) for pattern in self.patterns):
            return Verdict(url=href)
        return Verdict(fault="url_not_approved")


def _checked_host(host: str) -> str:
    url = parsed(f"https://{host}")
    if not isinstance(url, URL) or re.search("[/?#]", host) or not _HOST.fullmatch(url.host):
        raise ValueError(
            f"{quoted(host)} must be one host, such as help.example.com, "
            "with no scheme, path or wildcard"
        )
    return url.host


def _checked_pattern(pattern: str) -> str:
    url = parsed(pattern)
    if not isinstance(url, URL) or not _HOST.fullmatch(url.host):
        raise ValueError(
            f"{quoted(pattern)} must be a plain URL, such as https://example.com/orders/*, "
            "with `*` only after the host"
        )
    if re.search(r"\*[A-Za-z0-9_*-]", url.href):
        raise ValueError(
            f"in {quoted(pattern)}, each `*` must come last, or before a sign such as / . or &"
        )
    return url.href
