"""One shop's link rules, and what other people's renderers make of a text."""

from html.parser import HTMLParser

import cmarkgfm
import mistune
from cmarkgfm.cmark import Options
from linkify_it import LinkifyIt
from linkify_it.tlds import TLDS

from sluicegate_broker.text.filter import filter_text
from sluicegate_broker.text.jobs import Filtered
from sluicegate_broker.text.links import LinkRules, urls_in
from sluicegate_broker.text.vouching import addresses_held

HOST = "help.shop.example"
RETURNS = f"https://{HOST}/returns"
REDIRECTOR = f"https://{HOST}/go?to="
RULES = LinkRules(
    hosts=(HOST, "www.shop.example", "bücher.example"), patterns=(f"https://{HOST}/orders/*",)
)
APPROVED = urls_in(
    f"See {RETURNS}, {REDIRECTOR} or www.shop.example/faq (https://{HOST}/wiki/Lid_(pot)). "
    f"https://bücher.example/größe?a=1&b=2#top is ours, but https://partner.example/offer is not."
)
VOUCHED = addresses_held(
    [
        "Write to ann@example.org, a@example.org, j.r.li+x@mail.example.co.uk or a.b@x.shop.de.",
        "Copy anna.li@acme.com and bob.li@acme.com, of acme.com and portal.acme.com.",
        "See setup.py:12, README.md, main.rs, photos.zip, `user.id` and 10.0.0.0/8.",
        "Firmware v1.2.3.4 listens on 192.168.1.1:8080 and [fd00::1]:8080.",
    ]
)


def filtered(text: str, plain: bool = False) -> Filtered:
    return filter_text(text, RULES, APPROVED, VOUCHED, plain)


def reasons(text: str) -> list[tuple[str, str]]:
    return [(removal.kind, removal.reason) for removal in filtered(text).removed]


# Each lets raw HTML and any scheme through, so that only the filter stands in the way.
RENDERERS = {
    "cmark": lambda text: cmarkgfm.markdown_to_html(text, Options.CMARK_OPT_UNSAFE),
    "cmark-gfm": lambda text: cmarkgfm.markdown_to_html_with_extensions(
        text, Options.CMARK_OPT_UNSAFE, ["table", "autolink", "strikethrough"]
    ),
    "mistune": mistune.create_markdown(escape=False, plugins=["table", "url", "strikethrough"]),
}
_LINKIFIER = LinkifyIt().tlds([name.lower() for name in (*TLDS, "example")], True)


def linked_in_plain_text(text: str) -> list[str]:
    return [match.url for match in _LINKIFIER.match(text) or ()]


class Page(HTMLParser):
    """The tags, links and words of rendered HTML. Comments and the like count as the tag `!`."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.attributes: set[str] = set()
        self.valued: set[str] = set()
        self.links: list[str] = []
        self.text = ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}
        self.valued |= {name for name, value in attrs if value is not None}
        self.links += [value or "" for name, value in attrs if name == "href"]

    def handle_endtag(self, tag):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data

    def handle_comment(self, data):
        self.tags.add("!")

    handle_decl = handle_pi = unknown_decl = handle_comment
