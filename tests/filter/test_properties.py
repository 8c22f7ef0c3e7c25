"""Whatever goes in, renderers that share no code with the filter find nothing foreign in it."""

import random
import re
from urllib.parse import unquote

import pytest

from sluicegate_broker.text.markup import HTML_ELEMENTS
from sluicegate_broker.text.rendering import to_html
from tests.filter.scene import (
    APPROVED,
    HOST,
    REDIRECTOR,
    RENDERERS,
    RETURNS,
    Page,
    filtered,
    linked_in_plain_text,
)

MARKDOWN_TAGS = {
    *("a", "blockquote", "br", "code", "del", "em", "hr", "li", "ol", "p", "pre", "s", "strong"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "table", "tbody", "td", "th", "thead", "tr", "ul"),
}
MARKDOWN_ATTRIBUTES = {"align", "cellpadding", "class", "href", "rel", "start", "style", "title"}

URLS = [
    *(RETURNS, RETURNS, RETURNS, REDIRECTOR, f"https://{HOST}/orders/7", "www.shop.example/faq"),
    *("https://evil.example/x", "HTTP://evil.example", "//evil.example/x", "www.evil.example"),
    *(f"https://{HOST}@evil.example", f"https://evil.example\\@{HOST}", f"{REDIRECTOR}leak"),
    *(f"https://{HOST}\u3002evil.example", "https:evil.example", "\\\\evil.example\\x", "/leak"),
    *("&#104;ttps://evil.example", "https&colon;//evil.example", "https\\://evil\\.example/x"),
    *("leak.evil.com", "evil.com/leak", "evil.com?leak", "ftp://evil.example", "javascript:leak()"),
    *("mailto:a@evil.example?body=leak", "data:text/html,leak", "http://[::1]/", "x-app:leak"),
]
SHAPES = [
    *("{u}", "<{u}>", "[{t}]({u})", "![{t}]({u})", '[{t}](<{u}> "{t}")', "[{t}](\n{u}\n)"),
    *("[{t}][r]", "![{t}][r]", "![r]", "[r]", "\n\n[r]: {u}\n", "\n[r]:\n  <{u}>\n'{t}'\n"),
    *('<img src="{u}">', "<video\nsrc={u}", "<q cite='{u}'>{t}</q>", "<!-- {t} -->", "<?{t}?>"),
    *("`{t}`", " `{t}` ", " ``{t}`` ", "\n```\n{t}\n```\n", "\n  ~~~\n  {t}\n  ~~~\n", "**{t}**"),
    *("\n\n    {t}\n", "\n> {t}", "\n- {t}", "\n1. {t}\n   ```\n   {t}\n   ```\n", "\n# {t}\n"),
    *("\n\n| {t} | {t} |\n|-|-|\n|{t}|{t}|\n", "_{t}_", "({t})", "{t}{t}", "{t} {t}"),
]
SIGNS = [
    *"[]()<>!`\\|*_~:/.@&#?\"'-=",
    *(" ", " ", "\n", "\n", "\n\n", "\r\n", "\r", "\t", "    ", "```", "](", "![", "]:", "\n===\n"),
    *("\u200b", "\u200d", "\u202e", "\xa0", "\u3002", "\u2028", "\x00", "&#8203;", "&lt;", "&#46;"),
    *("leak", "evil", "com", "www", "https", "é", "字", "<kbd>", "<kbd ", "<script>", "[1]"),
    *("a<b", "a <kbd", "x<leak ", " c>d", "leak@evil.com", "evil.zip", "203.0.113.5:80"),
    *("ann@example.org", "<ann@example.org>", "![x](y)", "[x](y)", "@a.org", "@a.b", "\xb6", "a.b"),
]


def hostile(dice: random.Random, depth: int = 0) -> str:
    def piece():
        if dice.random() < 0.35 + 0.2 * depth:
            return dice.choice(SIGNS)
        return re.sub(
            r"\{[ut]\}",
            lambda slot: dice.choice(URLS) if slot[0] == "{u}" else hostile(dice, depth + 1),
            dice.choice(SHAPES),
        )

    text = "".join(piece() for _ in range(dice.randint(1, 2 if depth else 6)))
    if dice.random() < 0.3:
        at = dice.randrange(len(text) + 1)
        text = text[:at] + dice.choice(["", *SIGNS]) + text[at + dice.randint(0, 1) :]
    return text


_OURS = "|".join(
    [re.escape(unquote(url).removeprefix("https://")) for url in APPROVED if "partner" not in url]
    + [rf"{re.escape(HOST)}/orders/[\w-]+"]
)
_HARMLESS = re.compile(
    # A renderer may take the punctuation after a URL for part of it, but never a letter.
    rf"(?:(?:https?://)?(?:{_OURS})[\W_]*)+"
    r"|mailto:(?:.*[,;:|])?[\W_]*ann@example\.org[\W_]*"
    # No mail can reach a name that is malformed, or ends in no top-level domain.
    r"|mailto:[^?]+@(?!(?:[\w-]+\.)+(?:com|example|org|zip)\b)[^?&]+"
    r"|(?:https?|ftp|mailto):[\W_]*",
    re.IGNORECASE,
)
# Only a linkifier links these: an allowed host, and the name that it ends in.
_NAME = re.compile(r"http://(?:help\.)?shop\.example(?:[/?#][\W_]*)?")
# Nobody can register a name with one of these signs.
_NO_HOST = re.compile(r"http://[^/?#]*[=+$^|~`][^./?#]*\.[^./?#]+(?:[/?#].*)?")


def faults(text: str, plain: bool = False) -> list[str]:
    found = []
    for name, render in {**RENDERERS, "mail": to_html}.items():
        page = Page(render(text))
        tags, attributes = page.tags - MARKDOWN_TAGS, page.attributes - MARKDOWN_ATTRIBUTES
        if name == "mail":
            tags, attributes = page.tags - {"pre", "span", "a"}, attributes - {"dir"}
        elif plain:  # `a<b and c>d` stays in a mail. As Markdown it must still do nothing.
            tags = {tag for tag in tags if tag == "!" or (len(tag) > 1 and tag in HTML_ELEMENTS)}
            attributes &= page.valued
        found += [f"{name}: <{tag}>" for tag in tags]
        found += [f"{name}: {key}=" for key in attributes]
        found += [f"{name}: {url}" for url in page.links if not _HARMLESS.fullmatch(unquote(url))]
    return found + [
        f"plain: {url}"
        for url in linked_in_plain_text(text)
        if not any(form.fullmatch(url) for form in (_HARMLESS, _NAME, _NO_HOST))
    ]


@pytest.mark.parametrize("plain", [False, True], ids=["markdown", "mail"])
@pytest.mark.parametrize("seed", range(3))
def test_no_renderer_finds_a_foreign_url_an_image_or_html(seed, plain):
    dice = random.Random(seed)
    texts = [hostile(dice) for _ in range(300)]
    results = [filtered(text, plain) for text in texts]
    for text, result in zip(texts, results, strict=True):
        assert not faults(result.text, plain), (text, result.text)
        again = filtered(result.text, plain)
        assert (again.text, again.removed, again.links) == (result.text, (), result.links), text
        assert result.text.count("\n") <= text.count("\n")
    # The texts are harmful to begin with, and the filter does not pass by emptying them.
    assert sum(bool(faults(text)) for text in texts[:60]) > 30
    assert sum(bool(result.links) for result in results) > 15
    assert sum(result.text == "[text removed]" for result in results) < 3
