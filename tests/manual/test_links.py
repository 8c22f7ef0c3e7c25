"""Each relative link of the manual leads to a file, and each anchor to a heading."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    seen = Counter()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(each.content for each in heading.children).lower()
            anchor = re.sub(r"[^\w\- ]", "", text).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def dead_links(page):
    for each in (child for token in tokens(page) for child in token.children or ()):
        link = each.attrs.get("href") or each.attrs.get("src")
        if link and not (url := urlsplit(link)).scheme:
            target = page.parent / unquote(url.path) if url.path else page
            anchor = unquote(url.fragment) if target.suffix == ".md" else ""
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_no_link_leads_nowhere(page):
    assert list(dead_links(page)) == []


def test_a_dead_link_is_found(tmp_path):
    (tmp_path / "b.md").write_text("# `[tools.NAME]`\n## A b\n## A b\n```toml\n# comment\n```\n")
    (tmp_path / "a.md").write_text(
        "# Top\n[1](#top) [2](b.md#toolsname) [3](b.md#a-b-1) [4](https://example.com) `[5](x)`\n\n"
        "| [6](c.md) | ![7](d.png) |\n|---|---|\n| [8](b.md#comment) | [9](#a-b) |\n"
    )
    assert list(dead_links(tmp_path / "a.md")) == ["c.md", "d.png", "b.md#comment", "#a-b"]
