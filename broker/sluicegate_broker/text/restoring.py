"""Turns placeholders back: only for a value's audience, never in a URL, and never a secret."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ..core.outlet import INSTRUCTION, Withheld, WithheldReason
from .placeholders import NAMES, PLACEHOLDER, Kept, gap

# What becomes of a placeholder that may be restored.
Mode = Literal["restore", "keep", "withhold"]

# Models like to link an address to itself. Its reader's mail program will do that anyway.
_CONTACT_LINK = re.compile(
    r"\[(?P<label>\[\w{1,16}\]|[^\[\]\n]{1,200})\]"
    r"\((?:mailto|tel):\[?(?P<name>(?:EMAIL|PHONE)_[A-Z]{8})\]?\)"
)
# A stretch that could be one URL: a link's target, or text up to a space, a cell's edge or a
# Chinese or Japanese stop.
_RUN = re.compile(r"\]\([^\s)]*+|(?:(?!\]\([^\s)])[^\s|\u3001\u3002\uff0c])++")
_URL_OPENS = re.compile(r"[/\\]{2}|\]\(|(?i:www\.|mailto:|tel:|sms:)|\.[^\W\d_]{2,63}[/?#]")
_HOST_FOLLOWS = re.compile(r"\.(?:[^\W\d]|\[)")
_MAILBOX_FOLLOWS = re.compile(r"@[\w\[]|(?<=[\w\]+.=-])\\?\[?EMAIL", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class Restored:
    text: str
    withheld: tuple[Withheld, ...]
    # Whether it holds a value that its readers could have only from the instruction.
    from_instruction: bool


def _unlinked(link: re.Match[str]) -> str:
    placeholder = f"[{link['name']}]"
    return placeholder if link["name"] in link["label"] else f"{link['label']} ({placeholder})"


def _last(pattern: re.Pattern[str], text: str, start: int, end: int) -> int:
    return max((found.start() for found in pattern.finditer(text, start, end)), default=-1)


def _in_urls(text: str) -> set[int]:
    """Where the placeholders start that would be part of a URL, a host or a longer mail address."""
    places: set[int] = set()
    for word in re.finditer(r"\S+", text):
        if not PLACEHOLDER.search(word[0]):
            continue
        mailbox = _last(_MAILBOX_FOLLOWS, text, *word.span())
        for run in _RUN.finditer(text, *word.span()):
            opens = url.start() if (url := _URL_OPENS.search(text, *run.span())) else run.end()
            host = max(mailbox, _last(_HOST_FOLLOWS, text, *run.span()))
            found = PLACEHOLDER.finditer(text, *run.span())
            places.update(m.start("kind") for m in found if opens < m.start() or m.end() <= host)
    return places


def restore(
    text: str, kept: Mapping[str, Kept], reads: frozenset[str] | None, mode: Mode = "restore"
) -> Restored:
    """Turn back what these audiences may read. None stands for whoever may open the task."""
    if not PLACEHOLDER.search(text):
        return Restored(text, (), from_instruction=False)
    text = _CONTACT_LINK.sub(_unlinked, text)
    in_urls = _in_urls(text)
    withheld: dict[Withheld, None] = {}
    from_instruction = False

    def one(found: re.Match[str]) -> str:
        nonlocal from_instruction
        kind = found["kind"].upper()
        known = kept.get(f"{kind}_{found['tag'].upper()}")
        reason: WithheldReason
        if kind == "SECRET":
            reason = "secret"
        elif known is None:
            reason = "unknown"
        elif not (readers := known.audiences if reads is None else known.audiences & reads):
            reason = "audience"
        elif mode == "withhold" or found.start("kind") in in_urls:
            reason = "in_url"
        elif mode == "keep":
            return found[0]
        else:
            from_instruction |= readers == {INSTRUCTION}
            # "ann@example.com/555-0132" would read as a URL.
            parted = kind == "EMAIL" and text.startswith("/", found.end())
            return f"{known.value} " if parted else known.value
        withheld[Withheld(kind=NAMES[kind], reason=reason)] = None
        return gap(kind)

    return Restored(PLACEHOLDER.sub(one, text), tuple(withheld), from_instruction)
