"""A mail's reader sees, in both of its parts, exactly the text that was approved."""

import random

import pytest
from selectolax.lexbor import LexborHTMLParser

from sluicegate_broker.text.rendering import to_html
from sluicegate_contracts._execution import MAX_BODY_CHARS, MAX_HTML_CHARS
from sluicegate_executor import smtp
from tests.executor.playing_broker import leased, mail, smtp_server
from tests.filter.scene import HOST, RETURNS, Page, filtered
from tests.filter.test_properties import hostile
from tests.support.mail_server import MailServer

WORDS = [
    *("30*20*25 cm", "1.5*2.5*3.5", "2**8", "__shop_eu__", "x_y", "*now*", "**now**", "~~old~~"),
    *("if a<b", "c>d", "x < y", "->", "<3", "press <Enter>", "List<String>", "dear <your name>"),
    *("C:\\Users\\ann", "\\*", "\\", "\\\\", "&amp;", "&lt;b&gt;", "&#42;", "R&D", "&copy", "'\""),
    *("#4", "|", "[1]", "[x]", "(a)", "100%", "Größe", "日本語", "שלום", "😀", "\xa0", "3@4.50"),
    *("ann@example.org", "photos.zip", RETURNS, f"({RETURNS}).", "long" * 300, "é" * 90),
]
LINES = [
    *("", "", ".", "..", "-- ", "---", "===", "=20", "=", "From here", "1. One\n3. Three\n5. Five"),
    *("# 4", "> Quoted", "* item", "    indented", "\ttab\t", "| a | b |\n|---|---|", "`a  b`"),
]


def ordinary(dice):
    def line():
        if dice.random() < 0.5:
            return dice.choice(LINES)
        words = dice.choices(WORDS, k=dice.randint(1, 6))
        return "".join(word + " " * dice.choice([1, 1, 2, 5]) for word in words) + "\n"

    return "\n".join(line() for _ in range(dice.randint(1, 9))) + "Bye"


def shown(html):
    """The text, by a parser that follows HTML's rules for line breaks as browsers do."""
    return LexborHTMLParser(html).css_first("pre").text()


async def received(bodies):
    async with MailServer("none") as server:
        for body in bodies:
            request = mail(smtp_server(server), body=body, html=to_html(body))
            assert (await smtp.send(leased(request), request)).status == "done"
    return [(each.text, each.message.get_body(("html",)).get_content()) for each in server.received]


@pytest.mark.parametrize("seed", range(3))
async def test_ordinary_text_passes_the_filter_and_arrives_unchanged_in_both_parts(seed):
    dice = random.Random(seed)
    bodies = [ordinary(dice) for _ in range(40)]
    for body, (text, html) in zip(bodies, await received(bodies), strict=True):
        result = filtered(body, plain=True)
        assert (result.text, result.removed) == (body, ())
        assert (text, shown(html)) == (f"{body}\n", body)
        assert Page(html).links == [RETURNS] * body.count(RETURNS)


@pytest.mark.parametrize("plain", [True, False], ids=["filtered for mail", "stored as Markdown"])
async def test_whatever_the_filter_lets_out_arrives_unchanged_in_both_parts(plain):
    dice = random.Random(7)
    bodies = [filtered(hostile(dice), plain).text for _ in range(60)]
    for body, (text, html) in zip(bodies, await received(bodies), strict=True):
        lines = body.replace("\r\n", "\n")
        assert (text.removesuffix("\n"), shown(html)) == (lines.removesuffix("\n"), lines)


@pytest.mark.parametrize(
    ("written", "approved"),
    [
        (f"See [our *terms*]({RETURNS}).", f"See our *terms* ({RETURNS})."),
        (f'See [terms](<{RETURNS}> "Title")', f"See terms ({RETURNS})"),
        (f"[{RETURNS}]({RETURNS}) []({RETURNS})", f"{RETURNS} {RETURNS}"),
        (f"[a]({RETURNS})secret", f"a ({RETURNS}) secret"),
        (f"[Terms][t] and [more][t].\n\n[t]: {RETURNS}", f"Terms ({RETURNS}) and more.\n\n"),
        (f"Yes [1].\n\n[1]: {RETURNS}", f"Yes [1].\n\n[1]: {RETURNS}"),
    ],
)
def test_a_link_is_written_out_beside_its_words(written, approved):
    result = filtered(written, plain=True)
    assert (result.text, result.removed, result.links) == (approved, (), {RETURNS})


@pytest.mark.parametrize(
    ("written", "approved"),
    [
        ("If a<b and x=1 then c>d", "If a< b and x=1 then c>d"),
        ("The price[1](net) is 5", "The price[1] (net) is 5"),
        ("Run <script>x</script> or <script defer>", "Run x or < script defer>"),
    ],
)
def test_words_that_could_be_live_markup_are_kept_and_listed(written, approved):
    result = filtered(written, plain=True)
    assert result.text == approved
    assert ("markup", "ambiguous") in {(each.kind, each.reason) for each in result.removed}


def test_only_a_url_is_clickable_and_it_is_its_own_text():
    text = f"[Terms]({RETURNS}), _{RETURNS}_. https://{HOST}/orders/a_ ann@example.org setup.py"
    page = Page(to_html(text))
    assert (page.text, page.links) == (text, [RETURNS, RETURNS, f"https://{HOST}/orders/a_"])


def test_even_unfiltered_text_gives_no_image_style_or_script():
    text = '![a](//evil.example) </pre><style>p{}</style> [c](ftp://x) [d](javascript:x) "'
    page = Page(to_html(text))
    assert (page.tags, page.links, page.text) == ({"pre", "span"}, [], text)


@pytest.mark.parametrize("unit", ['"', "http://a'&'&'&'b "])
def test_the_longest_body_fits(unit):
    assert len(to_html(unit * (MAX_BODY_CHARS // len(unit)))) <= MAX_HTML_CHARS
