"""Markdown, parsed in linear time, with the place in the source of each link, image and tag."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.parser_inline import ParserInline, RuleFuncInlineType
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

Kind = Literal["link", "autolink", "image", "html", "definition"]

_MAX_NESTING = 20


class TooIntricate(Exception):
    """Parsing this text would take work out of proportion to its length."""


def _meter_blocks(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Matches nothing. Runs before each block and table row."""
    # A quote looks ahead over lines that it may not take, and the next quote does so again.
    if not silent and state.tokens and state.tokens[-1].type == "blockquote_open":
        state.env["quoted"] = state.env.get("quoted", 0) + end - start
    if (
        state.env.get("quoted", 0) > 8 * len(state.bMarks) + 1_000
        # Each short row of a wide table is filled up with cells.
        or len(state.tokens) > 2 * len(state.src) + 1_000
        # Any deeper, the parser would silently drop text.
        or state.level >= _MAX_NESTING - 2
    ):
        raise TooIntricate
    return False


class _MeteredInlines(ParserInline):
    def skipToken(self, state: StateInline) -> None:
        """Each `[` looks ahead for its `]` with this, and those within it do so again."""
        state.env["looks"] -= 1
        if state.env["looks"] < 0:
            raise TooIntricate
        super().skipToken(state)


class Element(NamedTuple):
    """`text[start:end]`. A link's own text ends at `label_end`, and `reference` is its label."""

    kind: Kind
    start: int
    end: int
    url: str = ""
    label_end: int = 0
    reference: str = ""


class Code(NamedTuple):
    """A fenced or indented block, as whole lines."""

    start: int
    end: int
    fenced: bool


def _located(kind: Kind, rule: RuleFuncInlineType) -> RuleFuncInlineType:
    """The rule, noting where it matched: inline tokens have no position of their own."""

    def locating(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        # An image's description is parsed apart, into other tokens.
        if not silent and state.tokens is state.env["tokens"]:
            token = next(token for token in state.tokens[count : count + 2] if token.type != "text")
            label_end = state.md.helpers.parseLinkLabel(state, start) if kind == "link" else 0
            at = state.env["offset"]
            url = str(token.attrs.get("href") or token.attrs.get("src") or "")
            label = token.meta.get("label", "")
            state.env["found"].append(
                Element(kind, at + start, at + state.pos, url, at + label_end, label)
            )
        return True

    return locating


class _Locator(MarkdownIt):
    """CommonMark with tables. It raises TooIntricate.

    It takes each URL as it is written, those too that the parser would refuse to link.
    """

    def __init__(self) -> None:
        options = {"html": True, "inline_definitions": True, "store_labels": True}
        super().__init__("commonmark", {"maxNesting": _MAX_NESTING, **options})
        self.inline = _MeteredInlines()
        # With no HTML blocks, the tags and the Markdown within one are found one by one.
        self.enable("table").disable("html_block")
        self.block.ruler.before("table", "meter", _meter_blocks, {"alt": ["blockquote"]})
        self.core.ruler.enableOnly(["normalize", "block"])
        self.inline.ruler2.enableOnly([])
        self.inline.ruler.disable("emphasis")
        self.inline.ruler.at("link", _located("link", rules_inline.link))
        self.inline.ruler.at("image", _located("image", rules_inline.image))
        self.inline.ruler.at("autolink", _located("autolink", rules_inline.autolink))
        self.inline.ruler.at("html_inline", _located("html", rules_inline.html_inline))

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


_LOCATOR = _Locator()
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def _blocks(text: str, env: dict[str, Any]) -> Iterator[tuple[Token, int, int]]:
    starts = [0, *accumulate(map(len, _LINE.findall(text)))]
    env["looks"] = len(text) // 2 + 1_000
    for token in _LOCATOR.parse(text, env):
        if token.map:
            yield token, starts[token.map[0]], starts[token.map[1]]


def elements_in(text: str) -> list[Element]:
    """The text must hold no carriage return, except before a line feed."""
    elements: list[Element] = []
    env: dict[str, Any] = {"found": elements, "offset": -1}
    for token, start, end in _blocks(text, env):
        if token.type == "definition":
            url, label = token.meta["url"], token.meta["id"]
            elements.append(Element("definition", text.index("[", start), end, url, 0, label))
        elif token.type == "inline" and start != env["offset"]:
            # Whole source lines, and not the token's content, so that positions carry over.
            env.update(offset=start, tokens=[])
            _LOCATOR.inline.parse(text[start:end].replace("\r", " "), _LOCATOR, env, env["tokens"])
    return elements


def code_in(text: str) -> list[Code]:
    """The fenced blocks, and the indented ones that are in no list or quote."""
    return [
        Code(start, end, token.type == "fence")
        for token, start, end in _blocks(text, {})
        if token.type == "fence" or (token.type == "code_block" and token.level == 0)
    ]
